"""What limits generated replay on CIFAR-100 50 + 50: ever better generators, and then real images.

python -m benchmarks.replay.limits RUN_FOLDER STEPS..., after a run of halves.yaml. To that run's
first order it adds a generator for each number of STEPS. A second call carries on.
"""

import json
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

CLASS_ORDER = "1993"
RUNNING = {"preset": "quick", "device": "cpu", "resume": True}
SHARED = {"class_order": CLASS_ORDER, **RUNNING}


def real_replay(base: Path, like: Path, out: Path) -> Path:
    """A replay set of the first classes' training images, labelled and chosen as `sample` does."""
    runtime = Runtime.choose("cpu")
    learner = load_learner(Artifact.open(base), runtime)
    catalog, _ = DataChoice("cifar100", classes="0-49", class_order=CLASS_ORDER).training()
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


def cell(chosen: float, best: float) -> str:
    return f"{100 * chosen:.1f} ({100 * best:.1f})"


def scored(base: Path, replay: Path, labelled: bool) -> str:
    """Top-1 of `wu` at the chosen β, and then in brackets at the best."""
    out = replay.with_name(f"{replay.name}-{'labelled' if labelled else 'unlabelled'}")
    settings = {"calibration": 0, "replay_labels": labelled}
    api.increment(
        base, "cifar100", classes="50-99", replay=[replay], settings=settings, out=out, **SHARED
    )
    out = api.calibrate_beta(out, out=out.with_name(f"{out.name}-beta"), force=True)
    scores = evaluate(out, DataChoice("cifar100"), Job(device="cpu"), "test")
    return cell(scores.summary["top1"], max(scores.by_beta.values()))


def main(run: Path, step_counts: list[int]) -> None:
    began = time.perf_counter()
    entries = json.loads((run / "results.json").read_bytes())["methods"]
    own_runs = [entries[name]["runs"][0] for name in ("wu-gan", "wu-gan-unlabelled")]
    base, own_gan, own_replay, _ = (
        run / "artifacts" / name for name in own_runs[0]["stage_seconds"]
    )
    out = run / "limits"

    def row(gan: Path | None, replay: Path, cells: list[str]) -> list:
        sampled = Artifact.open(replay).manifest.run.metrics
        source = ["Real images", ""]
        if gan:
            training = Artifact.open(gan).manifest.run
            source = [f"{training.settings['steps']:,}", round(training.metrics["seconds"])]
        return [*source, f"{100 * sampled['pass_rate']:.1f}", len(sampled["starved"]), *cells]

    def trained_row(gan: Path | None, replay: Path) -> list:
        return row(gan, replay, [scored(base, replay, labelled) for labelled in (True, False)])

    own_cells = [
        cell(own["final"], max(point["test"] for point in own["beta_curve"])) for own in own_runs
    ]
    rows = [row(own_gan, own_replay, own_cells)]
    for steps in step_counts:
        gan = out / f"gan{steps}"
        api.train_gan("cifar100", classes="0-49", settings={"steps": steps}, out=gan, **SHARED)
        rows.append(trained_row(gan, api.sample(base, gan, out=out / f"replay{steps}", **RUNNING)))
    rows.sort(key=lambda cells: cells[1])
    rows.append(trained_row(None, real_replay(base, own_replay, out / "real")))

    header = ["The GAN's steps", "Its seconds", "Pass θ, %", "Starved", "Labelled", "Unlabelled"]
    record("replay-limits", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(steps) for steps in sys.argv[2:]])
