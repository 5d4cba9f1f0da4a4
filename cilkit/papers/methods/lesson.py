"""What a method is given at each point of its life, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner, Step
from cilkit.papers.training.beta import HeldOutLogits
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import Memory, Recipe
from cilkit.storage.artifact import Artifact


@dataclass(frozen=True)
class Request:
    """What `increment` was asked to do, for the checks that come before any long work."""

    method: str
    parent: Artifact
    remembered: set[str]  # the classes of which the parent holds exemplars
    replays: list[Artifact]
    memory: Memory
    data: str
    classes: list[str]  # those of which the data gives images


@dataclass(frozen=True)
class Schedule:
    """What an experiment will ask of a method, for the checks that come before its first step."""

    method: str
    step_sizes: list[int]
    memory: Memory
    has_replay: bool


@dataclass(frozen=True)
class Lesson:
    """One step's images and settings. Labels count the old classes first."""

    step: Step
    images: ImageSet  # to train on
    recipe: Recipe
    runtime: Runtime
    exemplars: ImageSet | None = None
    replay: ImageSet | None = None
    replay_validation: ImageSet | None = None
    replay_is_starved: bool = False  # most of its classes had too few samples above θ
    statistics: ClassStatistics | None = None  # of the old classes, in the teacher's features
    memory: Memory = field(default_factory=Memory)  # the exemplars to keep afterwards
    probes: ImageSet | None = None  # set aside to calibrate the confidence
    unsplit: ImageSet | None = None  # the images and the probes, in the data's order
    recipe_is_users: bool = False  # the user set some of it, and would want to hear if it is unused

    @property
    def all_images(self) -> ImageSet:
        return self.unsplit or self.images


@dataclass(frozen=True)
class Outcome:
    learner: Learner
    losses: list[float]  # by epoch; none if nothing was trained
    metrics: dict[str, Any] = field(default_factory=dict)
    validation: HeldOutLogits | None = None  # to choose β by
    carried: ClassStatistics | None = None  # the lesson's statistics, in the new features
    features: list[Tensor] = field(default_factory=list)  # of the images, if `finish` needs them


@dataclass(frozen=True)
class MemoryNeed:
    """A part of a method's work that may need more memory than the machine has."""

    what: str
    size: int  # in bytes
    remedy: str
