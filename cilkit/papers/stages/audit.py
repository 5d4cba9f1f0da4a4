"""`cilkit audit`."""

import logging
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cilkit.data.catalog import Catalog, Splits
from cilkit.data.checking import checked
from cilkit.data.holdout import held_out_of
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.holdouts import holdout_of
from cilkit.model.exposures import Exposure
from cilkit.model.storing import Store
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import load_tensors
from cilkit.papers.gan.grid import grid_png
from cilkit.papers.gan.stored import REPLAY_PARTS, load_generator, view_of
from cilkit.papers.privacy import memorisation
from cilkit.papers.privacy.disclosure import Finding, findings_of
from cilkit.papers.privacy.memorisation import Closeness, Comparison
from cilkit.papers.training.images import ImageSet, images_of
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.files import check_new_file, write_file

log = logging.getLogger(__name__)
_FEWEST_HELD_OUT = 10
_PAIRS_SHOWN = 12


def audit(
    path: Path, data: DataChoice | None, job: RunOptions, held_out: str | None, draws: int
) -> dict[str, Any]:
    """What the artifact gives away of its training images."""
    artifact = Artifact.open(path)
    memorised = None
    if artifact.kind in MODEL_KINDS:
        if data or held_out or job.out:
            log.warning("A model is audited by what it stores: no data is read, no picture made.")
        findings = findings_of(_exposures(artifact), artifact.classes)
    elif data is None:
        raise InputError(
            f"{path} is audited against the images that the generator learnt from. Add --data."
        )
    else:
        memorised, findings = _memorisation(artifact, data, job, held_out, draws)
    return {
        "kind": artifact.kind,
        "flagged": bool(findings),
        "findings": [vars(finding) for finding in findings],
        "memorisation": memorised,
    }


def _exposures(model: Artifact) -> Iterator[Exposure]:
    state = Store().load(model)
    yield from state.head.exposures()
    yield from state.history.exposures(state.classes)


def _memorisation(
    artifact: Artifact, data: DataChoice, job: RunOptions, other: str | None, draws: int
) -> tuple[dict[str, Any], list[Finding]]:
    picture = _claim_picture(job)
    Runtime.of(job).reseed()
    real = _real_images(artifact, data, other)
    samples = _samples(artifact, draws)
    preprocessing = view_of(artifact, samples.shape[-1])
    training = images_of(real.learnt, artifact.classes, preprocessing)
    held_out = images_of(real.unseen, artifact.classes, preprocessing)
    learnt = artifact.manifest.run.metrics.get("images", len(training))
    if learnt != len(training):
        log.warning(
            "The generator learnt from %d images, and the data gives %d. Other images dilute the "
            "tests: give the same data and --per-class.",
            learnt,
            len(training),
        )
    compared = memorisation.compare(samples, training, held_out)
    pairs = _closest_pairs(samples, compared.samples, training, held_out)
    write_file(picture, pairs, replace=job.force)
    measured = {
        "training_images": len(training),
        "samples": compared.samples.summary(),
        "held_out": compared.controls.summary(),
        "auroc": compared.auroc,
        "picture": str(picture),
    }
    return measured, list(_findings(compared, training, artifact.classes))


def _findings(compared: Comparison, training: ImageSet, classes: list[str]) -> Iterator[Finding]:
    ours = compared.samples
    if compared.copies:
        copied = training.labels[ours.training_neighbour[ours.is_copy]].unique().tolist()
        message = (
            f"{ours.copy_share:.1%} of the samples are copies of training images, where chance "
            f"gives {compared.controls.copy_share:.1%}. Treat it as you would those images."
        )
        yield Finding("copies", message, [classes[label] for label in copied])
    if compared.reveals_members:
        message = (
            "The generator has memorised: its samples come nearer to a training image than to an "
            f"unseen one in {compared.auroc:.0%} of pairs, where chance gives 50%."
        )
        yield Finding("membership", message, [])


def _claim_picture(job: RunOptions) -> Path:
    fresh = f"audit-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.png"
    picture = job.out or Path("runs", fresh)
    check_new_file(picture, ".png", job.force)
    return picture


@dataclass(frozen=True)
class _RealImages:
    learnt: Catalog
    unseen: Catalog


def _real_images(artifact: Artifact, data: DataChoice, other: str | None) -> _RealImages:
    """The training images of the artifact's classes, and images that it has never seen."""
    classes = artifact.classes
    splits = data.splits(artifact)
    learnt = splits["train"]().only(classes)
    if missing := sorted(set(classes).difference(learnt.present())):
        raise InputError(
            f"{data.data} has no images of {listing(missing)}, so their copies would be "
            "missed. Give the data that the generator learnt from."
        )
    unseen = None
    if share := data.share(artifact):  # a replay set does not record its generators' holdout
        sides = held_out_of(learnt, holdout_of(artifact, share))
        learnt = sides.learnt
        unseen = sides.held
    if other:
        unseen = _first_split(replace(data, data=other).splits(artifact), "test", "val", "train")
    elif unseen is None:
        unseen = _first_split(splits, "test", "val")
    if unseen is None or len(unseen.only(classes).rows) < _FEWEST_HELD_OUT:
        raise InputError(
            f"The test needs {_FEWEST_HELD_OUT} or more images of these classes that the generator "
            "never saw. Give them as --unseen, or train the generator with --holdout."
        )
    if learnt.vector_width or unseen.vector_width:
        raise InputError("The data holds vectors, and a generator makes images. Give images.")
    learnt = checked(learnt.only(classes, data.per_class), data.skip_bad)
    unseen = checked(unseen.only(classes), data.skip_bad)
    if _mostly_shared(learnt, unseen):
        raise InputError("The unseen images are among the training images. Give other ones.")
    return _RealImages(learnt, unseen)


def _first_split(splits: Splits, *names: str) -> Catalog | None:
    for name in names:
        if name in splits:
            return splits[name]()
    return None


def _mostly_shared(learnt: Catalog, unseen: Catalog) -> bool:
    """Against the training images themselves, no copy would stand out."""
    learnt_digests = set(_digests(learnt))
    shared = sum(digest in learnt_digests for digest in _digests(unseen))
    return shared > min(len(unseen.rows), len(learnt_digests)) / 2


def _digests(catalog: Catalog) -> list[str]:
    return catalog.digests or [catalog.digest(row) for row in catalog.rows.tolist()]


def _samples(artifact: Artifact, draws: int) -> Tensor:
    if artifact.kind == "replay":
        return torch.cat([load_tensors(artifact, part)["images"] for part in REPLAY_PARTS])
    generator = load_generator(artifact)
    latents = torch.randn(draws, generator.latent)
    return torch.cat([generator.images(batch) for batch in latents.split(256)])


def _closest_pairs(samples: Tensor, ours: Closeness, training: ImageSet, held: ImageSet) -> bytes:
    """A column for each of the training images that a sample comes closest to."""
    closest: dict[int, int] = {}
    for sample in ours.ratios.argsort().tolist():
        closest.setdefault(int(ours.training_neighbour[sample]), sample)
    shown = torch.tensor(list(closest.values())[:_PAIRS_SHOWN])
    rows = [
        samples[shown],
        training[ours.training_neighbour[shown]].load(),
        held[ours.held_out_neighbour[shown]].load(),
    ]
    return grid_png(rows, ["generated", "nearest training image", "nearest unseen image"])
