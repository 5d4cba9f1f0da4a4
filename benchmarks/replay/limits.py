"""What limits generated replay on CIFAR-100 50 + 50: ever better generators, and then real images.

python -m benchmarks.replay.limits OUT STEPS..., with a generator for each number of STEPS.
A second call carries on.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.measuring import record
from cilkit import api
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.evaluate import evaluate
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import as_arrays
from cilkit.papers.gan.sampling import Shortlist
from cilkit.papers.store import load_learner
from cilkit.papers.training.extractors import TorchExtractor
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract_all
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Sampling
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination

CLASS_ORDER = "1993"
RUNNING = {"preset": "quick", "device": "cpu", "resume": True}
SHARED = {"class_order": CLASS_ORDER, **RUNNING}


def real_replay(base: Path, like: Path, out: Path) -> Path:
    """A replay set of the first classes' training images, labelled and chosen as `sample` does."""
    runtime = Runtime.choose("cpu")
    learner = load_learner(Artifact.open(base), runtime)
    catalog, _ = DataChoice("cifar100", classes="0-49", class_order=CLASS_ORDER).training()
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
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
    arrays = {name: as_arrays(group) for name, group in tensors.items()}
    return Destination.claim(out, "sample", force=True).write(manifest.as_json(), arrays).path


def scored(base: Path, replay: Path, labelled: bool) -> str:
    """Top-1 of `wu` at the chosen β, and then in brackets at the best."""
    out = replay.with_name(f"{replay.name}-{'labelled' if labelled else 'unlabelled'}")
    settings = {"calibration": 0, "replay_labels": labelled, "beta_from": "replay"}
    api.increment(
        base, "cifar100", classes="50-99", replay=[replay], settings=settings, out=out, **SHARED
    )
    out = api.calibrate_beta(out, out=out.with_name(f"{out.name}-beta"), force=True)
    scores = evaluate(out, DataChoice("cifar100"), RunOptions(device="cpu"), "test")
    return f"{100 * scores.summary['top1']:.1f} ({100 * max(scores.by_beta.values()):.1f})"


def row(source: list, base: Path, replay: Path) -> list:
    sampled = Artifact.open(replay).manifest.run.metrics
    scores = [scored(base, replay, labelled) for labelled in (True, False)]
    cells = [*source, f"{100 * sampled['pass_rate']:.1f}", len(sampled["starved"]), *scores]
    print(cells, flush=True)
    return cells


def main(out: Path, step_counts: list[int]) -> None:
    began = time.perf_counter()
    first = {"classes": "0-49", **SHARED}
    base = api.train_base("cifar100", settings={"calibration": 0}, out=out / "base", **first)

    rows = []
    for steps in step_counts:
        gan = api.train_gan("cifar100", settings={"steps": steps}, out=out / f"gan{steps}", **first)
        seconds = round(Artifact.open(gan).manifest.run.metrics["seconds"])
        replay = api.sample(base, gan, out=out / f"replay{steps}", **RUNNING)
        rows.append(row([f"{steps:,}", seconds], base, replay))
    rows.append(row(["Real images", ""], base, real_replay(base, replay, out / "real")))

    header = ["The GAN's steps", "Its seconds", "Pass θ, %", "Starved", "Labelled", "Unlabelled"]
    record("replay-limits", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(steps) for steps in sys.argv[2:]])
