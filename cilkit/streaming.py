"""One pass of images through a streaming head."""

import hashlib
import time
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.data.images import ImageSet
from cilkit.errors import InputError
from cilkit.heads import FineTune, StreamingHead
from cilkit.learner import Learner
from cilkit.progress import track
from cilkit.runtime import Runtime


class SharedFeatures:
    """Lets the heads of one experiment share a frozen backbone's work, in memory only."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], dict[int, tuple[Tensor, float]]] = {}
        self.seconds_saved = 0.0  # so that each head can still be charged for the backbone

    def embed(
        self, learner: Learner, images: ImageSet, runtime: Runtime, description: str
    ) -> Iterator[tuple[Tensor, Tensor]]:
        weights = hashlib.sha256()
        for tensor in learner.backbone.state_dict().values():
            weights.update(tensor.cpu().numpy().tobytes())
        key = weights.digest(), learner.backbone.preprocessing, runtime.precision, images.origin
        known = self._known.setdefault(key, {})
        with track(description, len(images)) as advance:
            for batch in images.batches(learner.batch_size):
                rows = batch.rows.tolist()
                self.seconds_saved += sum(known[row][1] for row in rows if row in known)
                if missing := [row for row in rows if row not in known]:
                    start = time.perf_counter()
                    fresh = learner.features(images.read(torch.tensor(missing)), runtime).cpu()
                    each = (time.perf_counter() - start) / len(missing)
                    known.update((r, (f, each)) for r, f in zip(missing, fresh, strict=True))
                features = torch.stack([known[row][0] for row in rows])
                yield features.to(runtime.device), batch.labels.to(runtime.device)
                advance(len(batch))


def trains_backbone(learner: Learner) -> bool:
    return isinstance(learner.head, FineTune) and learner.head.options.layers == "all"


def embed(
    learner: Learner,
    images: ImageSet,
    runtime: Runtime,
    description: str,
    shared: SharedFeatures | None,
) -> Iterator[tuple[Tensor, Tensor]]:
    if shared and images.origin and isinstance(learner.head, StreamingHead):
        return shared.embed(learner, images, runtime, description)
    return learner.embed(images, runtime, description)


def stream(
    learner: Learner, images: ImageSet, runtime: Runtime, shared: SharedFeatures | None = None
) -> None:
    assert isinstance(learner.head, StreamingHead)
    if trains_backbone(learner):
        _stream_through_all_layers(learner, images, runtime)
        return
    for features, labels in embed(learner, images, runtime, "Streaming", shared):
        learner.head.update(features, labels)
    learner.head.catch_up()


def _stream_through_all_layers(learner: Learner, images: ImageSet, runtime: Runtime) -> None:
    """Batch norm stays in evaluation mode: one image has no batch statistics."""
    head = learner.head
    assert isinstance(head, FineTune)
    if learner.backbone.preprocessing is None:
        raise InputError("Ready vectors have no layers to train. Drop --layers all.")
    optimizer = torch.optim.SGD(learner.backbone.parameters(), head.options.backbone_lr)
    with track("Streaming", len(images)) as advance:
        for sample in images.batches(1):
            label = sample.labels.to(runtime.device)
            with runtime.autocast():
                features = learner.backbone(sample.load().to(runtime.device)).float()
            head.admit(label)
            functional.cross_entropy(head(features), label).backward()
            optimizer.step()
            optimizer.zero_grad()
            head.update(features.detach(), label)
            advance(1)
