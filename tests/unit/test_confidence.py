"""The temperature, and the choice of probes."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch

from cilkit.model.metrics import calibration_error
from cilkit.networks.backbones import for_vectors
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import (
    Confidence,
    Scored,
    assign_folds,
    probes_among,
    set_aside,
)
from cilkit.papers.heads.ncm import NearestMean
from cilkit.papers.learner import Learner, Step
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.streaming import stream


def test_calibration_error_on_a_case_worked_by_hand():
    confidences, hits = np.array([1.0, 0.96, 0.5, 0.52]), np.array([1, 0, 1, 1])
    assert calibration_error(confidences, hits) == pytest.approx((0.96 + 0.98) / 4)


@pytest.mark.parametrize("temperature", [0.05, 1, 300])
def test_the_temperature_that_made_the_labels_is_found(temperature):
    logits = 3 * torch.randn(4000, 8)
    labels = logits.softmax(1).multinomial(1)[:, 0]
    probes = Scored(temperature * logits, logits.argmax(1) == labels, logits[:, 0])
    found = Confidence.estimate([probes]).temperature
    assert found == pytest.approx(temperature, rel=0.1)


def test_a_few_right_answers_claim_no_certainty():
    scores = torch.tensor([[500.0, 0]] * 8)
    fitted = Confidence.estimate([Scored(scores, torch.ones(8, dtype=torch.bool), scores[:, 0])])
    assert float((scores / fitted.temperature).softmax(1)[0, 0]) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_probes_never_take_a_whole_class(seed):
    torch.manual_seed(seed)
    labels = torch.arange(40).repeat_interleave(torch.randint(1, 6, (40,)))
    images = ImageSet.of(labels, labels)
    training, probes = set_aside(images, 0.5)
    assert sorted([*training.rows.tolist(), *probes.rows.tolist()]) == images.rows.tolist()
    assert len(training.labels.unique()) == 40
    folds = assign_folds(images, 0.25)
    assert all(len(labels[folds != fold].unique()) == 40 for fold in range(4))


def filmed(clips_by_class, frames):
    """Classes with so many clips each, in a shuffled order."""
    clip_labels = torch.arange(len(clips_by_class)).repeat_interleave(torch.tensor(clips_by_class))
    clips = torch.randperm(len(clip_labels) * frames) // frames
    return replace(ImageSet.of(clips, clip_labels[clips]), clips=clips)


@pytest.mark.parametrize("seed", range(10))
def test_a_clip_stays_on_one_side_and_a_class_keeps_one(seed):
    torch.manual_seed(seed)
    images = filmed([1, 2, 3, 9], frames=30)
    training, probes = set_aside(images, 0.1)
    assert len(training) + len(probes) == len(images)
    assert set(training.clips.tolist()).isdisjoint(probes.clips.tolist())
    assert len(training.labels.unique()) == 4
    folds = assign_folds(images, 0.25)
    assert all(len(folds[images.clips == clip].unique()) == 1 for clip in range(15))
    assert torch.equal(folds < 0, images.labels == 0)
    assert all(len(images.labels[folds != fold].unique()) == 4 for fold in range(4))


@pytest.mark.parametrize("seed", range(5))
def test_a_few_long_clips_still_give_probes_and_not_too_many(seed):
    torch.manual_seed(seed)
    images = filmed([2, 2], frames=5000)
    _, probes = set_aside(images, 0.1)
    assert len(probes.clips.unique()) >= 1
    folds = assign_folds(images, 0.25)
    chosen = probes_among(images, folds)
    assert len(images.clips[chosen].unique()) == 4
    assert folds[chosen].bincount().max() <= 2000


def test_classes_of_one_clip_give_no_probes():
    images = filmed([1, 1, 1], frames=50)
    training, probes = set_aside(images, 0.1)
    assert len(training) == 150 and probes is None
    assert (assign_folds(images, 0.25) == -1).all()


@pytest.mark.parametrize("knows_clips", [True, False])
def test_only_a_clips_own_frames_could_give_arbitrary_labels_away(knows_clips):
    clips = torch.arange(48).repeat(8)
    frames = torch.randn(48, 256)[clips] + 0.01 * torch.randn(len(clips), 256)
    images = replace(ImageSet.of(frames, clips % 4), clips=clips if knows_clips else None)
    learner = Learner(for_vectors(256), NearestMean(256), [Step(list("abcd"), "ncm")])
    in_base = torch.zeros(len(images), dtype=torch.bool)
    with mock.patch("cilkit.model.calibration.log.warning") as warn_of_chance:
        list(stream(learner, images, in_base, Runtime.choose("cpu"), probe_share=0.25))
    assert warn_of_chance.called == knows_clips
    strangers = learner.calibrated(learner.scores(torch.randn(100, 256)))
    assert (strangers.softmax(1).amax(1).mean() < 0.5) == knows_clips
