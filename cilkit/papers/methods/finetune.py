"""Fine-tuning: cross-entropy over all classes, on the new images alone."""

from cilkit.papers.learner import Learner
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.lesson import Lesson, Outcome
from cilkit.papers.training.loop import train
from cilkit.papers.training.losses import cross_entropy
from cilkit.settings.schemas import settings


@settings
class FineTune(Method):
    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        student = previous.student(lesson.step, lesson.runtime)
        losses = train(student, lesson.images, cross_entropy, lesson.recipe, lesson.runtime)
        return Outcome(student, losses)
