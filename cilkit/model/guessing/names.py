"""The classes' names as a second opinion, where the pool shows that they mean something."""

from collections.abc import Mapping, Sequence

import numpy as np

from cilkit.model.statistics import unit

_LOGIT_SCALE = 100  # about that with which such backbones are trained
_TOP_SHARE = 0.1  # a name fits its class if no more of the classes suit it better
_BY_CHANCE = 0.02


def second_opinion(
    features: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
    words: Mapping[str, np.ndarray],
) -> tuple[np.ndarray, list[str]]:
    """Logits for each photo and class, and the names that they rest on, which may be none.

    `probabilities` are the old model's. `words` has a vector for each name that could be read.
    """
    logits = np.zeros_like(probabilities)
    labels = np.array([label for label, name in enumerate(classes) if name in words], np.int64)
    if len(labels) < 2:
        return logits, []
    vectors = np.stack([words[classes[label]] for label in labels])
    scores = unit(features[:, : vectors.shape[1]]) @ vectors.T
    scores -= scores.mean(0)  # some words suit every photo
    fits, is_chance = _fitting(scores, probabilities, labels)
    is_code = np.array([any(map(str.isdigit, classes[label])) for label in labels])
    is_used = fits | ~is_code
    if is_chance or is_used.sum() < 2:
        return logits, []
    used, scores = labels[is_used], _LOGIT_SCALE * scores[:, is_used]
    # A class without a name scores as the photo's likely classes do, so it neither wins nor loses.
    logits[:] = np.average(scores, 1, probabilities[:, used] + 1e-9)[:, None]
    logits[:, used] = scores
    return logits, [classes[label] for label in used]


def _fitting(
    scores: np.ndarray, probabilities: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Which names suit their own class's photos best, and whether chance would make as many do."""
    from scipy.special import bdtrc

    classes = probabilities.shape[1]
    by_class = probabilities.T @ scores / (probabilities.sum(0)[:, None] + 1)
    better = (by_class > by_class[labels, np.arange(len(labels))]).sum(0)
    places = max(1, int(_TOP_SHARE * classes))
    fits = better < places
    return fits, bool(bdtrc(fits.sum() - 1, len(labels), places / classes) > _BY_CHANCE)
