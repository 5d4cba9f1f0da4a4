"""The one way from images to features. Shortcuts such as the cache wrap another extractor."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from cilkit import __version__
from cilkit.features.extractor import Extractor as Engine
from cilkit.features.identity import Identity
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.training.images import ImageSet
from cilkit.storage.feature_cache import FeatureCache


class Extractor(Protocol):
    @property
    def runtime(self) -> Runtime: ...

    @property
    def batch_size(self) -> int: ...

    @property
    def identity(self) -> Identity:
        """Two extractors with the same identity give the same features."""

    @property
    def waits_for_loading(self) -> bool:
        """Whether it loads every batch whole, while its GPU idles."""

    def __call__(self, images: ImageSet) -> Tensor:
        """A row of float32 features for each image of one batch, on any device."""


class TorchExtractor:
    """Runs a learner's backbone. Make a new one after the backbone has been trained."""

    def __init__(self, learner: Learner, runtime: Runtime) -> None:
        self.learner = learner
        self.runtime = runtime

    @property
    def batch_size(self) -> int:
        return self.learner.batch_size

    @cached_property
    def identity(self) -> Identity:
        return Identity(
            engine="torch",
            backbone=self.learner.backbone.fingerprint(),
            device=self.runtime.device.type,
            precision=self.runtime.precision,
            version=__version__,
        )

    @property
    def waits_for_loading(self) -> bool:
        return self.runtime.device.type != "cpu"

    def __call__(self, images: ImageSet) -> Tensor:
        return self.learner.features(images.load(), self.runtime)


class Int8Extractor:
    """Runs the engine of a model that has learnt in int8."""

    waits_for_loading = False

    def __init__(self, engine: Engine, runtime: Runtime) -> None:
        self.runtime = runtime
        self.batch_size = engine.batch_size
        self.identity = engine.identity
        self._engine = engine

    def __call__(self, images: ImageSet) -> Tensor:
        if images.files is None:
            frames = images.load().permute(0, 2, 3, 1).contiguous().numpy()
        else:
            frames = np.stack([self._engine.frame(images.files[row]) for row in images.rows])
        return torch.from_numpy(self._engine.embed(frames))


class _Shortcut:
    """Gives the features of the `inner` extractor, some of them without computing them."""

    waits_for_loading = False

    def __init__(self, inner: Extractor) -> None:
        self.inner = inner

    @property
    def runtime(self) -> Runtime:
        return self.inner.runtime

    @property
    def batch_size(self) -> int:
        return self.inner.batch_size

    @property
    def identity(self) -> Identity:
        return self.inner.identity


class CachedExtractor(_Shortcut):
    """`--feature-cache`: keeps each vector on disk, under the hash of its image."""

    def __init__(self, inner: Extractor, cache: FeatureCache) -> None:
        super().__init__(inner)
        self._cache = cache

    def __call__(self, images: ImageSet) -> Tensor:
        identity = str(self.identity)
        hashes = [images.content(row) for row in images.rows.tolist()]  # None: not from a file
        vectors: dict[int, np.ndarray] = {}
        for position, image in enumerate(hashes):
            stored = self._cache.get(identity, image) if image else None
            if stored is not None:
                vectors[position] = np.frombuffer(stored, np.float32)

        missing = [position for position in range(len(images)) if position not in vectors]
        if missing:
            computed = self.inner(images[torch.tensor(missing)]).cpu().numpy()
            vectors.update(zip(missing, computed, strict=True))
            fresh = [(hashes[position], vectors[position].tobytes()) for position in missing]
            self._cache.put(identity, [(image, vector) for image, vector in fresh if image])
        return torch.from_numpy(np.stack([vectors[position] for position in range(len(images))]))


@dataclass(frozen=True)
class _Computed:
    features: Tensor
    seconds: float


class SharedFeatures:
    """Lets the heads of one experiment share a frozen backbone's work, in memory only."""

    def __init__(self) -> None:
        # By the extractor and the images' origin, and then by row.
        self.computed: dict[tuple[Identity, str], dict[int, _Computed]] = {}
        self.seconds_saved = 0.0  # so that each head can still be charged for the backbone


class SharingExtractor(_Shortcut):
    def __init__(self, inner: Extractor, shared: SharedFeatures) -> None:
        super().__init__(inner)
        self._shared = shared

    def __call__(self, images: ImageSet) -> Tensor:
        if images.origin is None:
            return self.inner(images)
        known = self._shared.computed.setdefault((self.identity, images.origin), {})
        rows = images.rows.tolist()
        self._shared.seconds_saved += sum(known[row].seconds for row in rows if row in known)

        missing = images[torch.tensor([row not in known for row in rows])]
        if len(missing):
            start = time.perf_counter()
            computed = self.inner(missing).cpu()
            seconds_each = (time.perf_counter() - start) / len(missing)
            for row, features in zip(missing.rows.tolist(), computed, strict=True):
                known[row] = _Computed(features, seconds_each)
        return torch.stack([known[row].features for row in rows])


def extractor_for(
    learner: Learner, runtime: Runtime, shared: SharedFeatures | None = None
) -> Extractor:
    """The learner's extractor, behind the shortcuts that this command has."""
    extractor: Extractor = TorchExtractor(learner, runtime)
    if learner.backbone.engine:
        extractor = Int8Extractor(learner.backbone.engine, runtime)
    if learner.backbone.preprocessing is None:  # ready vectors cost nothing
        return extractor
    if runtime.feature_cache:
        extractor = CachedExtractor(extractor, runtime.feature_cache)
    if shared:
        extractor = SharingExtractor(extractor, shared)
    return extractor
