"""The offline bound: start again, with every image of every class."""

from dataclasses import replace

from cilkit.errors import InputError, listing
from cilkit.networks import backbones
from cilkit.networks.backbones import Backbone
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.anchor.start import START, describe_every_class, memory_to_describe
from cilkit.papers.methods.base import Method, Needs
from cilkit.papers.methods.kept_files import Files, load_exemplars, remembered
from cilkit.papers.methods.lesson import Lesson, MemoryNeed, Outcome, Request
from cilkit.papers.training.images import join
from cilkit.papers.training.loop import train
from cilkit.papers.training.losses import cross_entropy
from cilkit.settings.schemas import settings
from cilkit.storage.artifact import Artifact


@settings
class Offline(Method):
    needs = Needs(all_old_images=True)
    measures_every_class = True
    kept_files = (*Method.kept_files, START)

    def classes_to_read_again(self, parent: Artifact) -> list[str]:
        """All of them, unless the model kept every image as an exemplar."""
        kept_all = parent.manifest.run.settings.get("memory") == "all"
        if kept_all and remembered(parent, load_exemplars(parent)) == set(parent.classes):
            return []
        return parent.classes

    def check(self, request: Request) -> None:
        gone = set(self.classes_to_read_again(request.parent)).difference(request.classes)
        if gone:
            raise InputError(
                f"{request.method} trains on everything, and {request.data} has no "
                f"{listing(sorted(gone))}. Give data with the old classes too, or a model made "
                "with --memory all."
            )

    def memory_need(self, backbone: Backbone, classes: int, images: int) -> MemoryNeed:
        return memory_to_describe(backbone, classes, images)

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        blank = Learner(backbones.untrained(previous.backbone), Linear(previous.backbone.width))
        everything = Step(previous.classes + lesson.step.classes, lesson.step.method)
        student = blank.student(everything, lesson.runtime)
        # The steps stay as a record of which classes are old, but their βs no longer apply.
        earlier_steps = [replace(step, beta=1.0) for step in previous.steps]
        student.steps = [*earlier_steps, lesson.step]

        images = join(lesson.exemplars, lesson.images)
        losses = train(student, images, cross_entropy, lesson.recipe, lesson.runtime)
        return Outcome(student, losses)

    def finish(self, previous: Learner, lesson: Lesson, outcome: Outcome) -> Files:
        return describe_every_class(outcome.learner, lesson)
