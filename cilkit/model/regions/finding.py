"""Searching photos: boxes are proposed tile by tile, and the head names what is in each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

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
from cilkit.model.regions.proposals import class_votes, propose, strongest
from cilkit.model.regions.scoring import overlaps
from cilkit.model.regions.segments import segment_boxes
from cilkit.model.regions.tiles import Tile, tiles_of
from cilkit.model.state import State
from cilkit.progress import track

USUAL_THRESHOLD = 0.4  # of familiarity, for a model that is not calibrated
_SEGMENTS_A_TILE = 12


class _Candidates(NamedTuple):
    boxes: np.ndarray  # in the photo's pixels
    scores: np.ndarray
    votes: np.ndarray
    is_segment: np.ndarray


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
        self._boxed = boxed_labels(state)

    def through(self, photos: Sequence[tuple[str | int, Source]]) -> Iterator[Findings]:
        with track("Finding", len(photos)) as advance:
            for name, source in photos:
                photo = self._describer.open(source)
                yield Findings.of(name, photo.size, self._objects_in(photo))
                advance(1)

    def _objects_in(self, photo: Image) -> list[Found]:
        boxes, scores, votes, is_segment = self._candidates(photo)
        if not len(boxes):
            return []
        answer = self._answer(photo, boxes)
        probabilities = self._with_votes(answer.logits, votes)
        labels = probabilities.argmax(1)
        by_way = (way(scores, answer.familiarity) for way in (self._segment_chances, self._chances))
        confidences = np.where(is_segment, *by_way) * probabilities.max(1)
        # Of a class that scenes have shown, the finder knows better where its objects are.
        is_listed = (confidences >= self._line) & ~(is_segment & np.isin(labels, self._boxed))
        overlap = overlaps(boxes, boxes)
        are_rivals = overlap > self._constants.most_overlap
        are_rivals |= _are_nested(boxes, overlap) & (labels[:, None] == labels)
        is_unknown = answer.familiarity < self._threshold
        sure = [None] * len(boxes)
        if promise := self._state.promise:
            is_sure = np.zeros(len(boxes), bool)  # a promise for names says nothing of false boxes
            if promise.found:
                is_sure = promise.found.is_sure(labels, confidences, confidences) & ~is_unknown
            sure = is_sure.tolist()
        return [
            Found(
                UNKNOWN if is_unknown[at] else self._state.classes[labels[at]],
                float(confidences[at]),
                tuple(boxes[at].round(1).tolist()),
                sure[at],
            )
            for at in strongest(are_rivals & is_listed[:, None], confidences)
            if is_listed[at]
        ]

    def _candidates(self, photo: Image) -> _Candidates:
        finder, grid = self._finder, self._constants.grid
        zooms = finder.zooms_for(photo.size, self._describer.side) if finder else [1]
        tiles = [tile for zoom in zooms for tile in tiles_of(photo.size, zoom)]
        parts = []
        for tile, vectors in self._describer.describe(photo, tiles):
            if finder:
                parts.append(
                    self._sifted(tile, vectors, *propose(vectors, finder, self._constants))
                )
            if (self._boxed >= 0).sum() < len(self._state.classes):
                segments = segment_boxes(vectors.reshape(grid, grid, -1))
                parts.append(self._sifted(tile, vectors, *segments, is_segment=True))
        joined = _Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        return joined._replace(boxes=joined.boxes.clip(0, photo.size * 2))

    def _sifted(
        self,
        tile: Tile,
        vectors: np.ndarray,
        in_patches: np.ndarray,
        scores: np.ndarray,
        is_segment: bool = False,
    ) -> _Candidates:
        """Those that are worth naming, which takes most of the time."""
        finder, constants = self._finder, self._constants
        boxes = tile.in_pixels(in_patches, constants.grid)
        kept = strongest(overlaps(boxes, boxes) > constants.most_overlap, scores)
        is_own = tile.has_in_core(boxes) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
        if is_segment:
            kept = kept[:_SEGMENTS_A_TILE]
        else:
            is_own &= self._chances(scores, np.inf) >= self._line  # naming can only lower it
        kept = kept[is_own[kept]]
        votes = np.zeros((len(kept), 0))
        if finder:
            votes = class_votes(vectors, in_patches[kept], finder, constants)
        return _Candidates(boxes[kept], scores[kept], votes, np.full(len(kept), is_segment))

    def _with_votes(self, logits: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Each class's probability. The votes share out what the boxed classes have together."""
        probabilities = softmax(logits.astype(np.float64))
        is_known = self._boxed >= 0
        if len(labels := self._boxed[is_known]):
            shares = softmax(logits[:, labels] + self._describer.vote_gain * votes[:, is_known])
            probabilities[:, labels] = shares * probabilities[:, labels].sum(1, keepdims=True)
        return probabilities

    def _answer(self, photo: Image, boxes: np.ndarray) -> Answer:
        extractor = self._describer.extractor
        features = []
        for start in range(0, len(boxes), extractor.batch_size):
            own = boxes[start : start + extractor.batch_size]
            regions = [Region(photo, whole_pixels(box)) for box in own]
            frames = [extractor.frame(region.cut_from(photo)) for region in regions]
            features.append(extractor.embed(np.stack(frames)))
        return self._state.head.answer(np.concatenate(features))

    def _chances(self, scores: np.ndarray, familiarity: np.ndarray | float) -> np.ndarray:
        """That each box is an object: by its score, and less if it looks like no class."""
        constants = self._constants
        doubt = (1 - familiarity / usual_threshold(self._state)) * np.ones_like(scores)
        log_odds = constants.score_gain * (scores - constants.even_score)
        return 1 / (1 + np.exp(constants.doubt_gain * doubt.clip(0, 2) - log_odds))

    def _segment_chances(self, scores: np.ndarray, familiarity: np.ndarray) -> np.ndarray:
        constants = self._constants
        least = max(usual_threshold(self._state), constants.least_segment_familiarity)
        log_odds = constants.segment_score_gain * (scores - constants.even_score)
        log_odds += constants.segment_familiarity_gain * (familiarity - least).clip(-2, 2)
        return 1 / (1 + np.exp(-log_odds))


def boxed_labels(state: State) -> np.ndarray:
    """For each column of the finder's votes, the head's label, or −1 if it has no such class."""
    label_of = {name: label for label, name in enumerate(state.classes)}
    names = sorted({objects.label for objects in state.history.scenes.objects})
    return np.array([label_of.get(name, -1) for name in names], np.int64)


def usual_threshold(state: State) -> float:
    confidence = state.head.confidence
    return max(confidence.threshold, 0.05) if confidence else USUAL_THRESHOLD


def _are_nested(boxes: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Whether nearly all of the smaller of two boxes lies in the larger."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    shared = overlap * (areas[:, None] + areas) / (1 + overlap)
    return shared > 0.8 * np.minimum(areas[:, None], areas)
