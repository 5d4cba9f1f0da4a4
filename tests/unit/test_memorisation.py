"""The comparison of generated samples with real images, which `cilkit audit` rests on."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from cilkit.papers.privacy.memorisation import compare
from cilkit.papers.training.images import ImageSet


def noise(count):
    return torch.randint(256, (count, 3, 8, 8), dtype=torch.uint8)


def as_points(images):
    """Scaled so that a distance is the root mean square difference, on a scale of 0 to 1."""
    pixels = images.flatten(1).numpy() / 255
    return pixels / pixels.shape[1] ** 0.5


def compared(samples, training, held_out):
    sets = (ImageSet.of(images, torch.zeros(len(images))) for images in (training, held_out))
    return compare(samples, *sets)


def test_distances_and_auroc_are_those_of_scipy_and_scikit_learn():
    samples = noise(30)
    training = noise(600)
    held_out = noise(40)
    result = compared(samples, training, held_out)

    samples, training, held_out = map(as_points, (samples, training, held_out))
    distances = cdist(samples, training)
    np.testing.assert_allclose(result.samples.to_training, distances.min(1), rtol=1e-4)
    assert result.samples.training_neighbour.tolist() == distances.argmin(1).tolist()
    others = np.sort(cdist(held_out, held_out))[:, 1]
    np.testing.assert_allclose(np.sort(result.controls.to_held_out), np.sort(others), rtol=1e-4)
    nearness = -cdist(np.vstack([training, held_out]), samples).min(1)
    assert result.auroc == pytest.approx(roc_auc_score(np.arange(640) < 600, nearness), abs=1e-3)
    assert not result.copies and not result.reveals_members


def test_a_few_copies_among_many_honest_samples_are_found():
    training = noise(500)
    near_copies = training[:4] | 7  # with other values in the three lowest bits
    result = compared(torch.cat([near_copies, noise(196)]), training, noise(50))
    assert result.copies
    assert result.samples.is_copy.nonzero().flatten().tolist() == [0, 1, 2, 3]


def test_real_images_are_seldom_taken_for_copies_of_a_few_others():
    digits = torch.tensor(load_digits().images * 15).byte()[:, None]
    false_alarms = 0
    for _ in range(20):
        shuffled = digits[torch.randperm(len(digits))]
        result = compared(shuffled[:500], shuffled[500:580], shuffled[580:600])
        if result.copies or result.reveals_members:
            false_alarms += 1
    assert false_alarms <= 1


def test_blurred_samples_are_near_everything_and_are_no_copies():
    result = compared(noise(100) // 8 + 112, noise(500), noise(50))
    assert result.samples.to_training.max() < result.controls.to_training.min()
    assert not result.copies and not result.reveals_members
