"""Fine-tuning: cross-entropy over all classes, on the new images alone."""

from cilkit.config import settings
from cilkit.fit import fit
from cilkit.learner import Learner
from cilkit.losses import cross_entropy
from cilkit.methods.base import Lesson, Method, Outcome


@settings
class FineTune(Method):
    needs = "nothing"

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        student = previous.student(lesson.step, lesson.runtime)
        losses = fit(student, lesson.images, cross_entropy, lesson.recipe, lesson.runtime)
        return Outcome(student, losses)
