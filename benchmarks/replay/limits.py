"""What limits generated replay on CIFAR-100 50 + 50: ever better generators, and then real images.

python -m benchmarks.replay.limits OUT STEPS..., with a generator for each number of STEPS.
It scores on held-out training images, and a second call carries on.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.measuring import record
from cilkit import api
from cilkit.gan.sampling import Shortlist
from cilkit.inference.extractors import TorchExtractor
from cilkit.inference.passes import extract_all
from cilkit.runtime.device import Runtime
from cilkit.settings.schemas import Sampling
from cilkit.stages.evaluate import evaluate
from cilkit.stages.shared.data_choice import DataChoice
from cilkit.stages.shared.job import Job
from cilkit.stages.shared.store import load_learner
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination

DATA = {"class_order": "1993", "holdout": 0.1}
RUNNING = {"preset": "quick", "device": "cpu", "resume": True}


def real_replay(base: Path, like: Path, out: Path) -> Path:
    """A replay set of the first classes' training images, labelled and chosen as `sample` does."""
    runtime = Runtime.choose("cpu")
    learner = load_learner(Artifact.open(base), runtime)
    catalog, _ = DataChoice("cifar100", classes="0-49", **DATA).training()
    images = catalog.images(learner.classes, learner.backbone.preprocessing)
    rule = Sampling()
    shortlist = Shortlist(len(learner.classes), rule)
    features = extract_all(TorchExtractor(learner, runtime), images, "Labelling")
    shortlist.add(learner.scores(features).softmax(1))

    chosen = torch.tensor(shortlist.choose())  # a row for each class
    chosen = chosen[:, torch.randperm(chosen.shape[1], generator=torch.Generator().manual_seed(0))]
    parts = {"replay": chosen[:, : rule.top_k], "validation": chosen[:, rule.top_k :]}
    tensors = {
        name: {
            "images": images[rows.flatten()].load(),
            "labels": torch.arange(len(rows)).repeat_interleave(rows.shape[1]),
        }
        for name, rows in parts.items()
    }
    passed = dict(zip(learner.classes, shortlist.passed.tolist(), strict=True))
    metrics = {
        "pass_rate": sum(passed.values()) / len(images),
        "starved": [name for name, count in passed.items() if count < shortlist.quota],
        "seconds": 0,
    }
    manifest = Artifact.open(like).manifest
    manifest = replace(manifest, run=replace(manifest.run, metrics=metrics), holds_real_images=True)
    return Destination.claim(out, "sample", force=True).write(manifest.as_json(), tensors)


def scored(base: Path, out: Path, method: str, replay: list[Path], **settings: object) -> str:
    """Top-1. For `wu` it is at the chosen β, and then in brackets at the best."""
    api.increment(
        base,
        "cifar100",
        classes="50-99",
        method=method,
        replay=replay,
        settings={"calibration": 0, **settings},
        out=out,
        **DATA,
        **RUNNING,
    )
    if method == "wu":
        out = api.calibrate_beta(out, out=out.with_name(f"{out.name}-beta"), force=True)
    scores = evaluate(out, DataChoice("cifar100"), Job(device="cpu"), "holdout")
    best = f" ({100 * max(scores.by_beta.values()):.1f})" if scores.by_beta else ""
    return f"{100 * scores.summary['top1']:.1f}{best}"


def main(out: Path, step_counts: list[int]) -> None:
    began = time.perf_counter()
    first = {"classes": "0-49", **DATA, **RUNNING}
    base = api.train_base("cifar100", settings={"calibration": 0}, out=out / "base", **first)

    def metrics(path: Path) -> dict:
        return Artifact.open(path).manifest.run.metrics

    def row(name: str, minutes: str, replay: Path) -> list:
        labelled, unlabelled = (
            scored(base, out / f"{replay.name}-{labels}", "wu", [replay], replay_labels=labels)
            for labels in (True, False)
        )
        passed = f"{100 * metrics(replay)['pass_rate']:.1f}"
        return [name, minutes, passed, len(metrics(replay)["starved"]), labelled, unlabelled]

    rows = []
    for weight in (0.5, 0.75):
        top1 = scored(base, out / f"lwf-{weight}", "lwf", [], **{"lambda": weight})
        rows.append([f"None: `lwf`, λ = {weight}", "", "", "", "", top1])
    for steps in step_counts:
        gan = api.train_gan("cifar100", settings={"steps": steps}, out=out / f"gan{steps}", **first)
        replay = api.sample(base, gan, out=out / f"replay{steps}", **RUNNING)
        rows.append(row(f"A GAN of {steps:,} steps", f"{metrics(gan)['seconds'] / 60:.0f}", replay))
    rows.append(row("Real", "", real_replay(base, replay, out / "real")))

    header = ["Old images", "Minutes", "Pass θ, %", "Starved", "Labelled", "Unlabelled"]
    record("replay-limits", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(steps) for steps in sys.argv[2:]])
