"""`--reject` turns away the same images however the classes arrived."""

from pathlib import Path

import numpy as np
import pytest
from support import cilkit, manifest

from cilkit import api

CLASSES = 8
WIDTH = 48


def vectors(uneven):
    """Training and unseen vectors of 40 classes. If uneven, some show their class only faintly."""
    random = np.random.default_rng(0)
    means = random.normal(0, 0.8, (40, 1, WIDTH))
    strength = np.exp(random.normal(0.3, 0.4, (40, 120, 1))) if uneven else 1
    drawn = strength * means + random.normal(size=(40, 120, WIDTH))
    return drawn[:, :20], drawn[:, 20:]


def saved(drawn, classes):
    labels = np.repeat(classes, drawn.shape[1])
    np.savez("vectors.npz", x=drawn[classes].reshape(-1, WIDTH), y=labels)
    return "vectors.npz"


def learn(out, drawn, classes, **options):
    parent = out if Path(out).exists() else None
    api.slda_stream(saved(drawn, classes), model=parent, out=out, force=True, **options)


def rejected(model, unseen):
    """The shares of known images and of strangers."""
    answers = api.load(model).predict(saved(unseen, range(24)), reject=True)
    flags = np.array([answer.rejected for answer in answers]).reshape(24, -1)
    return flags[:CLASSES].mean(), flags[CLASSES:].mean()


@pytest.mark.parametrize(
    ("head", "photos", "uneven"),
    [("slda", 20, False), ("slda", 5, False), ("slda", 20, True), ("ncm", 20, False)],
)
def test_any_steps_reject_what_one_call_does(head, photos, uneven):
    training, unseen = vectors(uneven)
    training = training[:, :photos]
    learn("once", training, range(CLASSES), head=head)
    for label in range(CLASSES):
        learn("one-by-one", training, [label], head=head)
    learn("more-photos", training[:, ::2], range(CLASSES), head=head)
    learn("more-photos", training[:, 1::2], range(CLASSES))
    learn("north", training, range(5, CLASSES), head=head)
    learn("south", training, range(5), head=head)
    api.merge(["north", "south"], out="merged")

    known, strangers = rejected("once", unseen)
    assert 0.02 < known < 0.09 and strangers > 0.6
    for model in ("one-by-one", "more-photos", "merged"):
        assert rejected(model, unseen) == pytest.approx((known, strangers), abs=0.05), model


def test_the_line_follows_a_removal_and_forgets_the_removed():
    training, unseen = vectors(uneven=False)
    learn("once", training, range(2, CLASSES + 2))
    learn("larger", training, range(CLASSES + 2))
    cilkit("classes --model larger --remove 0 --remove 1 --out m")
    unseen = np.roll(unseen, -2, axis=0)
    assert rejected("m", unseen) == pytest.approx(rejected("once", unseen), abs=0.05)
    before, after = (manifest(model)["confidence"]["records"] for model in ("larger", "m"))
    assert after["spread"] == before["spread"][2:]


def test_a_step_without_probes_still_moves_the_line():
    training, unseen = vectors(uneven=False)
    learn("once", training, range(CLASSES))
    learn("m", training, [0])
    learn("m", training, range(1, CLASSES), settings={"calibration": 0})
    assert rejected("m", unseen) == pytest.approx(rejected("once", unseen), abs=0.05)
