"""The processes of one `torchrun` command. Each has a rank, from 0, and rank 0 is the leader.

All processes hold the same state and take the same steps. They split only a network's work: a
batch's gradient, or whole batches of features. So the leader's checkpoint serves them all.

Every function here also works in a command that runs alone, as the one process of its group.
Those that exchange values wait for the others, so all processes must call them in the same order.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from cilkit.errors import InputError

Value = TypeVar("Value")
Item = TypeVar("Item")


class Group(Protocol):
    """How the processes reach each other. `cilkit.networks.runtime.distributed` has torch's."""

    rank: int
    count: int

    def gather(self, value: Any) -> list[Any]:
        """Every process's value, by rank. Tensors arrive on the CPU."""

    def broadcast(self, value: Any) -> Any:
        """The leader's value."""

    def first_to_fail(self) -> bool: ...


_group: Group | None = None


def take_part_in(group: Group) -> None:
    global _group
    _group = group


# This process's place in the group


def launched_rank() -> int | None:
    """This process's rank if torchrun started it, or else None."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return None
    return int(os.environ["RANK"])


def joined() -> bool:
    """Whether this process shares its command's work through torchrun."""
    return _group is not None


def count() -> int:
    """The number of processes, on all machines."""
    return _group.count if _group else 1


def leads() -> bool:
    """Whether this is the process that prints and writes."""
    return _rank() == 0


def _rank() -> int:
    return _group.rank if _group else 0


def local_rank() -> int:
    """This process's place among those of its machine, from 0."""
    return int(os.environ["LOCAL_RANK"]) if joined() else 0


def local_count() -> int:
    """The number of processes on this machine."""
    return int(os.environ["LOCAL_WORLD_SIZE"]) if joined() else 1


def first_to_fail() -> bool:
    """Whether to report a fault. All processes usually meet the same one, and one should say so."""
    return _group.first_to_fail() if _group else True


# Exchanging values


def gather(value: Value) -> list[Value]:
    """Give this process's value, and get every process's, by rank."""
    return _group.gather(value) if _group else [value]


def by_leader(work: Callable[[], Value]) -> Value:
    """The leader alone calls `work`, and all processes get its result."""
    return _group.broadcast(work() if leads() else None) if _group else work()


def agree(value: object, what: str) -> None:
    """Refuse to go on unless all processes hold this value. `what` names it in the message."""
    if any(other != value for other in gather(value)):
        raise InputError(
            f"The processes differ in their {what}. Give every machine the same command, files, "
            "software and model of GPU. With different CPUs, add --precision fp32."
        )


# Sharing work out


def in_turn(compute: Callable[[Item], Value], items: Sequence[Item]) -> Callable[[int], Value]:
    """A function from a position to `compute(items[position])`, with the computing shared out.

    All processes must ask for the same positions, in rising order. Tensors arrive on the CPU.
    """
    if not joined():
        return lambda position: compute(items[position])
    return _Rounds(compute, items).result


class _Rounds(Generic[Item, Value]):
    """In a round, each process computes one of the next items, and all get all the results."""

    def __init__(self, compute: Callable[[Item], Value], items: Sequence[Item]) -> None:
        self._compute = compute
        self._items = items
        self._last_round: dict[int, Any] = {}  # its results, by position

    def result(self, position: int) -> Value:
        if position not in self._last_round:
            own = self._own_result(position + _rank())
            self._last_round.clear()  # before the next results arrive, which may be large
            self._last_round.update(enumerate(gather(own), start=position))
        return self._last_round[position]

    def _own_result(self, position: int) -> Any:
        if position >= len(self._items):  # the last round can have fewer items than processes
            return None
        return self._compute(self._items[position])
