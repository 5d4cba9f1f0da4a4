import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from cilkit.errors import InputError
from cilkit.model.bounds import Checks, Limits, promise_for, upper_bound


def apart(*columns):
    """Each photo is a burst and a group of its own."""
    each = np.arange(len(columns[0]))
    return Checks(*columns, bursts=each, groups=each)


def checks(count, seed=0, copies=1):
    """Answers of two classes. Confidence is uniform from 0.5 to 1, and is the chance of a hit."""
    random = np.random.default_rng(seed)
    confidences = random.uniform(0.5, 1, count)
    predicted = random.integers(2, size=count)
    labels = np.where(random.random(count) < confidences, predicted, 1 - predicted)
    every = apart(labels, predicted, confidences, np.ones(count))
    return every[np.arange(count).repeat(copies)]


def flawless(count):
    labels = np.arange(count) % 2
    return apart(labels, labels, np.linspace(0.6, 1, count), np.ones(count))


def promised(given, max_error=None, max_pass=(), threshold=None):
    return promise_for(given, Limits(max_error, dict(max_pass)), ["good", "bad"], threshold)


def test_the_bound_is_the_exact_binomial_one():
    wrong, count = np.array([0, 3, 40]), np.array([45, 100, 50])
    assert binom.cdf(wrong, count, upper_bound(wrong, count, 0.1)) == pytest.approx(0.1)


@pytest.mark.parametrize("copies", [1, 6])
def test_the_true_error_is_over_the_limit_in_under_a_tenth_of_the_draws(copies):
    lines = np.ones(300)
    for seed in range(len(lines)):
        try:
            lines[seed] = max(promised(checks(600, seed, copies), 0.15).lines[0], 0.5)
        except InputError:
            continue
    true_errors = (1 - lines) / 2
    assert 0.01 < (true_errors > 0.15).mean() <= 0.1
    assert np.median(true_errors) > 0.1  # so it does not keep its promise by answering little


def test_the_true_share_that_passes_is_over_the_limit_in_about_a_tenth_of_the_draws():
    lines = np.array([promised(checks(400, s), max_pass={0: 0.1}).lines for s in range(300)])
    true_shares = np.square(1 - lines[:, 0])  # the integral of 2 (1 - c) from the line to 1
    assert 0.02 < (true_shares > 0.1).mean() <= 0.1
    assert not lines[:, 1].any()


def test_copies_of_a_photo_add_nothing():
    once, often = (promised(checks(500, copies=copies), 0.2) for copies in (1, 7))
    assert (often.lines, often.bursts, often.images) == (once.lines, 500, 3500)
    assert often.terms[0].bound == pytest.approx(once.terms[0].bound)


def test_a_group_that_is_right_or_wrong_together_counts_as_one():
    once = promised(checks(500), 0.2)
    unnoticed = replace(checks(500, copies=4), bursts=np.arange(2000))
    assert promised(unnoticed, 0.2).terms[0].bound == pytest.approx(once.terms[0].bound)
    by_chance = replace(checks(2000), groups=np.arange(2000) // 4)
    assert by_chance.weights(by_chance.predicted != by_chance.labels).sum() > 1800


def test_it_says_how_many_more_photos_it_needs():
    with pytest.raises(InputError, match=r"about 1[56] more .* --max-error 0.08"):
        promised(flawless(30), 0.05)  # 0.95 ** 45 is the first power below 0.1
    assert promised(flawless(45), 0.05).sure_share == 1
    with pytest.raises(InputError, match=r"takes 45 photos of other classes.* 30 more"):
        promised(flawless(30), max_pass={0: 0.05})


def test_the_photos_that_it_asks_for_are_enough_if_they_do_as_well():
    def with_mistakes(times):
        one = flawless(50)[np.tile(np.arange(50), times)]
        is_wrong = np.tile(np.arange(50) == 49, times)  # the surest of all
        labels = np.where(is_wrong, 1 - one.labels, one.labels)
        return apart(labels, one.predicted, one.confidences, one.familiarity)

    with pytest.raises(InputError) as refusal:
        promised(with_mistakes(1), 0.05)
    more = int(re.search(r"about (\d+) more", str(refusal.value))[1])
    assert promised(with_mistakes(2 + more // 50), 0.05).terms[0].bound <= 0.05


def test_a_model_that_is_too_often_wrong_is_not_sent_for_more_checks():
    right = flawless(400)
    labels = np.where(np.arange(400) % 3, right.labels, 1 - right.labels)
    given = apart(labels, right.predicted, right.confidences, right.familiarity)
    with pytest.raises(InputError, match="more check photos would not help"):
        promised(given, 0.05)


def test_an_unfamiliar_photo_is_never_sure():
    promise = promised(flawless(50), 0.1, threshold=0.5)
    is_sure = promise.is_sure(np.zeros(2, int), np.ones(2), np.array([0.4, 0.6]))
    assert is_sure.tolist() == [False, True]
