"""`cilkit sample`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError, listing
from cilkit.model.backbone_rules import check_input
from cilkit.networks.tensors import as_arrays
from cilkit.papers import resolve
from cilkit.papers.gan import sampling
from cilkit.papers.gan.grid import grid_png
from cilkit.papers.gan.stored import load_generator, warn_of_other_view
from cilkit.papers.stages.imported import load_classifier, open_classifier
from cilkit.papers.stages.work import Work
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Sampling, as_values
from cilkit.storage.artifact import Artifact
from cilkit.storage.manifest import Manifest

log = logging.getLogger(__name__)
_MOST_CLASSES_SHOWN = 200
_SAMPLES_SHOWN = 10


def sample(gans: Sequence[Path], model: Path, job: RunOptions) -> Path:
    """Label generated images with the model, keep the surest, and return their folder."""
    work = Work("sample", job)
    sources = [Artifact.open(path, "gan") for path in gans]
    labeller = open_classifier(model)
    rule = resolve.for_sample(job.preset, labeller.model.backbone_name, job.overrides)
    check_input(labeller, None)
    _check_classes(sources, labeller)
    for source in sources:
        warn_of_other_view(source, Preprocessing.from_json(labeller.model.preprocessing or {}))
    if finished := work.begin([labeller, *sources]):
        return finished

    generators = [load_generator(source).to(work.runtime.device) for source in sources]
    replay = sampling.sample(
        generators, load_classifier(labeller, work.runtime), rule, work.runtime
    )
    if not len(replay.images):
        raise InputError(
            f"None of {replay.drawn} samples passed θ = {rule.theta}, and --strict or --preset "
            "paper keeps no others. Lower --theta, or train the GAN for longer."
        )

    classes = labeller.classes
    view = {key: sources[0].manifest.run.settings.get(key) for key in ("fit", "pixel_range")}
    manifest = Manifest(
        kind="replay",
        classes=classes,
        run=work.record(as_values(rule) | view, _report(replay, classes, rule)),
        guided=any(source.manifest.guided for source in sources),
    )
    parts = {
        "replay": replay.images[~replay.is_validation],
        "validation": replay.images[replay.is_validation],
    }
    tensors = {
        name: as_arrays({"images": part.load(), "labels": part.labels})
        for name, part in parts.items()
    }
    path = work.save(manifest, tensors, {"samples.png": _picture(replay, classes)})
    log.info("See each class's best samples in %s.", path / "samples.png")
    return path


def _check_classes(sources: list[Artifact], labeller: Artifact) -> None:
    for source in sources:
        if unknown := sorted(set(source.classes).difference(labeller.classes)):
            cause = f"{source.path} was trained on {listing(unknown)}, unknown to {labeller.path}"
            if not labeller.data.edited:
                raise InputError(f"{cause}. Train both with the same --classes and --class-order.")
            log.warning("%s. Unless they were renamed, their samples get other labels.", cause)
            return
    drawn = {name for source in sources for name in source.classes}
    if unseen := [name for name in labeller.classes if name not in drawn]:
        log.warning("No generator has seen %s. Add a --gan that has.", listing(unseen))


def _picture(replay: sampling.Replay, classes: list[str]) -> bytes:
    rows = []
    captions = []
    for label, name in enumerate(classes[:_MOST_CLASSES_SHOWN]):
        rows.append(replay.images[replay.images.labels == label][:_SAMPLES_SHOWN].load())
        captions.append(f"{name[:24]}\n{replay.passed[label]} passed")
    return grid_png(rows, captions)


def _report(replay: sampling.Replay, classes: list[str], rule: Sampling) -> dict[str, Any]:
    """Say how well each class is covered, and return that as the manifest's metrics."""
    passed = dict(zip(classes, replay.passed, strict=True))
    counts = replay.images.labels.bincount(minlength=len(classes)).tolist()
    kept = dict(zip(classes, counts, strict=True))
    quota = rule.top_k + rule.validation
    rate = sum(replay.passed) / replay.drawn
    starved = [name for name in classes if passed[name] < quota]
    empty = [name for name in classes if not kept[name]]

    log.info(
        "Pass rate: %.2f%% of %d draws are above θ = %s.", 100 * rate, replay.drawn, rule.theta
    )
    if starved:
        log.warning(
            "%d starved classes have under %d passes and are %s: %s.",
            len(starved),
            quota,
            "left short" if rule.strict else "filled with their best samples below θ",
            listing(starved, _MOST_CLASSES_SHOWN),
        )
    if empty:
        log.warning("These classes have no sample at all: %s.", listing(empty, _MOST_CLASSES_SHOWN))
    return {
        "draws": replay.drawn,
        "pass_rate": rate,
        "starved": starved,
        "empty": empty,
        "passed": passed,
        "kept": kept,
    }
