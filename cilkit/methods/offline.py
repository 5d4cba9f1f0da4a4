"""The offline bound: start again, with every image of every class."""

from cilkit import backbones
from cilkit.config import settings
from cilkit.data.images import join
from cilkit.fit import fit
from cilkit.heads import Linear
from cilkit.learner import Learner, Step
from cilkit.losses import cross_entropy
from cilkit.methods.base import Lesson, Method, Outcome


@settings
class Offline(Method):
    needs = "all old images"

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        blank = Learner(backbones.untrained(previous.backbone), Linear(previous.backbone.width))
        everything = Step(previous.classes + lesson.step.classes, lesson.step.method)
        student = blank.student(everything, lesson.runtime)
        student.steps = [*(Step(step.classes, step.method) for step in previous.steps), lesson.step]
        images = join(lesson.exemplars, lesson.images)
        return Outcome(student, fit(student, images, cross_entropy, lesson.recipe, lesson.runtime))
