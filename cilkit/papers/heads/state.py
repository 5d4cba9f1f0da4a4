"""Tensors that grow as classes arrive, and what they give away of single images."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from cilkit.model.exposures import Exposure


class ClassState(nn.Module):
    """What heads and class statistics share: they are saved, cut down and audited alike."""

    by_class: ClassVar[tuple[str, ...]]  # the tensors that have a row for each class
    audited: ClassVar[tuple[str, ...]] = ()  # the tensors that `exposures` has taken into account

    def tensors(self) -> dict[str, Tensor]:
        """All that must be saved, with any work that was put off done."""
        return self.state_dict()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """Unlike torch's, it takes tensors of another size than its own."""
        for name, slot in self.state_dict(keep_vars=True).items():
            slot.data = state_dict[name].to(slot.device, copy=True)

    def keep(self, classes: Tensor) -> None:
        """Forget all but the classes with these labels."""
        state = self.state_dict()
        for name in self.by_class:
            state[name] = state[name][classes]
        self.load_state_dict(state)

    def exposures(self) -> Iterator[Exposure]:
        """What the `audited` tensors give away. Trained weights count as giving nothing away."""
        return iter(())

    def unaudited(self) -> list[str]:
        """The tensors of which nobody has said what they give away."""
        return [name for name in self.state_dict() if name not in self.audited]


def grown(rows: Tensor, count: int) -> Tensor:
    """The tensor with rows of zeros added, up to `count`."""
    missing = count - len(rows)
    if missing <= 0:
        return rows
    return torch.cat([rows, rows.new_zeros(missing, *rows.shape[1:])])
