"""What every head offers."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from cilkit.config import settings


@settings
class NoSettings:
    pass


class Head(nn.Module):
    """Turns feature vectors into one score a class."""

    name: ClassVar[str]
    Settings: ClassVar[type[Any]] = NoSettings

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__()
        self.options = options or self.Settings()

    def tensors(self) -> dict[str, Tensor]:
        return self.state_dict()

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Like `load_state_dict`, but the tensors have grown since the head was made."""
        for name, slot in self.state_dict(keep_vars=True).items():
            slot.data = tensors[name].to(slot.device, copy=True)


class StreamingHead(Head):
    """A head that learns in one pass. A class has no score before its first sample."""

    def update(self, features: Tensor, labels: Tensor) -> None:
        raise NotImplementedError

    def initialise(self, features: Tensor, labels: Tensor) -> None:
        """Learn the base classes, which may be seen all at once, before the stream."""
        self.update(features, labels)

    def catch_up(self) -> None:
        """Do any learning that `update` put off."""


def grown(rows: Tensor, count: int) -> Tensor:
    """The tensor with zero rows added, up to `count`."""
    missing = count - len(rows)
    return torch.cat([rows, rows.new_zeros(missing, *rows.shape[1:])]) if missing > 0 else rows


def mask_unseen(scores: Tensor, counts: Tensor) -> Tensor:
    return scores.masked_fill(counts == 0, -torch.inf)
