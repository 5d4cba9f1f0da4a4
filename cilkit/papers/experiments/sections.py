"""The illustrated sections of the HTML report. Most are Figures 3 to 6 of Wu et al."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from cilkit.errors import InputError
from cilkit.jobs.data_choice import DataChoice
from cilkit.model.metrics import confusion
from cilkit.networks.tensors import load_tensors
from cilkit.papers.experiments import figures
from cilkit.papers.experiments.tables import MILLIONS, Results, has_several_runs
from cilkit.papers.gan.grid import grid_png
from cilkit.papers.gan.stored import view_of
from cilkit.papers.training.beta import HeldOutLogits
from cilkit.papers.training.images import images_of
from cilkit.storage.artifact import Artifact

_SHOWN_BETAS = (1.0, 0.8, 0.6, 0.4)
_SHOWN_CLASSES = 5
_SHOWN_IMAGES = 8


@dataclass(frozen=True)
class Section:
    heading: str
    explanation: str
    pictures: dict[str, bytes]  # PNGs by caption, which may be empty
    zoom: float = 0.625  # plots are drawn larger than they are shown, to be sharp on dense screens


def opening_plot(results: Results) -> Section:
    """Top-1 as the classes arrive, for every method."""
    explanation = "A line that stays high forgets little."
    if has_several_runs(results):
        explanation += " Bands show one deviation over the seeds and class orders."
    if any(method["paper"] and method["paper"]["final"] for method in results["methods"].values()):
        explanation += " Hollow marks are the paper's own figures, from another network and budget."
    picture = figures.accuracy_by_step(results, titled=False)
    return Section("Accuracy by step", explanation, {"": picture})


def later_sections(
    results: Results, folder: Path, real_images: bool, data_root: Path | None
) -> list[Section]:
    """Every other section that this run, in `folder`, has a picture for."""
    sections = [
        _costs(results),
        _final_confusion(results, folder),
        _generated_images(results, folder, real_images, data_root),
        _beta_curves(results),
        _confusion_by_beta(results, folder),
    ]
    return [section for section in sections if section.pictures]


def _first_runs(results: Results) -> dict[str, dict[str, Any]]:
    """A picture cannot show a mean, so each method is drawn from its first seed."""
    return {name: method["runs"][0] for name, method in results["methods"].items()}


def _costs(results: Results) -> Section:
    pictures = {
        "Against time": figures.accuracy_against(results, "seconds", 1, "Seconds"),
        "Against size": figures.accuracy_against(
            results, "bytes", MILLIONS, "MB kept between steps"
        ),
    }
    explanation = "The upper left is best. Time is that of all the stages that a method needs."
    return Section("What accuracy costs", explanation, pictures)


def _final_confusion(results: Results, folder: Path) -> Section:
    panels = {}
    for name, run in _first_runs(results).items():
        file = folder / run["evaluation"]
        if not file.exists():
            raise InputError(f"{folder} lacks the run's evaluations. Give the whole run's folder.")
        panels[name] = json.loads(file.read_bytes())["confusion"]

    step_sizes = results["protocol"]["steps"]
    explanation = "Where the final model sends the test images. Right answers lie on the diagonal."
    if len(step_sizes) > 1:
        unit = "step"
        group_of_class = np.repeat(range(len(step_sizes)), step_sizes)
        explanation = (
            "To which step's classes the final model sends the test images of each step. "
            "Forgetting darkens the last column."
        )
    else:
        unit = "class"
        group_of_class = np.arange(step_sizes[0])
    picture = figures.confusions(panels, group_of_class, unit)
    return Section(f"Confusion by {unit}", explanation, {"": picture})


def _generated_images(
    results: Results, folder: Path, real_images: bool, data_root: Path | None
) -> Section:
    real_data = _real_data(results["protocol"], data_root) if real_images else None
    pictures = {
        name: _sample_grid(Artifact.open(folder / run["replay"]), real_data)
        for name, run in _first_runs(results).items()
        if run["replay"]
    }
    explanation = "The surest samples of the first classes."
    if not real_images:
        explanation += " Add --real-images to cilkit report to see real ones beside them."
    return Section("Generated images", explanation, pictures, zoom=1)


def _real_data(protocol: dict[str, Any], data_root: Path | None) -> DataChoice:
    """A few images of each class, read as the run read them."""
    return DataChoice(
        protocol["data"],
        per_class=_SHOWN_IMAGES,
        data_root=data_root,
        label_from=protocol.get("label_from"),
        path_column=protocol.get("path_column"),
        label_column=protocol.get("label_column"),
    )


def _sample_grid(replay: Artifact, real_data: DataChoice | None) -> bytes:
    """A row of generated images for each class, under a row of real ones if data is given."""
    stored = load_tensors(replay, "replay")
    names = replay.classes[:_SHOWN_CLASSES]
    real = None
    if real_data:
        catalog, _ = replace(real_data, names=tuple(names)).training(for_classifier=False)
        real = images_of(catalog, names, view_of(replay, stored["images"].shape[-1]))
    rows: dict[str, Tensor] = {}
    for label, name in enumerate(names):
        if real:
            rows[f"{name}\nreal"] = real[real.labels == label].load()
        rows[f"{name}\ngenerated"] = stored["images"][stored["labels"] == label][:_SHOWN_IMAGES]
    return grid_png(list(rows.values()), list(rows))


def _beta_curves(results: Results) -> Section:
    pictures = {
        name: figures.beta_curve(results["methods"][name])
        for name, run in _first_runs(results).items()
        if run["beta_curve"]
    }
    explanation = (
        "β is chosen on the validation images. The test curve only shows how well that worked."
    )
    return Section("The β curve", explanation, pictures)


def _confusion_by_beta(results: Results, folder: Path) -> Section:
    each_class_alone = np.arange(sum(results["protocol"]["steps"]))
    pictures = {}
    for name, run in _first_runs(results).items():
        if run["beta_curve"]:
            held_out = HeldOutLogits(
                **load_tensors(Artifact.open(folder / run["model"]), "validation")
            )
            panels = {
                f"β = {beta}": confusion(
                    held_out.labels.numpy(), held_out.predictions(beta).numpy()
                )
                for beta in _SHOWN_BETAS
            }
            pictures[name] = figures.confusions(panels, each_class_alone, "class")
    explanation = (
        "On the validation images. As β falls, the bias moves from the new classes to the old."
    )
    return Section("Confusion by β", explanation, pictures)
