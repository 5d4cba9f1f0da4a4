"""A method's whole life. `increment` and `cilkit run` know methods only through this class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks.backbones import Backbone
from cilkit.networks.tensors import load_tensors
from cilkit.papers.heads.base import Head
from cilkit.papers.heads.linear import Linear
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods import rehearsal
from cilkit.papers.methods.kept_files import EXEMPLARS, STATISTICS, Files, KeptFile
from cilkit.papers.methods.lesson import Lesson, MemoryNeed, Outcome, Request, Schedule
from cilkit.papers.methods.summarising import statistics_and_exemplars
from cilkit.settings.presets import MethodPresets
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import Artifact
from cilkit.storage.manifest import ModelRecord


@dataclass(frozen=True)
class Needs:
    """What must stand for the old classes."""

    exemplars: bool = False
    replay_will_do: bool = False  # generated images can take the exemplars' place
    all_old_images: bool = False  # it starts again from untrained weights


class Method:
    """A frozen dataclass of settings. Only `learn` has no default."""

    needs: ClassVar[Needs] = Needs()
    presets: ClassVar[MethodPresets] = MethodPresets()
    first_step: ClassVar[Values] = {}  # the settings of `train-base` that it builds on best
    chooses_beta: ClassVar[bool] = False  # `calibrate-beta` should follow it
    unbiased: ClassVar[bool] = False  # `calibrate-beta` has nothing to remove
    measures_every_class: ClassVar[bool] = False  # its statistics are of all images so far

    # What its models hold beside the backbone.
    head: ClassVar[type[Head]] = Linear
    kept_files: ClassVar[tuple[KeptFile, ...]] = (STATISTICS, EXEMPLARS)
    files_it_reads: ClassVar[tuple[str, ...]] = (EXEMPLARS.name,)  # they count as its size

    # Before any long work.

    def classes_to_read_again(self, parent: Artifact) -> list[str]:
        """The old classes whose images it wants from the data too."""
        return []

    def check(self, request: Request) -> None:
        """Raise `InputError` if it cannot do what is asked."""
        if self.needs.exemplars:
            rehearsal.check_request(request, self.needs.replay_will_do)

    def check_schedule(self, schedule: Schedule) -> None:
        """Raise `InputError` now for what `check` would refuse in a later step."""
        if self.needs.exemplars:
            rehearsal.check_schedule(schedule, self.needs.replay_will_do)

    def memory_need(self, backbone: Backbone, classes: int, images: int) -> MemoryNeed | None:
        return None

    # A step, in this order.

    def prepare(self, stored: Learner, parent: Artifact) -> Learner:
        """The stored model in the form that `learn` builds on."""
        return stored

    def wants_probes(self, step: Step) -> bool:
        """Whether images should be set aside to calibrate the confidence."""
        return True

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        """Make a model of the old and the new classes. `previous` must stay unchanged."""
        raise NotImplementedError

    def finish(self, previous: Learner, lesson: Lesson, outcome: Outcome) -> Files:
        """Complete the calibrated model, and return the `kept_files` that outlive the images."""
        return statistics_and_exemplars(outcome.learner, lesson, outcome.carried)

    # Reading a model whose last step it made.

    @classmethod
    def restore_backbone(
        cls, model: ModelRecord, preprocessing: Preprocessing | None, weights: dict[str, Tensor]
    ) -> Backbone | None:
        """The stored backbone, if it is of a kind that this method made, and no plain network."""
        return None

    @classmethod
    def stored_statistics(cls, model: Artifact) -> ClassStatistics:
        """The class statistics of the features that the model scores."""
        return ClassStatistics.of(load_tensors(model, STATISTICS.name))

    @classmethod
    def hand_over(cls, learner: Learner) -> Learner:
        """The model as one network with an output layer, for another method to build on."""
        return learner


def teacher(learner: Learner) -> Callable[[Tensor], Tensor]:
    """A frozen model's logits: no gradient, and batch norm on its stored statistics."""
    return torch.no_grad()(learner.eval().logits)
