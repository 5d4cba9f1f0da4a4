"""Groups of unknown photos, on features whose true classes are known."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
from sklearn.metrics import homogeneity_score

from cilkit.model import look_alikes
from cilkit.model.statistics import Parts, Statistics

WIDTH = 48


def photos(classes, each):
    """Classes that differ far less than their photos do in four features, as in light."""
    chance = np.random.default_rng(classes)
    labels = np.tile(np.arange(classes), each)
    noise = 0.2 * chance.standard_normal((len(labels), WIDTH), np.float32)
    noise[:, :4] *= 40
    return chance.standard_normal((classes, WIDTH), np.float32)[labels] + noise, labels


@pytest.fixture
def learnt():
    return Statistics.empty(WIDTH, 10).plus(Parts.of_samples(*photos(10, 30)))


def test_what_the_model_has_learnt_keeps_light_from_deciding(learnt):
    features, labels = photos(5, 20)
    assert homogeneity_score(labels, look_alikes.group(learnt, features)) == pytest.approx(1)
    assert homogeneity_score(labels, look_alikes.group(None, features)) < 0.8


def test_photos_beyond_the_sample_join_their_like(learnt):
    features, labels = photos(5, 60)
    with mock.patch.object(look_alikes, "_MOST_CLUSTERED", 60):
        groups = look_alikes.group(learnt, features)
    assert homogeneity_score(labels, groups) > 0.97


def test_groups_are_few_and_the_largest_is_first(learnt):
    sizes = Counter(look_alikes.group(learnt, photos(100, 5)[0]))
    assert sorted(sizes) == list(range(30))
    assert [sizes[group] for group in range(30)] == sorted(sizes.values(), reverse=True)
    assert len(set(look_alikes.group(learnt, photos(100, 5)[0], distance=1))) >= 100


@pytest.mark.parametrize("count", [0, 1, 5])
def test_copies_of_one_photo_are_one_group(learnt, count):
    assert look_alikes.group(learnt, np.ones((count, WIDTH), np.float32)) == [0] * count
