"""The β that each way of standing in for the old classes would choose, for one trained student."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from cilkit.networks.resizing import stretch
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import load_tensors
from cilkit.papers.experiments.plan import Call, Trial
from cilkit.papers.experiments.runner import Run
from cilkit.papers.gan.stored import load_generator, load_replay
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.wu import VALIDATION
from cilkit.papers.store import load_learner
from cilkit.papers.training.beta import BETAS, HeldOutLogits
from cilkit.papers.training.extractors import TorchExtractor
from cilkit.papers.training.images import ImageSet, images_of
from cilkit.papers.training.old_classes import carried_to, simulated
from cilkit.papers.training.passes import extract_all
from cilkit.storage.artifact import Artifact

RULES = ("Surest draws (the paper)", "The same, weighted", "Any draws", "Statistics")
DRAWS = 1000


def chosen_betas(run: Run, trial: Trial, model: Call, old_top1: float) -> list[float]:
    """One for each of the `RULES`. `old_top1` is the teacher's accuracy."""

    def artifact(call: Call) -> Artifact:
        return Artifact.open(run.folder / "artifacts" / call.folder)

    [increment] = model.inputs
    previous, replay = increment.inputs
    runtime = Runtime.choose("cpu")
    runtime.reseed()
    teacher, student = (load_learner(artifact(call), runtime) for call in (previous, increment))
    old, preprocessing = student.old_count, student.backbone.preprocessing
    stored = HeldOutLogits(**load_tensors(artifact(increment), VALIDATION.name))
    new_rows = {name: column[stored.labels >= old] for name, column in vars(stored).items()}

    def with_new(images: ImageSet, further: Iterable[tuple[Tensor, Tensor]] = ()) -> HeldOutLogits:
        rows = vars(HeldOutLogits.measure(student, images, runtime, further))
        return HeldOutLogits(**{name: torch.cat([rows[name], new_rows[name]]) for name in rows})

    surest = with_new(load_replay([artifact(replay)], "validation", student))

    generators = [load_generator(artifact(call)) for call in replay.inputs[1:]]
    each = DRAWS // len(generators)
    pixels = torch.cat([one.images(torch.randn(each, one.latent)) for one in generators])
    drawn = ImageSet.of(stretch(pixels, preprocessing.size), torch.zeros(len(pixels)).long())
    features = extract_all(TorchExtractor(teacher, runtime), drawn, "Labelling")
    drawn = replace(drawn, labels=teacher.scores(features).argmax(1))

    new_classes = replace(trial.data, classes=f"{old}-{len(student.classes) - 1}")
    catalog, _ = new_classes.training(artifact(previous))
    real = images_of(catalog, student.classes, preprocessing)
    known = Method.stored_statistics(artifact(previous))
    statistics = with_new(drawn[:0], simulated(carried_to(student, teacher, known, real, runtime)))

    weighted = weighted_beta(surest, old, old_top1)
    return [surest.best_beta(), weighted, with_new(drawn).best_beta(), statistics.best_beta()]


def weighted_beta(logits: HeldOutLogits, old: int, old_top1: float) -> float:
    """A hit on a generated image counts only as often as the teacher is right on real ones."""
    counts = logits.labels.bincount()[logits.labels]
    weights = torch.where(logits.labels < old, old_top1, 1) / counts
    return max(BETAS, key=lambda beta: weights[logits.predictions(beta) == logits.labels].sum())
