"""Torch's side of `cilkit.runtime.ranks`: meeting the other processes, and sharing tensors.

As there, every function also works in a command that runs alone.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed

from cilkit.runtime import ranks


@dataclass
class _TorchGroup:
    """A `ranks.Group`."""

    rank: int
    count: int
    store: Any  # torch's key-value store
    nccl: Any = None  # the group for tensors on GPUs, if each process has a GPU to itself

    def gather(self, value: Any) -> list[Any]:
        values: list[Any] = [None] * self.count
        own = value.cpu() if isinstance(value, Tensor) else value
        with _naming_a_lost_process():
            distributed.all_gather_object(values, own)
        return values

    def broadcast(self, value: Any) -> Any:
        message = [value]
        with _naming_a_lost_process():
            distributed.broadcast_object_list(message)
        return message[0]

    def first_to_fail(self) -> bool:
        try:
            return bool(self.store.add("failures", 1) == 1)
        except RuntimeError:  # the store's machine may be the one that was lost
            return True


_group: _TorchGroup | None = None


def join() -> None:
    """Meet the other processes.

    Only the command line calls this: a host program's process group is its own business.
    """
    global _group
    store, rank, count = next(distributed.rendezvous("env://"))
    # torchrun keeps its store through a restart, and the keys of a failed attempt must not count.
    attempt = f"cilkit-{os.environ['TORCHELASTIC_RESTART_COUNT']}"
    _group = _TorchGroup(rank, count, distributed.PrefixStore(attempt, store))
    ranks.take_part_in(_group)
    distributed.init_process_group("gloo", store=_group.store, rank=rank, world_size=count)


def leave() -> None:
    """End this process's part in the group that it has joined."""
    distributed.destroy_process_group()


def use_nccl(has_own_gpu: bool) -> None:
    """Average through NCCL from now on, unless some processes share a GPU, which it refuses."""
    if _group and all(ranks.gather(has_own_gpu)) and _group.nccl is None:
        _group.nccl = distributed.new_group(backend="nccl")


def average(tensors: Iterable[Tensor], weight: float | None = None) -> None:
    """Replace each tensor, in place, by its mean over the processes.

    `weight` is this process's share in the mean. The shares add up to one, and are equal if unset.
    """
    if not _group:
        return
    tensors = list(tensors)
    if weight is None:
        weight = 1 / _group.count
    flat = torch.cat([tensor.flatten() for tensor in tensors])  # one exchange for all of them
    flat *= weight
    with _naming_a_lost_process():
        distributed.all_reduce(flat, group=_group.nccl if flat.is_cuda else None)
    means = flat.split([tensor.numel() for tensor in tensors])
    for tensor, mean in zip(tensors, means, strict=True):
        tensor.copy_(mean.view(tensor.shape))


def own_part(rows: Tensor) -> Tensor:
    """This process's rows of a batch."""
    return rows.tensor_split(_group.count)[_group.rank] if _group else rows


@contextmanager
def own_random(device: torch.device) -> Iterator[None]:
    """Each process draws its own numbers inside, and all draw the same ones again afterwards."""
    if not _group:
        yield
        return
    on_gpu = device.type == "cuda"
    seed = int(torch.randint(2**62, ())) + _group.rank
    with torch.random.fork_rng([device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def _naming_a_lost_process() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise ConnectionError(
            f"Lost another process of this command ({cause}). Repeat the command with --resume."
        ) from None
