"""iCaRL (Rebuffi et al. 2017): a sigmoid loss, and prediction by the nearest mean of exemplars."""

from torch import Tensor

from cilkit.config import settings
from cilkit.data.images import join
from cilkit.fit import fit
from cilkit.heads import ExemplarMeans
from cilkit.learner import Learner
from cilkit.losses import sigmoid_loss
from cilkit.methods.base import Lesson, Method, Outcome, teacher


@settings
class Icarl(Method):
    needs = "exemplars"

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        student = previous.student(lesson.step, lesson.runtime, ExemplarMeans)
        old_logits = teacher(previous)

        def loss(logits: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
            return sigmoid_loss(logits, labels, old_logits(batch) if previous.steps else None)

        images = join(lesson.exemplars, lesson.images)
        return Outcome(student, fit(student, images, loss, lesson.recipe, lesson.runtime))
