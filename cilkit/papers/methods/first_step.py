"""What `train-base` does: with nothing to forget, it is plain training on every image."""

import logging

from cilkit.networks.backbones import Backbone
from cilkit.papers.learner import Learner
from cilkit.papers.methods import rotations
from cilkit.papers.methods.anchor.start import START, describe_every_class, memory_to_describe
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.finetune import FineTune
from cilkit.papers.methods.icarl import Icarl
from cilkit.papers.methods.kept_files import Files
from cilkit.papers.methods.lesson import Lesson, MemoryNeed, Outcome
from cilkit.settings.schemas import FirstStep

log = logging.getLogger(__name__)
FIRST_STEP = "base"  # the method's name in a manifest


class FirstStepMethod(Method):
    measures_every_class = True
    kept_files = (*Method.kept_files, START)

    def __init__(self, settings: FirstStep) -> None:
        # Without old classes, these two are just their losses.
        self.trainer: Method = Icarl() if settings.loss == "sigmoid" else FineTune()
        self._rotations = settings.loss == "softmax" and settings.rotations

    def memory_need(self, backbone: Backbone, classes: int, images: int) -> MemoryNeed:
        return memory_to_describe(backbone, classes, images)

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        if self._rotations == "auto" and rotations.would_help(previous.backbone, lesson):
            log.info(
                "With so few classes, the network also learns which way up an image is, which "
                "helps later classes and takes four times as long. `rotations: false` in "
                "--config turns that off."
            )
            return rotations.train_with_rotations(previous, lesson)
        if self._rotations is True:
            return rotations.train_with_rotations(previous, lesson)
        return self.trainer.learn(previous, lesson)

    def finish(self, previous: Learner, lesson: Lesson, outcome: Outcome) -> Files:
        return describe_every_class(outcome.learner, lesson)
