"""Which samples of a class are near-duplicates, going by their content and with no network.

A picture is reduced to its edges at a small size, which exposure, compression and a slight move
of the camera hardly change. Twins must be alike there, and also in how they depart from their
class's mean: under a fixed camera every photo is like every other, and is no twin for that.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from cilkit.data.catalog import Catalog
from cilkit.data.decoding import UnreadableImageError, decode
from cilkit.progress import track
from cilkit.runtime.threads import thread_count

_SIDE = 32
_BLURS = (1.25, 3.5)  # in pixels of that size. The edges are the difference of the two.
_ALIKE = 0.55  # the mean correlation within a burst. Joining too many is the safe mistake.
_COPY = 0.95  # such a pair is never parted, so a slow video stays whole
_SMALLEST_SIDE = 16  # a smaller picture is alike by chance, so it has only copies, as a vector has
_NARROWEST = 16  # in a shorter vector, even a copy can be chance
_MOST_CLUSTERED = 4000  # among more that are all linked, only copies are looked for
_MOST_PAIRS = 2**22  # at a time


def twins_in(catalog: Catalog) -> np.ndarray:
    """For each chosen sample, a number that it shares with its near-duplicates."""
    bursts = np.arange(len(catalog.rows))
    if (catalog.vector_width or _NARROWEST) < _NARROWEST:
        return bursts
    labels = catalog.labels[catalog.rows]
    with (
        track("Looking for near-duplicates", len(labels)) as advance,
        ThreadPoolExecutor(thread_count()) as pool,
    ):
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            samples = [catalog.samples[row] for row in catalog.rows[members].tolist()]
            if catalog.vector_width:
                outlines, least = np.array(samples, np.float32), _COPY
            else:
                pictures, sides = zip(*pool.map(_small, samples), strict=True)
                outlines = _edges(np.stack(pictures))
                least = _ALIKE if np.median(sides) >= _SMALLEST_SIDE else _COPY
            bursts[members] = members[_first_of_each(_bursts(outlines, least))]
            advance(len(members))
    return bursts


def joined(*groupings: np.ndarray) -> np.ndarray:
    """Groups in which two samples are together if any of these groupings puts them so."""
    count = len(groupings[0])
    firsts = np.concatenate([_first_of_each(groups) for groups in groupings])
    return _linked(count, np.tile(np.arange(count), len(groupings)), firsts)


def _small(sample: Path | np.ndarray) -> tuple[np.ndarray, int]:
    """In grey, with the short side that it had."""
    if isinstance(sample, np.ndarray):
        picture = Image.fromarray(sample.transpose(1, 2, 0))
    else:
        try:
            picture = decode(sample, 2 * _SIDE)
        except UnreadableImageError:  # it has no twin, and the check of the files names it
            picture = Image.new("RGB", (_SIDE, _SIDE))
    small = picture.convert("F").resize((_SIDE, _SIDE), Image.Resampling.BOX)
    return np.asarray(small), min(picture.size)


def _edges(pictures: np.ndarray) -> np.ndarray:
    from scipy.ndimage import gaussian_filter  # it takes a while to load

    fine, coarse = (gaussian_filter(pictures, (0, blur, blur)) for blur in _BLURS)
    edges = (fine - coarse).reshape(len(pictures), -1).round(2)  # so that a flat picture has none
    return _unit(np.sign(edges) * np.sqrt(np.abs(edges)))  # so that no single edge decides


def _bursts(outlines: np.ndarray, least: float) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster, linkage

    count = len(outlines)
    plain, departures = _unit(outlines), _unit(outlines - outlines.mean(0))

    def likeness(rows: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        return np.minimum(plain[rows] @ plain[columns].T, departures[rows] @ departures[columns].T)

    copies, near = np.arange(count), np.arange(count)
    for rows in np.array_split(np.arange(count), 1 + count**2 // _MOST_PAIRS):
        alike = likeness(rows, slice(None))
        for groups, level in ((copies, _COPY), (near, least)):
            one, other = np.nonzero(alike >= level)
            groups[:] = joined(groups, _linked(count, rows[one], other))

    # A chain of slight likenesses can run through a whole class, so a burst is alike on average.
    clusters = np.arange(count)
    sizes = np.bincount(near)
    for group in np.flatnonzero((sizes > 1) & (sizes <= _MOST_CLUSTERED)):
        rows = np.flatnonzero(near == group)
        distances = np.maximum(1 - likeness(rows, rows)[np.triu_indices(len(rows), 1)], 0)
        tree = linkage(distances, "average")
        clusters[rows] = rows[_first_of_each(fcluster(tree, 1 - least, "distance"))]
    return joined(copies, clusters)


def _linked(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array(
        (np.ones(len(one), bool), (one.astype("i4"), other.astype("i4"))), (count,) * 2
    )
    return connected_components(links, directed=False)[1]


def _first_of_each(keys: np.ndarray) -> np.ndarray:
    """For each key, where it first occurs."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
