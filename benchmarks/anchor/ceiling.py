"""`anchor` on CIFAR-100 50 + 50, beside a retraining with its parameters, its head and its time.

python -m benchmarks.anchor.ceiling OUT
"""

import sys
import time
from pathlib import Path

from benchmarks.measuring import record
from cilkit import api
from cilkit.jobs.data_choice import DataChoice
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.methods.anchor import converting
from cilkit.papers.store import load_learner
from cilkit.papers.training.extractors import TorchExtractor
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract
from cilkit.storage.artifact import Artifact

# `wider` has the parameters of two `wide` networks, and these epochs take about anchor's time.
RETRAINING = {"backbone": "wider", "epochs": 10}


def top1(learner: Learner, model: Artifact, runtime: Runtime) -> str:
    test = DataChoice(data="cifar100").testing(model, model.classes, "test")
    images = images_of(test.catalog, learner.classes, learner.backbone.preprocessing)
    hits = 0
    for batch in extract(TorchExtractor(learner, runtime), images, "Scoring"):
        hits += int((learner.scores(batch.features).argmax(1) == batch.labels).sum())
    return f"{100 * hits / len(images):.1f}"


def main(out: Path) -> None:
    began = time.perf_counter()
    runtime = Runtime.choose("cpu")
    shared = {"class_order": 1993, "device": "cpu", "resume": True}
    every_image = {"calibration": 0}
    api.train_base("cifar100", classes="0-49", settings=every_image, out=out / "first", **shared)
    api.increment(
        out / "first", "cifar100", classes="50-99", settings=every_image, out=out / "both", **shared
    )
    api.train_base("cifar100", settings=every_image | RETRAINING, out=out / "retrained", **shared)
    first, both, retrained = (Artifact.open(out / name) for name in ("first", "both", "retrained"))

    def row(name: str, learner: Learner, *stages: Artifact) -> list:
        metrics = [stage.manifest.run.metrics for stage in stages]
        return [
            name,
            f"{learner.backbone.parameter_count() / 1e6:.2f}",
            ", ".join(str(len(stage["losses"])) for stage in metrics),
            round(sum(stage["seconds"] for stage in metrics)),
            top1(learner, stages[-1], runtime),
        ]

    plain = load_learner(retrained, runtime)
    rows = [
        row("`anchor`, no old image", load_learner(both, runtime), first, both),
        row("Retrained, with `anchor`'s head", converting.anchored(plain, retrained), retrained),
        row("Retrained, with its own output layer", plain, retrained),
    ]
    header = ["Model", "Million parameters", "Epochs", "Seconds", "Top-1"]
    record("anchor-ceiling", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
