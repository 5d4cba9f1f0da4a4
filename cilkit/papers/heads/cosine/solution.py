"""From class statistics and words to the matrices that score an image.

The features have two views. The *fine* one whitens all of them strongly, which suits classes
of many photos. The *coarse* one whitens only the network's own output, and gently. It suits a lone
picture, whose details mislead, and words, which live in that output's space.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.papers.heads.cosine.scoring import Solution
from cilkit.papers.heads.matrices import inverse_of_upper
from cilkit.papers.heads.statistics import ClassStatistics

# A ridge is this multiple of the scatter's mean diagonal, after the floor is added to that.
_FINE_RIDGE = 0.15
_COARSE_RIDGE = 2.0
_RIDGE_FLOOR = 0.01  # as a share of a feature vector's mean squared length
_DETAIL_DOUBT = 0.3  # likewise; it fades as classes get several photos

# These put a picture's and a word's coarse cosine on the scale of the fine cosines.
_RIVAL_SHARE = 0.5
_PICTURE_LEVEL = 0.45
_LONE_PICTURE_DISCOUNT = 0.19
_LARGEST_PICTURE_GAIN = 2
_WORDS_GAIN = 4.0
_WORDS_LEVEL = 0.32

_CLASSES_AT_ONCE = 1024


def solve(statistics: ClassStatistics, words: Tensor, dtype: torch.dtype) -> Solution:
    """`words` has a unit row in the coarse view for each described class, and zeros for others.

    A live model solves after every photo. The ridges keep that sound in float32, at half the time.
    """
    counts = statistics.counts.to(dtype)
    has_photos = counts > 0
    scarcity = 1 / counts.clamp(min=1)
    trust = 1 - scarcity  # 0 for a lone picture, and near 1 for many photos

    # Lone pictures place the centre only when there is nothing better. Half a class at the origin
    # leaves a lone class a direction from it.
    weights = (trust + 0.01) * has_photos
    means = statistics.means.to(dtype)
    centre = weights @ means / (weights.sum() + weights.max() / 2).clamp(min=1e-9)
    offsets = means - centre

    width = words.shape[1]
    scale = _mean_squared_length(statistics)
    floor = _RIDGE_FLOOR * scale
    # Until photos show how the inner blocks' features vary, those mostly tell backgrounds apart.
    doubt = torch.zeros_like(centre)
    doubt[width:] = _DETAIL_DOUBT * scale / (1 + statistics.freedom)
    scatter = statistics.scatter.to(dtype, copy=True)
    scatter.diagonal().add_(doubt)
    fine_whitening = _whitening(scatter, _FINE_RIDGE, floor)
    directions = normalize(offsets @ fine_whitening)
    coarse_whitening = _whitening(scatter[:width, :width], _COARSE_RIDGE, floor)
    coarse_offsets = offsets[:, :width] @ coarse_whitening
    pictures = normalize(coarse_offsets)
    is_described = words.any(1)
    coarse_words = torch.zeros_like(pictures)
    coarse_words[is_described] = normalize(words[is_described].to(dtype) @ coarse_whitening)

    # A class with fewer photos than the usual photo's class is scored partly as a picture, and
    # words count as one photo.
    usual_scarcity = counts.sum() / counts.square().sum().clamp(min=1)
    word_shares = is_described / (1 + counts)
    picture_shares = (1 - word_shares) * (scarcity - usual_scarcity).clamp(min=0)

    # A catalogue picture lies far from all photos, which shrinks its cosines by as much.
    lengths = coarse_offsets.norm(dim=1)
    usual_length = (weights @ lengths / weights.sum().clamp(min=1e-9)).clamp(min=1e-9)
    picture_gains = (lengths / usual_length).clamp(1, _LARGEST_PICTURE_GAIN)

    rivals = pictures * trust[:, None]
    picture_levels = _PICTURE_LEVEL - _LONE_PICTURE_DISCOUNT * scarcity
    picture_levels -= (
        picture_gains * _RIVAL_SHARE * _closest_rival(pictures, rivals, picture_shares)
    )
    word_levels = _WORDS_LEVEL - _WORDS_GAIN * _RIVAL_SHARE * _closest_rival(
        coarse_words, rivals, word_shares
    )
    picture_weight = (picture_shares * picture_gains)[:, None] * pictures
    word_weight = (word_shares * _WORDS_GAIN)[:, None] * coarse_words
    return Solution(
        centre=centre,
        fine_whitening=fine_whitening,
        directions=directions,
        span=torch.linalg.qr(directions[has_photos].T).Q,
        fine_shares=1 - picture_shares - word_shares,
        coarse_whitening=coarse_whitening,
        coarse_weight=picture_weight + word_weight,
        coarse_bias=picture_shares * picture_levels + word_shares * word_levels,
    )


def _mean_squared_length(statistics: ClassStatistics) -> float:
    """1 for the features of `best` and `fast`. With it, a backbone's scale does not matter."""
    squared_lengths = statistics.means.norm(dim=1).square()
    total = statistics.scatter.trace() + statistics.counts.double() @ squared_lengths
    return float(total / statistics.counts.sum().clamp(min=1)) or 1


def _whitening(scatter: Tensor, ridge: float, floor: float) -> Tensor:
    ridged = scatter.clone()
    ridged.diagonal().add_(ridge * (scatter.diagonal().mean() + floor))
    return inverse_of_upper(torch.linalg.cholesky(ridged).T)


def _closest_rival(directions: Tensor, rivals: Tensor, shares: Tensor) -> Tensor:
    """For each class with a share, the highest cosine that another class's photos give it.

    Words for an apple suit every apple, so a class must beat that level before it wins.
    """
    closest = torch.zeros_like(shares)
    for classes in shares.nonzero()[:, 0].split(_CLASSES_AT_ONCE):
        cosines = directions[classes] @ rivals.T
        cosines[torch.arange(len(classes)), classes] = 0
        closest[classes] = cosines.amax(1)
    return closest
