"""From a tile's patches to the boxes that may be objects. `graph.py` says the same in ONNX."""

from __future__ import annotations

import math

import numpy as np

from cilkit.model.regions.constants import FinderConstants
from cilkit.model.regions.describing import patch_centres
from cilkit.model.regions.finder import Finder
from cilkit.model.regions.scoring import overlaps
from cilkit.model.regions.sums import EDGE_INSET, centrality

VOTERS = 400  # the most central patches
LOG_SIDES = (-1, 4)  # the range of a box's, in patches
VOTED_OVERLAP = 0.55  # of two boxes that are taken for one before their edges move
EDGE_ROUNDS = 2
ALONG_EDGE = 0.3  # the spread of the weights with which an edge's map is averaged
_EDGE_STEP = 0.25  # in patches


def propose(
    vectors: np.ndarray, finder: Finder, constants: FinderConstants
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes in patches, and their scores, which are about 1 for a plain object."""
    grid = constants.grid
    maps = vectors @ finder.centres
    voters = np.argsort(-maps.max(1), kind="stable")[:VOTERS]
    voters = voters[maps[voters].max(1) > constants.least_score / 2]
    kinds, central = maps[voters].argmax(1), maps[voters].max(1)
    targets = np.tensordot(vectors[voters], finder.boxes, 1)[np.arange(len(voters)), kinds]
    sides = np.exp(targets[:, 2:].clip(*LOG_SIDES))
    centres = patch_centres(grid)[voters] + targets[:, :2] * sides
    guesses = np.concatenate([centres - sides / 2, centres + sides / 2], 1).clip(0, grid)

    boxes, scores = _voted(guesses, central, constants)
    kept = strongest(overlaps(boxes, boxes) > VOTED_OVERLAP, scores)
    kept = kept[scores[kept] > constants.least_score]
    edge_maps = np.tensordot(vectors, finder.edges, 1).reshape(grid, grid, -1, 4)
    return _fitted(boxes[kept], edge_maps[:, :, kinds[kept]], constants), scores[kept]


def class_votes(
    vectors: np.ndarray, boxes: np.ndarray, finder: Finder, constants: FinderConstants
) -> np.ndarray:
    """By box and boxed class, what its central patches say. They err otherwise than the head."""
    weights = centrality(boxes, constants)
    return weights / weights.sum(1, keepdims=True) @ (vectors @ finder.votes)


def strongest(are_rivals: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Non-maximum suppression: the positions that no stronger survivor rivals, strongest first."""
    kept = []
    is_out = np.zeros(len(scores), bool)
    for position in np.argsort(-scores, kind="stable"):
        if not is_out[position]:
            kept.append(position)
            is_out |= are_rivals[position]
    return np.array(kept, np.int64)


def edge_places(constants: FinderConstants) -> tuple[np.ndarray, np.ndarray]:
    """Where an edge may lie. And by edge, the weights that read its map at each such place."""
    places = np.arange(0, constants.grid + _EDGE_STEP, _EDGE_STEP)
    peaks = places + EDGE_INSET * np.array([1, 1, -1, -1])[:, None, None]
    gaps = np.arange(constants.grid)[:, None] + 0.5 - peaks
    weights = np.exp(-0.5 * np.square(gaps / constants.edge_width))
    return places, weights / weights.sum(1, keepdims=True)


def _voted(
    guesses: np.ndarray, central: np.ndarray, constants: FinderConstants
) -> tuple[np.ndarray, np.ndarray]:
    """Each guess becomes the mean of those that agree with it, and scores by how many do."""
    overlap = np.maximum(overlaps(guesses, guesses), np.eye(len(guesses)))
    agrees = overlap > constants.vote_overlap
    votes = agrees * central**2
    boxes = votes @ guesses / votes.sum(1, keepdims=True)
    spreads = np.maximum(constants.centre_spread * (boxes[:, 2:] - boxes[:, :2]), 0.5)
    # As a share of the integral of such a box's centre map.
    support = (agrees * overlap) @ central / (2 * math.pi * spreads.prod(1))
    return boxes, central ** (1 - constants.vote_power) * support**constants.vote_power


def _fitted(boxes: np.ndarray, edge_maps: np.ndarray, constants: FinderConstants) -> np.ndarray:
    """Each edge moves to its mean place, given its map nearby. The maps are (y, x, box, edge).

    A patch shows where in an object it lies far better than how large the object is.
    """
    places, readers = edge_places(constants)
    spreads = constants.edge_spread * np.tile(boxes[:, 2:] - boxes[:, :2], 2).clip(0.5)
    log_prior = -0.5 * np.square((places - boxes[..., None]) / spreads[..., None])
    upright = np.array([True, False, True, False])
    along_first = np.where(upright, edge_maps, edge_maps.swapaxes(0, 1))
    for _ in range(EDGE_ROUNDS):
        middles = (boxes[:, :2] + boxes[:, 2:])[:, [1, 0, 1, 0], None] / 2
        lengths = (boxes[:, 2:] - boxes[:, :2]).clip(1)[:, [1, 0, 1, 0], None]
        gaps = (np.arange(constants.grid) + 0.5 - middles) / (ALONG_EDGE * lengths)
        profiles = np.einsum("bea,acbe->ebc", _softmax(-0.5 * gaps**2), along_first)
        heights = (profiles @ readers).swapaxes(0, 1)
        boxes = _softmax(heights / constants.edge_temperature + log_prior) @ places
    return boxes


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)
