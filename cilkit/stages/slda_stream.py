"""`cilkit slda-stream`."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from cilkit.artifact import MODEL_KINDS, Artifact
from cilkit.config import Stream, Values, as_values
from cilkit.data.catalog import Catalog
from cilkit.data.images import ImageSet
from cilkit.data.orderings import stream_order
from cilkit.errors import InputError, listing
from cilkit.heads import STREAMING_HEADS, NearestMean, Slda, StreamingHead
from cilkit.heads.statistics import ClassStatistics
from cilkit.learner import Learner, Step
from cilkit.runtime import Runtime
from cilkit.stages import settings
from cilkit.stages.classifier import new_backbone
from cilkit.stages.evaluate import score
from cilkit.stages.request import Job, Selection
from cilkit.stages.store import check_data, load_learner, save_learner
from cilkit.streaming import SharedFeatures, embed, stream

log = logging.getLogger(__name__)


def slda_stream(
    selection: Selection,
    job: Job,
    model: Path | None = None,
    head: str | None = None,
    eval_data: str | None = None,
    split: str | None = None,
    shared: SharedFeatures | None = None,
) -> Path:
    """`eval_data` and `split` name the images for `eval_every`, if not the data's own."""
    work = job.start("slda-stream")
    runtime = work.runtime
    parent = Artifact.open(model, *MODEL_KINDS) if model else None
    head, overrides = _with_parents_choices(parent, head, job.overrides)
    network, plan, options = settings.for_stream(job.preset, head, overrides)
    if parent and parent.manifest["kind"] == "stream":
        _check_unchanged(parent, as_values(options))
    if eval_data and not plan.eval_every:
        raise InputError("--eval-data is for scores in mid-stream. Add --eval-every N, or drop it.")
    catalog, chosen = selection.training(parent)
    base = _base_classes(plan, catalog, chosen, selection.order(parent), parent)
    continues = parent is not None and (plan.inherit or parent.manifest["kind"] == "stream")
    check_start(options, bool(base) or continues)

    if parent:
        check_data(parent, catalog)
        learner = load_learner(parent, runtime)
    else:
        backbone = new_backbone(network, catalog, "backbone" in overrides)
        if backbone.preprocessing and ":" not in network.backbone:
            log.warning("%s is untrained. Use a pretrained backbone or --model.", network.backbone)
        learner = Learner(backbone, STREAMING_HEADS[head](backbone.width, options))
    if parent and parent.manifest["kind"] == "classifier":
        learner = _frozen(
            learner, parent, STREAMING_HEADS[head], options, plan.inherit and not base, chosen
        )
    known = set(learner.classes)
    if repeated := [name for name in chosen if name in known]:
        log.info("Adding images to classes that the model knows: %s.", listing(repeated))
    learner.steps.append(Step([name for name in chosen if name not in known], head))
    learner.to(runtime.device)

    runtime.reseed()  # the order must not depend on how the backbone was made
    images = catalog.images(learner.classes, learner.backbone.preprocessing)
    clips = None if catalog.clips is None else catalog.clips[catalog.rows]
    images = images[stream_order(plan.ordering, images.labels, clips)]
    tests = None
    if plan.eval_every:
        test = replace(selection, classes=None, names=())
        test = replace(test, data=eval_data, holdout=0) if eval_data else test
        held = test.testing(parent, learner.classes, split)
        if held.split == "train" and not eval_data:
            raise InputError(f"{selection.data} has no test split. Add --eval-data or --holdout.")
        if held.catalog.vector_width != catalog.vector_width:
            raise InputError(f"{eval_data} holds another kind of input than {selection.data}.")
        held.catalog.check_files()
        tests = held.catalog.images(learner.classes, learner.backbone.preprocessing)

    curve, other_seconds = _learn(learner, images, base, plan, tests, runtime, shared)
    metrics = {"images": len(images), **({"curve": curve} if curve else {})}
    record = work.record({"head": head, **as_values(plan, options)}, metrics, other_seconds)
    record = {**selection.record(parent), **record}
    return save_learner(work, learner, record, {}, [parent] if parent else [])


def check_start(options: Any, has_base: bool) -> None:
    if getattr(options, "covariance", None) == "fixed" and not has_base:
        raise InputError(
            "A fixed Σ needs a base initialisation. Add --base-classes, or start from a --model."
        )


def _with_parents_choices(
    parent: Artifact | None, head: str | None, overrides: Values
) -> tuple[str, Values]:
    if parent is None:
        return head or "slda", overrides
    name, fit = parent.manifest["backbone"]["name"], parent.manifest["preprocessing"]
    side = str(fit["size"][0] if fit else None)
    if overrides.get("backbone", name) != name or str(overrides.get("image_size", side)) != side:
        raise InputError(
            f"{parent.path} keeps its own backbone, {name}. Drop --backbone and --image-size."
        )
    if parent.manifest["kind"] == "classifier":
        return head or "slda", overrides
    stored = dict(parent.manifest["head"])
    own = stored.pop("name")
    if head not in (None, own):
        raise InputError(f"{parent.path} has the head {own}, which cannot change. Drop --head.")
    return own, {**stored, **overrides}


def _check_unchanged(parent: Artifact, options: Values) -> None:
    for key, value in options.items():
        if value != (stored := parent.manifest["head"][key]):
            raise InputError(
                f"{parent.path} was streamed with {key} = {stored}, which cannot change in "
                "mid-stream. Drop that option, or start a new stream."
            )


def _base_classes(
    plan: Stream, catalog: Catalog, chosen: list[str], order: str, parent: Artifact | None
) -> list[str]:
    if plan.base_classes is None:
        return []
    if parent and parent.manifest["kind"] == "stream":
        raise InputError("--base-classes starts a stream, and --model continues one. Drop either.")
    base = catalog.choose(order, plan.base_classes, ())
    if outside := sorted(set(base).difference(chosen)):
        raise InputError(f"--base-classes names {listing(outside)}, outside --classes. Add them.")
    return base


def _frozen(
    classifier: Learner,
    artifact: Artifact,
    kind: type[StreamingHead],
    options: Any,
    inherit: bool,
    chosen: list[str],
) -> Learner:
    """A new head on a classifier's backbone, with the old classes where their statistics serve."""
    width = classifier.backbone.width
    learner = Learner(classifier.backbone, kind(width, options))
    if inherit and isinstance(learner.head, Slda | NearestMean):
        statistics = ClassStatistics(width)
        statistics.restore(artifact.tensors("statistics"))
        summarised = statistics.counts.nonzero()[:, 0]
        statistics.keep(summarised)
        learner.head.inherit(statistics)
        names = classifier.classes
        learner.steps.append(Step([names[label] for label in summarised.tolist()], "base"))
    kept = {*learner.classes, *chosen}
    if lost := [name for name in classifier.classes if name not in kept]:
        log.warning(
            "The new model will not know %s: this head needs their images in --data.", listing(lost)
        )
    return learner


def _learn(
    learner: Learner,
    images: ImageSet,
    base: list[str],
    plan: Stream,
    tests: ImageSet | None,
    runtime: Runtime,
    shared: SharedFeatures | None,
) -> tuple[list[dict[str, Any]], float]:
    """Returns the evaluations along the way, and a correction to the clock.

    The correction adds backbone time that `shared` saved, and takes away the evaluations.
    """
    assert isinstance(learner.head, StreamingHead)
    saved_before = shared.seconds_saved if shared else 0.0

    def saved() -> float:
        return shared.seconds_saved - saved_before if shared else 0.0

    in_base = torch.tensor([name in base for name in learner.classes])[images.labels]
    if base:
        features, labels = zip(
            *embed(learner, images[in_base], runtime, "Base classes", shared), strict=True
        )
        learner.head.initialise(torch.cat(features), torch.cat(labels))
    seen = torch.arange(len(learner.classes)) < learner.old_count
    seen[images.labels[in_base]] = True
    curve, evaluating, samples = [], 0.0, int(in_base.sum())
    for part in images[~in_base].batches(plan.eval_every or len(images)):
        stream(learner, part, runtime, shared)
        seen[part.labels], samples = True, samples + len(part)
        if tests and (known := tests[seen[tests.labels]]):
            start = time.perf_counter() + saved()
            summary = score(learner, known, runtime, shared).summary
            evaluating += time.perf_counter() + saved() - start
            del summary["per_class"]
            curve.append({"samples": samples, "classes": int(seen.sum()), **summary})
            log.info("After %d images: top-1 %.1f%%.", samples, 100 * summary["top1"])
    return curve, saved() - evaluating
