"""What every head offers, and what a streaming head declares that it can do."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from cilkit.model.calibration import Confidence
from cilkit.papers.heads.state import ClassState
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.settings.heads import NoSettings
from cilkit.settings.schemas import Values


class Head(ClassState):
    """Turns feature vectors (images, width) into scores (images, classes)."""

    name: ClassVar[str]
    Settings: ClassVar[type[Any]] = NoSettings
    is_streaming: ClassVar[bool] = False
    has_class_means: ClassVar[bool] = False  # from which its reject threshold can be simulated

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__()
        self.options = options or self.Settings()

    def familiarity(self, features: Tensor, scores: Tensor) -> Tensor:
        """Higher for an image of a known class than for one of a class never taught."""
        return scores.amax(1)

    @property
    def exact_statistics(self) -> ClassStatistics | None:
        """The statistics of all that it learnt, if samples can be taken out of them again."""
        return None

    @property
    def can_undo(self) -> bool:
        """Whether `inherit` of other statistics gives the head that their samples would have."""
        return False

    @property
    def can_merge(self) -> bool:
        """Whether `merge` and `join` work. The order of the samples must not matter."""
        return False

    @property
    def backbone_lr(self) -> float | None:
        """The rate at which a stream trains the backbone too, or None if it stays frozen."""
        return None

    @property
    def constants(self) -> dict[str, Any] | None:
        """Its tuned numbers, if a model stores them."""
        return None

    def use_constants(self, stored: Mapping[str, Any] | None) -> None:
        """Take those that a model has stored."""

    def see_exemplars(self, features: Tensor, labels: Tensor) -> None:
        """Called with the features of all exemplars, whenever they have been chosen."""


class StreamingHead(Head):
    """A head that learns in one pass. A class has no score before its first sample."""

    is_streaming = True
    calibrates_itself: ClassVar[bool] = False  # from the features, so it needs no copies of itself
    can_inherit: ClassVar[bool] = False  # it can start from a classifier's class statistics
    is_offline_bound: ClassVar[bool] = False  # Ω_all divides by this head's accuracy
    paper_settings: ClassVar[Values] = {}  # what the preset `paper` changes
    memory_remedy: ClassVar[str] = "Use --head slda, which keeps one vector a class."

    @property
    def needs_base(self) -> bool:
        """Whether `initialise` or `inherit` must come before the first `update`."""
        return False

    @classmethod
    def working_bytes(cls, options: Any, classes: int, width: int, images: int) -> int:
        """Roughly the most memory that a stream takes, with its calibration and its checkpoints."""
        return ClassStatistics.working_bytes(classes, width)

    def update(self, features: Tensor, labels: Tensor) -> None:
        """Learn the next samples of the stream."""
        raise NotImplementedError

    def initialise(self, features: Tensor, labels: Tensor) -> None:
        """Learn the base classes, which may be seen all at once, before the stream."""
        self.update(features, labels)

    def inherit(self, statistics: ClassStatistics) -> None:
        """With `can_inherit`: take these as the base classes."""
        raise NotImplementedError

    def merge(self, other: Any, places: Tensor) -> None:
        """With `can_merge`: take in a head of the same kind, whose class i is our `places[i]`."""
        raise NotImplementedError

    def join(self, source: int, target: int) -> None:
        """With `can_merge`: give the source class's samples to the target, leaving it empty."""
        raise NotImplementedError

    def admit(self, labels: Tensor) -> None:
        """With `backbone_lr`: give these classes a score, so that a loss can be taken."""
        raise NotImplementedError

    def calibrate(
        self, features: Tensor, labels: Tensor, clips: Tensor | None, classes: Sequence[str]
    ) -> Confidence | None:
        """With `calibrates_itself`: its confidence, given the samples that it has just learnt."""
        raise NotImplementedError

    def catch_up(self) -> None:
        """Do any learning that `update` put off."""


def mask_unseen(scores: Tensor, counts: Tensor) -> Tensor:
    """The scores, with −∞ for each class that has no sample yet."""
    return scores.masked_fill(counts == 0, -torch.inf)
