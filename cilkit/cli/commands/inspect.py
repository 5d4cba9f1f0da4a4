"""`cilkit inspect`."""

from collections.abc import Iterator

from cilkit.cli import options
from cilkit.cli.terminal import print_json, print_table
from cilkit.errors import listing
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import Artifact
from cilkit.storage.manifest import ModelRecord


def inspect(artifact: options.AnyArtifact, json: options.Json = False) -> None:
    """Check an artifact's files, and show what it holds and how it was made.

    Example: `cilkit inspect shop-v2 --json`
    """
    opened = Artifact.open(options.artifact_path(artifact))
    opened.check_history()
    if json:
        print_json(opened.stored)
    else:
        print_table(["", ""], _facts(opened))


def _facts(artifact: Artifact) -> Iterator[tuple[str, str]]:
    """The rows of the table: a heading and a value each."""
    manifest = artifact.manifest
    yield "Kind", f"{manifest.kind}, from {manifest.run.stage}"
    yield "Classes", f"{len(manifest.classes)}: {listing(manifest.classes, 12)}"
    yield "Holds real images", "yes" if manifest.holds_real_images else "no"
    if manifest.model:
        yield from _model_facts(manifest.model)
        yield from _promise_facts(manifest.model, manifest.classes)
    if manifest.data and manifest.data.skipped:
        yield "Skipped files", listing(file["path"] for file in manifest.data.skipped)
    for step in manifest.steps:
        beta = f", β = {step.beta}" if step.beta != 1 else ""
        yield f"Step {step.record.number}", f"{len(step.classes)} classes, {step.method}{beta}"
    used = {key: value for key, value in manifest.run.settings.items() if value not in (None, [])}
    yield "Settings", ", ".join(f"{key}={value}" for key, value in used.items())
    for name, file in artifact.held.items():
        yield name, f"{file.size:,} bytes"


def _model_facts(model: ModelRecord) -> Iterator[tuple[str, str]]:
    resolved = model.backbone.get("resolved")
    yield "Backbone", f"{model.backbone_name} ({resolved})" if resolved else model.backbone_name
    if model.preprocessing:
        yield "Input", _input(model.preprocessing)
    yield "Head", model.head_name
    images = model.confidence.get("images") if model.confidence else None
    yield "Confidence", f"calibrated on {images} images" if images else "uncalibrated"


def _promise_facts(model: ModelRecord, classes: list[str]) -> Iterator[tuple[str, str]]:
    if model.promise:
        from cilkit.model.promise import Promise

        promise = Promise.from_json(model.promise)
        yield "Promise", promise.in_words(classes)
        yield "Sure", f"{promise.sure_share:.0%} of {promise.images} check photos"
    elif model.promise_lapsed:
        yield "Promise", "lapsed when the model changed: run calibrate again"


def _input(preprocessing: Values) -> str:
    """The frame's size, with `--fit` and `--pixel-range` where they were chosen."""
    height, width = preprocessing["size"]
    parts = [f"{width} x {height} pixels"]
    if preprocessing.get("fit"):
        parts.append(f"fit {preprocessing['fit']}")
    if preprocessing.get("pixel_range"):
        low, high = preprocessing["pixel_range"]
        parts.append(f"pixel range {low}-{high}")
    return ", ".join(parts)
