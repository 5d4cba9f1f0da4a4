"""From artifacts and their evaluations to the content of `results.json`."""

import os
import platform
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import torch

from cilkit.model import metrics
from cilkit.papers.experiments import published
from cilkit.papers.experiments.spec import Choice, Entry, Protocol
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.methods import METHODS
from cilkit.settings.schemas import as_values
from cilkit.storage.artifact import Artifact

Record = dict[str, Any]  # a part of results.json

_SCORES = ("top1", "top5", "old_top1", "new_top1", "task_top1")
_OVERALL = ("final", "average", "forgetting", "omega_all", "omega_all_top5", "seconds", "bytes")


@dataclass(frozen=True)
class MeasuredStep:
    made: list[Artifact]  # the step's artifacts, with its model last
    scores: Record
    scores_file: str

    @property
    def model(self) -> Artifact:
        return self.made[-1]


@dataclass(frozen=True)
class Measured:
    """One entry, under one seed and one class order."""

    seed: int
    class_order: str
    steps: list[MeasuredStep]


def summarise(
    protocol: Protocol, sizes: list[int], split: str, entries: list[tuple[Entry, list[Measured]]]
) -> Record:
    """All of results.json, from each entry's trials. `sizes` are the steps' numbers of classes."""
    runs = {entry.name: [_run(entry, trial) for trial in trials] for entry, trials in entries}
    setups = {entry.name: _setup(entry, trials[0]) for entry, trials in entries}
    bounds = [entry.name for entry, _ in entries if _is_offline_bound(entry.choice)]
    methods = {}
    for name, setup in setups.items():
        bound = next((other for other in bounds if _is_comparable(setups[other], setup)), None)
        for position, run in enumerate(runs[name]):
            run |= _omegas(run, runs[bound][position] if bound else None)
        points = zip(*(run["steps"] for run in runs[name]), strict=True)
        methods[name] = {
            "steps": [_combined(list(point), tuple(point[0])) for point in points],
            **_combined(runs[name], _OVERALL),
            "setup": setup,
            "paper": published.figures(protocol, sizes, split, setup),
            "runs": runs[name],
        }
    return {
        "protocol": {**as_values(protocol), "steps": sizes, "split": split},
        "hardware": _hardware(any(setup["device"] == "cuda" for setup in setups.values())),
        "methods": methods,
    }


def _is_offline_bound(choice: Choice) -> bool:
    if choice.head:
        return STREAMING_HEADS[choice.head].is_offline_bound
    return METHODS[choice.method or ""].needs.all_old_images


def _is_comparable(one: Record, other: Record) -> bool:
    """Whether two setups have the same backbone and, if they score in mid-stream, one stream."""
    if any(one[key] != other[key] for key in ("backbone", "image_size")):
        return False
    streams = [
        (setup["settings"].get("eval_every"), setup["settings"].get("ordering"))
        for setup in (one, other)
    ]
    scores_in_mid_stream = any(every for every, _ in streams)
    return not scores_in_mid_stream or len(set(streams)) == 1


def _omegas(run: Record, bound: Record | None) -> Record:
    def omega(score: str) -> float | None:
        if bound is None:
            return None
        own = [step[score] for step in run["steps"]]
        return metrics.omega_all(own, [step[score] for step in bound["steps"]])

    return {"omega_all": omega("top1"), "omega_all_top5": omega("top5")}


def _hardware(gpu: bool) -> str:
    cores = f"{torch.get_num_threads()} of {os.cpu_count()} {platform.machine()} cores"
    if gpu and torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, {cores}"
    return cores


def _combined(records: list[Record], keys: tuple[str, ...]) -> Record:
    """Means over the runs, and with several runs their sample deviations."""
    combined = {}
    for key in keys:
        values = [record[key] for record in records if record[key] is not None]
        # Equal values are kept as they are, so that a count stays a whole number.
        combined[key] = fmean(values) if len(set(values)) > 1 else next(iter(values), None)
        if len(values) > 1:
            combined[f"{key}_std"] = stdev(values)
    return combined


def _run(entry: Entry, trial: Measured) -> Record:
    points = _points(entry, trial)
    accuracies = [point["top1"] for point in points]
    accuracies_by_step = [step.scores["summary"]["step_top1"] for step in trial.steps]
    made = [artifact for step in trial.steps for artifact in step.made]
    stage_seconds = {
        artifact.path.name: artifact.manifest.run.metrics["seconds"]
        for artifact in made
        if artifact.manifest.run.stage != "calibrate-beta"  # its manifest repeats its parent's time
    }
    replays = [artifact for artifact in made if artifact.kind == "replay"]
    last = trial.steps[-1]
    return {
        "seed": trial.seed,
        "class_order": trial.class_order,
        "steps": points,
        "final": accuracies[-1],
        "average": metrics.average_accuracy(accuracies),
        "forgetting": metrics.forgetting(accuracies_by_step),
        "seconds": round(sum(stage_seconds.values()), 1),
        "bytes": points[-1]["bytes"],
        "beta_curve": _beta_curve(last),
        "stage_seconds": stage_seconds,
        "model": f"artifacts/{last.model.path.name}",
        "replay": f"artifacts/{replays[0].path.name}" if replays else None,
        "evaluation": last.scores_file,
    }


def _points(entry: Entry, trial: Measured) -> list[Record]:
    """The scores after each step, or at each pause of a stream, with what was kept by then."""
    points = []
    generator_bytes = 0
    for step in trial.steps:
        generator_bytes += sum(
            made.size_of("generator") for made in step.made if made.kind == "gan"
        )
        kept = generator_bytes + _model_bytes(step.model, entry.choice)
        manifest = step.model.manifest
        end = {"classes": len(manifest.classes), "samples": None, **step.scores["summary"]}
        for point in manifest.run.metrics.get("curve") or [end]:
            scores = {key: point[key] for key in ("classes", "samples", *_SCORES)}
            points.append({**scores, "beta": manifest.steps[-1].beta, "bytes": kept})
    return points


def _model_bytes(model: Artifact, choice: Choice) -> int:
    """What the next step cannot do without. Logs, pictures and validation logits do not count."""
    method = METHODS[choice.method] if choice.method else None
    needed = ["backbone", "head", *(method.files_it_reads if method else ())]
    size = sum(model.size_of(name) for name in needed if model.has(name))

    # A method that reads the old images again stores none, but the data had to be kept.
    run = model.manifest.run
    reads_again = method and method.needs.all_old_images and run.settings["memory"] != "all"
    if reads_again and run.stage == "increment":
        image_size = model.model.image_size
        each = 3 * image_size[0] * image_size[1] if image_size else 4 * model.model.width
        size += run.metrics["images"] * each
    return size


def _beta_curve(step: MeasuredStep) -> list[Record]:
    on_test = step.scores["by_beta"]
    return [
        {
            "beta": point["beta"],
            "validation": point["accuracy"],
            "test": on_test[str(point["beta"])],
        }
        for point in step.model.manifest.run.metrics.get("beta_curve", [])
    ]


def _setup(entry: Entry, trial: Measured) -> Record:
    """The network and the budget, as the artifacts record them."""
    first_run = trial.steps[0].made[0].manifest.run
    last = trial.steps[-1].model
    last_run = last.manifest.run
    return {
        **as_values(entry.choice),
        "backbone": last.model.backbone_name,
        "image_size": last.model.image_size[0] if last.model.image_size else None,
        "parameters": last.model.parameters,
        "mirror": last.model.mirror,
        "first_epochs": len(first_run.metrics.get("losses", ())) or None,
        "later_epochs": len(last_run.metrics.get("losses", ())) or None,
        "device": last_run.device,
        "precision": last_run.precision,
        "settings": last_run.settings,
    }
