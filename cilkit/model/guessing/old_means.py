"""The old model's class means, compared anew once the pool has shown how a class varies.

A model of few photos cannot know which differences are only those of light and background.
"""

import numpy as np

from cilkit.model.guessing.spreading import class_whitening, main_axes, sharpened
from cilkit.model.statistics import unit

_AXES = 256
_RIDGE = 0.1


def cosines_to_means(
    old_features: np.ndarray, means: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """By photo and class. Guesses need only group the photos rightly, under whatever names."""
    centred = old_features - old_features.mean(0)
    axes = main_axes(centred, _AXES)
    points = centred @ axes
    whitening = class_whitening(points, sharpened(probabilities), _RIDGE)
    stored = (means - means.mean(0)).astype(np.float32) @ axes
    return unit(points @ whitening) @ unit(stored @ whitening).T
