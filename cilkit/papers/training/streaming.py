"""One pass of images through a streaming head."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import Confidence, calibration_of, combined
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import SharedFeatures, extractor_for
from cilkit.papers.training.fold_heads import FoldHeads
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import extract
from cilkit.papers.training.probes import warn_if_probes_at_chance
from cilkit.runtime import ranks
from cilkit.runtime.allocator import trimming


@dataclass(frozen=True)
class _Batch:
    rows: Tensor  # positions among the images
    streamed: int  # how many images have been streamed once this batch is learnt
    then_pause: bool


def stream(
    learner: Learner,
    images: ImageSet,
    in_base: Tensor,
    runtime: Runtime,
    *,
    probe_share: float = 0,
    pause_every: int | None = None,
    notes: list[Any] | None = None,
    shared: SharedFeatures | None = None,
) -> Iterator[Tensor]:
    """Learn the images that are `in_base` at once, then the others in order, and calibrate.

    It pauses after every `pause_every` images and at the end, and yields the positions learnt so
    far. What the caller then adds to `notes` is checkpointed with the rest.
    """
    head = cast(StreamingHead, learner.head)
    all_layers = head.backbone_lr is not None
    extractor = extractor_for(learner, runtime, shared)
    earlier = learner.confidence.with_records(head) if learner.confidence else None
    by_clusters = head.calibrates_itself and probe_share > 0
    fold_heads = FoldHeads(head, images, 0 if all_layers or by_clusters else probe_share)
    for_clusters: list[Tensor] = []  # the features of the base images, and then of the others
    labels = images.labels.to(runtime.device)
    base = in_base.nonzero()[:, 0]
    later = (~in_base).nonzero()[:, 0]

    if len(base):
        found: list[Tensor] = []
        for extracted in extract(extractor, images[base], "Base classes", [found]):
            found.append(extracted.features.cpu())
        features = torch.cat(found).to(runtime.device)
        head.initialise(features, labels[base])
        fold_heads.initialise(features, labels[base], base)
        if by_clusters:
            for_clusters += found

    batches = _batches(later, 1 if all_layers else learner.batch_size, pause_every)
    features_of = ranks.in_turn(lambda batch: extractor(images[batch.rows]), batches)
    state: list[Any] = [head, fold_heads, for_clusters, [] if notes is None else notes]
    if all_layers:
        state.append(learner.backbone)
    for number in trimming(runtime.checkpoint.loop("Streaming", len(batches), len(later), state)):
        batch = batches[number]
        if all_layers:
            _learn_in_all_layers(learner, images[batch.rows], runtime)
        else:
            features = features_of(number).to(runtime.device)
            head.update(features, labels[batch.rows])
            fold_heads.update(features, labels[batch.rows], batch.rows)
            if by_clusters:
                for_clusters.append(features.cpu())
        if batch.then_pause:
            head.catch_up()
            yield torch.cat([base, later[: batch.streamed]])

    if by_clusters:
        seen = images[torch.cat([base, later])]
        own = head.calibrate(torch.cat(for_clusters), seen.labels, seen.clips, learner.classes)
        learner.confidence = Confidence(**vars(own)) if own else None
        return
    probed = list(fold_heads.probe(learner, runtime))
    warn_if_probes_at_chance(probed, images)
    own_classes = len(labels.unique())
    measured = calibration_of(probed)
    learner.confidence = combined(head, earlier, measured, learner.old_count, own_classes)


def _batches(rows: Tensor, size: int, pause_every: int | None) -> list[_Batch]:
    """Batches of at most this size, none of which runs past a pause."""
    if not len(rows):
        return []
    batches = []
    streamed = 0
    for stretch in rows.split(pause_every or len(rows)):
        next_pause = streamed + len(stretch)
        for part in stretch.split(size):
            streamed += len(part)
            batches.append(_Batch(part, streamed, then_pause=streamed == next_pause))
    return batches


def _learn_in_all_layers(learner: Learner, sample: ImageSet, runtime: Runtime) -> None:
    """Batch norm stays in evaluation mode: one image has no batch statistics."""
    head = cast(StreamingHead, learner.head)
    label = sample.labels.to(runtime.device)
    assert head.backbone_lr
    with runtime.autocast():
        features = learner.backbone(sample.load().to(runtime.device)).float()
    head.admit(label)
    functional.cross_entropy(head(features), label).backward()
    torch.optim.SGD(learner.backbone.parameters(), head.backbone_lr).step()
    learner.zero_grad()
    head.update(features.detach(), label)
