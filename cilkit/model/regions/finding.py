"""Searching photos: boxes are proposed tile by tile, and the head names what is in each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from PIL.Image import Image

from cilkit.data.decoding import Source
from cilkit.data.names import UNKNOWN
from cilkit.data.regions import Region, whole_pixels
from cilkit.errors import InputError
from cilkit.model.head import Answer
from cilkit.model.predictions import softmax
from cilkit.model.regions.describing import Describer
from cilkit.model.regions.finder import finder_of
from cilkit.model.regions.found import Findings, Found
from cilkit.model.regions.proposals import propose, strongest
from cilkit.model.regions.scoring import overlaps
from cilkit.model.regions.segments import segment_boxes
from cilkit.model.regions.tiles import tiles_of
from cilkit.model.state import State
from cilkit.progress import track

USUAL_THRESHOLD = 0.4  # of familiarity, for a model that is not calibrated
_SEGMENTS_A_TILE = 12


class Search:
    def __init__(
        self, state: State, describer: Describer, min_confidence: float | None, threshold: float
    ) -> None:
        """An object less familiar than the `threshold` is called unknown."""
        scenes = state.history.scenes
        self._line = scenes.constants.min_confidence if min_confidence is None else min_confidence
        if not 0 <= self._line <= 1:
            raise InputError(f"The least confidence cannot be {self._line}. Give 0 to 1.")
        self._state = state
        self._describer = describer
        self._constants = scenes.constants
        self._threshold = threshold
        self._finder = finder_of(scenes)
        boxed = {objects.label for objects in scenes.objects}
        self._is_unboxed = np.array([name not in boxed for name in state.classes])

    def through(self, photos: Sequence[tuple[str | int, Source]]) -> Iterator[Findings]:
        with track("Finding", len(photos)) as advance:
            for name, source in photos:
                photo = self._describer.open(source)
                yield Findings.of(name, photo.size, self._objects_in(photo))
                advance(1)

    def _objects_in(self, photo: Image) -> list[Found]:
        boxes, scores, is_segment = self._candidates(photo)
        if not len(boxes):
            return []
        answer = self._answer(photo, boxes)
        labels = answer.logits.argmax(1)
        confidences = self._chances(scores, answer.familiarity) * softmax(answer.logits).max(1)
        # Of a class that scenes have shown, the finder knows better where its objects are.
        is_listed = (confidences >= self._line) & (self._is_unboxed[labels] | ~is_segment)
        overlap = overlaps(boxes, boxes)
        are_rivals = overlap > self._constants.most_overlap
        are_rivals |= _are_nested(boxes, overlap) & (labels[:, None] == labels)
        names = np.where(
            answer.familiarity < self._threshold,
            UNKNOWN,
            np.array(self._state.classes, object)[labels],
        )
        return [
            Found(names[at], float(confidences[at]), tuple(boxes[at].round(1).tolist()))
            for at in strongest(are_rivals & is_listed[:, None], confidences)
            if is_listed[at]
        ]

    def _candidates(self, photo: Image) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Boxes in pixels, their scores, and whether each is a mere segment."""
        constants, finder = self._constants, self._finder
        zooms = finder.zooms_for(photo.size, self._describer.side) if finder else [1]
        tiles = [tile for zoom in zooms for tile in tiles_of(photo.size, zoom)]
        parts = [(np.zeros((0, 4)), np.zeros(0), np.zeros(0, bool))]
        for tile, vectors in self._describer.describe(photo, tiles):
            ways = [(propose(vectors, finder, constants), False, None)] if finder else []
            if self._is_unboxed.any():
                by_place = vectors.reshape(constants.grid, constants.grid, -1)
                ways.append((segment_boxes(by_place), True, _SEGMENTS_A_TILE))
            for (in_patches, scores), is_segment, most in ways:
                boxes = tile.in_pixels(in_patches, constants.grid)
                kept = strongest(overlaps(boxes, boxes) > constants.most_overlap, scores)[:most]
                is_own = tile.has_in_core(boxes) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
                # Naming takes most of the time, and can only lower a confidence.
                is_own &= self._chances(scores, np.inf) >= self._line
                kept = kept[is_own[kept]]
                parts.append((boxes[kept], scores[kept], np.full(len(kept), is_segment)))
        boxes, scores, are_segments = map(np.concatenate, zip(*parts, strict=True))
        return boxes.clip(0, photo.size * 2), scores, are_segments

    def _answer(self, photo: Image, boxes: np.ndarray) -> Answer:
        extractor = self._describer.extractor
        features = []
        for start in range(0, len(boxes), extractor.batch_size):
            own = boxes[start : start + extractor.batch_size]
            regions = [Region(photo, whole_pixels(box)) for box in own]
            frames = [extractor.frame(region.cut_from(photo, "a photo")) for region in regions]
            features.append(extractor.embed(np.stack(frames)))
        return self._state.head.answer(np.concatenate(features))

    def _chances(self, scores: np.ndarray, familiarity: np.ndarray | float) -> np.ndarray:
        """That each box is an object: by its score, and less if it looks like no class."""
        constants = self._constants
        doubt = (1 - familiarity / usual_threshold(self._state)) * np.ones_like(scores)
        log_odds = constants.score_gain * (scores - constants.even_score)
        return 1 / (1 + np.exp(constants.doubt_gain * doubt.clip(0, 2) - log_odds))


def usual_threshold(state: State) -> float:
    confidence = state.head.confidence
    return max(confidence.threshold, 0.05) if confidence else USUAL_THRESHOLD


def _are_nested(boxes: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Whether nearly all of the smaller of two boxes lies in the larger."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    shared = overlap * (areas[:, None] + areas) / (1 + overlap)
    return shared > 0.8 * np.minimum(areas[:, None], areas)
