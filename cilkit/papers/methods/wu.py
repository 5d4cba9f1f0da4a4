"""Wu et al. 2018: λ·distillation + (1 − λ)·cross-entropy, on old and new images alike."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from cilkit.errors import InputError
from cilkit.model.exposures import Exposure
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.base import Method, Needs, teacher
from cilkit.papers.methods.kept_files import Files, KeptFile, Tensors
from cilkit.papers.methods.lesson import Lesson, Outcome, Request, Schedule
from cilkit.papers.training.beta import HeldOutLogits
from cilkit.papers.training.images import ImageSet, join
from cilkit.papers.training.loop import train
from cilkit.papers.training.losses import NO_LABEL, cross_entropy_among, distillation, wu_loss
from cilkit.papers.training.old_classes import carried_to, simulated
from cilkit.settings.methods import WuSettings
from cilkit.settings.presets import MethodPresets
from cilkit.settings.schemas import settings

log = logging.getLogger(__name__)


class _Validation(KeptFile):
    """The `HeldOutLogits` by which `calibrate-beta` chooses β."""

    name = "validation"

    def keep(self, tensors: Tensors, classes: Tensor) -> None:
        return None  # every row scores the removed classes too

    def exposures(self, tensors: Tensors) -> Iterator[Exposure]:
        return iter(())  # ten logits of an image say no more than the model itself would


VALIDATION = _Validation()


@settings
class Wu(Method, WuSettings):
    needs = Needs(exemplars=True, replay_will_do=True)
    presets = MethodPresets(paper={"replay_labels": True, "beta_from": "replay"})
    chooses_beta = True
    kept_files = (*Method.kept_files, VALIDATION)

    def check(self, request: Request) -> None:
        super().check(request)
        if request.replays and self.replay_labels is False and len(request.classes) < 2:
            raise InputError(
                "With replay_labels: false, wu learns by telling the new classes apart, so it "
                "needs at least two. Drop that setting."
            )

    def check_schedule(self, schedule: Schedule) -> None:
        super().check_schedule(schedule)
        memory = schedule.memory.memory
        least = 2 * sum(schedule.step_sizes[:-1])
        if not schedule.has_replay and memory != "all" and memory < least:
            raise InputError(f"β needs two exemplars of each old class. Use `memory: {least}`.")

    def wants_probes(self, step: Step) -> bool:
        """With new classes it sets images aside for β anyway, and they serve for both."""
        return not step.classes

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        has_replay = lesson.replay is not None
        real = join(lesson.exemplars, lesson.images)
        real_training, real_held_out = real.hold_out(self.validation or (10 if has_replay else 5))
        replay = lesson.replay
        usual_lambda = 0.9 if has_replay else 0.5
        if replay and not self._trusts_labels(lesson):
            replay = replace(replay, labels=torch.full_like(replay.labels, NO_LABEL))
            usual_lambda = 0.75
        training = join(replay, real_training)
        known, generated = self._stand_ins(lesson)
        held_out = join(generated, real_held_out)
        lambdas = self.lambda_ or (usual_lambda,)

        is_new = held_out.labels >= len(previous.classes)
        if is_new.any() and (known is not None or not is_new.all()):  # β weighs old against new
            return self._search(previous, lesson, lambdas, training, held_out, known)
        if len(lambdas) > 1:
            raise InputError(
                "A search of λ needs validation images of old and new classes. Give one --lambda, "
                "or at least two images a class."
            )
        return self._train(previous, lesson, lambdas[0], training)

    def finish(self, previous: Learner, lesson: Lesson, outcome: Outcome) -> Files:
        known = _statistics_to_carry(lesson)
        if known and not outcome.carried:  # this step had no use for them, but a later one may
            images = lesson.images
            if len(images) < 2:  # too few to fit a map
                images = join(lesson.replay, images)
            carried = carried_to(outcome.learner, previous, known, images, lesson.runtime)
            outcome = replace(outcome, carried=carried)
        files = super().finish(previous, lesson, outcome)
        if outcome.validation:
            files[VALIDATION.name] = vars(outcome.validation)
            outcome.learner.confidence = outcome.validation.confidence(beta=1)
            log.info(
                "Run calibrate-beta on the result, to remove its bias towards the new classes."
            )
        elif lesson.step.classes:
            log.warning(
                "β cannot be calibrated: that takes old and new classes of two images or more."
            )
        return files

    def _stand_ins(self, lesson: Lesson) -> tuple[ClassStatistics | None, ImageSet | None]:
        """What validates the old classes: their statistics, and generated images for the rest."""
        known, generated = _statistics_to_carry(lesson), lesson.replay_validation
        if self.beta_from == "replay" or known is None:
            return None, generated
        if generated:
            generated = generated[known.counts[generated.labels] == 0]
        return known, generated or None

    def _trusts_labels(self, lesson: Lesson) -> bool:
        """With a poor generator's labels, a student learns that whatever looks real is new."""
        if self.replay_labels != "auto":
            return self.replay_labels
        has_rivals = len(lesson.images.labels.unique()) > 1
        if lesson.replay_is_starved and has_rivals and not lesson.exemplars:
            log.info("Most classes of the replay starved, so its images serve only to distil.")
            return False
        return True

    def _search(
        self,
        previous: Learner,
        lesson: Lesson,
        lambdas: tuple[float, ...],
        training: ImageSet,
        held_out: ImageSet,
        known: ClassStatistics | None,
    ) -> Outcome:
        """Train once for each λ, and keep the first of the best."""
        best: Outcome | None = None
        accuracies: dict[float, float] = {}
        for lambda_ in lambdas:
            outcome = self._train(previous, lesson, lambda_, training)
            student, runtime = outcome.learner, lesson.runtime
            carried = known and carried_to(student, previous, known, lesson.images, runtime)
            drawn = simulated(carried) if carried else ()
            validation = HeldOutLogits.measure(student, held_out, runtime, drawn)
            # λ is judged at its own best β, because that is how the model will be used.
            accuracy = max(validation.curve().values())
            if best is None or accuracy > max(accuracies.values()):
                best = replace(outcome, validation=validation, carried=carried)
            accuracies[lambda_] = accuracy
        assert best is not None
        search = [{"lambda": value, "accuracy": score} for value, score in accuracies.items()]
        metrics = {**best.metrics, "lambda_search": search}
        if known and known.counts.all():
            metrics["beta_from"] = "statistics"
        return replace(best, metrics=metrics)

    def _train(
        self, previous: Learner, lesson: Lesson, lambda_: float, images: ImageSet
    ) -> Outcome:
        lesson.runtime.reseed()  # every λ gets the same start and the same batches
        student = previous.student(lesson.step, lesson.runtime)
        old_logits = teacher(previous)
        labelled = images.labels[images.labels != NO_LABEL]
        all_labelled = len(labelled) == len(images)
        absent = (labelled.bincount(minlength=len(student.classes)) == 0).to(lesson.runtime.device)

        def loss(logits: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
            if all_labelled:
                return wu_loss(logits, labels, old_logits(batch), lambda_, self.temperature)
            kept = distillation(logits[:, : student.old_count], old_logits(batch), self.temperature)
            return lambda_ * kept + (1 - lambda_) * cross_entropy_among(logits, labels, absent)

        losses = train(student, images, loss, lesson.recipe, lesson.runtime)
        metrics = {"lambda": lambda_} | ({"replay_labels": all_labelled} if lesson.replay else {})
        return Outcome(student, losses, metrics=metrics)


def _statistics_to_carry(lesson: Lesson) -> ClassStatistics | None:
    """Those of the old classes' real images, unless exemplars can be measured anew."""
    known = lesson.statistics
    return known if known and known.freedom and not lesson.exemplars else None
