"""One pass of an extractor over photos: cached, with progress, and shared between processes."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cilkit.data.decoding import Source, UnreadableImageError
from cilkit.data.regions import Region
from cilkit.features.collage import collage_of, is_cut_out, view_of
from cilkit.features.cropping import Cropper
from cilkit.features.embedded import Embedded
from cilkit.features.extractor import Extractor
from cilkit.features.inputs import Inputs
from cilkit.features.resuming import SavedFeatures
from cilkit.progress import track
from cilkit.runtime import ranks
from cilkit.runtime.allocator import trimming
from cilkit.runtime.threads import thread_count
from cilkit.storage.feature_cache import FeatureCache

_READY_AT_ONCE = 1024
_VIEW = "+view"  # ends the cache's key for a photo's second view, which is empty if it has none


@dataclass(frozen=True)
class Pass:
    extractor: Extractor
    cache: FeatureCache | None = None
    with_views: bool = False  # learning needs them, and predicting does not

    def batches(
        self, inputs: Inputs, description: str, most: int = _READY_AT_ONCE
    ) -> Iterator[tuple[Inputs, Embedded]]:
        """Yield the photos in order, at `most` so many at a time, each batch with its features."""
        size = min(most, self.extractor.batch_size if inputs.ready is None else _READY_AT_ONCE)
        positions = range(len(inputs))
        batches = [inputs.at(positions[start : start + size]) for start in positions[::size]]
        with track(description, len(inputs)) as advance, ThreadPoolExecutor(thread_count()) as pool:
            started: dict[int, _Started] = {}
            cropper = Cropper(self.extractor, pool)

            def embed(number: int) -> Embedded:
                batch = batches[number]
                if batch.ready is not None:
                    return batch.ready.at(batch.rows)
                own = started.pop(number, None) or self._start(batch, pool, cropper)
                if number + 1 < len(batches) and not ranks.joined():  # decoded meanwhile
                    started[number + 1] = self._start(batches[number + 1], pool, cropper)
                return self._finish(own)

            embedded = ranks.in_turn(embed, range(len(batches)))
            for number, batch in enumerate(trimming(batches)):
                yield batch, embedded(number)
                advance(len(batch))

    def whole(
        self, inputs: Inputs, description: str, saved: SavedFeatures | None = None
    ) -> Embedded:
        """All their features. `saved` has those of an interrupted run, and gets the others."""
        if inputs.ready is not None:
            return inputs.ready.at(inputs.rows)
        parts = list(saved.earlier) if saved else []
        rest = inputs.at(range(sum(map(len, parts)), len(inputs)))
        for _, embedded in self.batches(rest, description):
            parts.append(embedded)
            if saved:
                saved.add(embedded)
        return Embedded.joined(parts, self.extractor.spec["width"])

    def _start(self, batch: Inputs, pool: ThreadPoolExecutor, cropper: Cropper) -> _Started:
        """Take what the cache has, and begin to decode the other photos."""
        started = _Started(len(batch))
        for position, row in enumerate(batch.rows):
            image = batch.images[row]
            photo = image.photo if isinstance(image, Region) else image
            # A photo that came open, or as an upload, leaves nothing on the disk.
            if self.cache and isinstance(photo, Path | np.ndarray):
                key = started.keys[position] = batch.sample_at(row).key
                features = self._cached(key)
                view = self._cached(key + _VIEW) if self.with_views else np.zeros(0)
                if features is not None:
                    started.features[position] = features
                    if view is not None:
                        started.views[position] = view
                        continue
            if isinstance(image, Region):
                started.frames[position] = cropper.frame(image)
                started.regions.add(position)
            else:
                started.frames[position] = pool.submit(self._frame, image, row)
        return started

    def _frame(self, image: Source | np.ndarray, row: int) -> np.ndarray:
        try:
            return self.extractor.frame(image)
        except UnreadableImageError as error:
            name = f"number {row}" if isinstance(image, bytes) else error.path
            raise UnreadableImageError(name, error.cause) from None

    def _finish(self, started: _Started) -> Embedded:
        frames = {position: frame.result() for position, frame in started.frames.items()}
        fresh = self._embed({at: f for at, f in frames.items() if at not in started.features})
        features = started.features | fresh
        views = {}
        if self.with_views:
            whole = {at: frame for at, frame in frames.items() if at not in started.regions}
            collages = {at: collage_of(frame) for at, frame in whole.items() if is_cut_out(frame)}
            views = dict.fromkeys(frames, np.zeros(0, np.float32))
            views |= {at: view_of(features[at], row) for at, row in self._embed(collages).items()}
        if self.cache:
            keys = started.keys
            entries = [(keys[at], row.tobytes()) for at, row in fresh.items() if at in keys]
            entries += [
                (keys[at] + _VIEW, row.tobytes()) for at, row in views.items() if at in keys
            ]
            self.cache.put(str(self.extractor.identity), entries)
        return Embedded(
            np.stack([features[position] for position in range(started.count)]),
            {position: view for position, view in (started.views | views).items() if view.size},
        )

    def _embed(self, frames: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        if not frames:
            return {}
        return dict(zip(frames, self.extractor.embed(np.stack(list(frames.values()))), strict=True))

    def _cached(self, key: str) -> np.ndarray | None:
        assert self.cache is not None
        stored = self.cache.get(str(self.extractor.identity), key)
        return None if stored is None else np.frombuffer(stored, np.float32)


@dataclass
class _Started:
    """A batch on its way. Each dictionary goes by the photo's position in it."""

    count: int
    keys: dict[int, str] = field(default_factory=dict)
    features: dict[int, np.ndarray] = field(default_factory=dict)
    views: dict[int, np.ndarray] = field(default_factory=dict)
    frames: dict[int, Future[np.ndarray]] = field(default_factory=dict)
    regions: set[int] = field(default_factory=set)  # however white, they are no catalogue pictures
