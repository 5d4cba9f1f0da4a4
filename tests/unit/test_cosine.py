"""The head of `learn`, its folds and its health checks, on vectors whose truth is known."""

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity
from support import blobs
from torch.nn.functional import normalize

from cilkit.model.metrics import calibration_error
from cilkit.networks import backbones
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner, Step
from cilkit.papers.training import health
from cilkit.papers.training.cluster_folds import assign_folds, calibrate_by_clusters, score_held_out
from cilkit.papers.training.images import ImageSet


def taught(features, labels):
    head = Cosine(features.shape[1])
    head.update(features, labels)
    return head


def around(centres, labels, spread=0.5):
    return normalize(centres[labels] + spread * torch.randn(len(labels), centres.shape[1]))


def in_bursts(centres, scenes, shots, spread=1.0):
    """For each class, several scenes with near-identical shots of each. Also each shot's scene."""
    scene_labels = torch.arange(len(centres)).repeat_interleave(scenes)
    views = centres[scene_labels] + spread * torch.randn(len(scene_labels), centres.shape[1])
    scene_of = torch.arange(len(views)).repeat_interleave(shots)
    return around(views, scene_of, 0.1), scene_labels[scene_of], scene_of


def test_classes_of_equal_size_score_the_cosine_under_a_ridged_scatter():
    labels = torch.arange(4).repeat(30)
    features = around(torch.randn(4, 8), labels).double()
    x = features.numpy()
    means = np.stack([x[labels == label].mean(0) for label in range(4)])
    scatter = sum(30 * np.cov(x[labels == label].T, bias=True) for label in range(4))
    ridged = scatter + 0.15 * (scatter.trace() / 8 + 0.01) * np.eye(8)
    values, vectors = np.linalg.eigh(ridged)
    whitening = vectors / np.sqrt(values)
    centre = means.sum(0) / 4.5
    expected = cosine_similarity((x - centre) @ whitening, (means - centre) @ whitening)
    np.testing.assert_allclose(taught(features, labels).similarities(features), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_neither_order_nor_scale_changes_a_score(seed):
    features, labels = blobs(seed, classes=6, count=30)
    whole = taught(features, labels)
    pieces = Cosine(6)
    for rows in torch.randperm(30).split(7):
        pieces.update(100 * features[rows], labels[rows])
    torch.testing.assert_close(pieces(100 * features), whole(features))


@pytest.mark.parametrize("seed", range(3))
def test_statistics_without_some_samples_are_those_of_the_others(seed):
    features, labels = blobs(seed)
    gone = (torch.rand(len(labels)) < 0.3) | (labels == 1)
    whole = ClassStatistics(6)
    whole.add(features, labels)
    others = ClassStatistics(6)
    others.add(features[~gone], labels[~gone])
    left = whole.without(features[gone], labels[gone])
    torch.testing.assert_close(left.state_dict(), others.state_dict())


def test_words_name_a_class_until_its_photos_outgrow_them():
    centres = torch.randn(3, 64)
    labels = torch.arange(3).repeat(20)
    photos = around(centres, labels)
    head = Cosine(64)
    head.describe(centres, torch.arange(3))
    assert torch.equal(head(photos).argmax(1), labels)

    head.describe(centres[[1, 0]], torch.arange(2))  # the words of two classes are swapped
    assert torch.equal(head(photos).argmax(1), torch.tensor([1, 0, 2])[labels])
    head.update(around(centres, labels), labels)
    assert torch.equal(head(photos).argmax(1), labels)


def test_a_burst_or_a_clip_stays_in_one_fold():
    features, labels, scene_of = in_bursts(torch.randn(3, 32), scenes=4, shots=6)
    folds = assign_folds(features, ImageSet.of(features, labels))
    assert all(len(folds[scene_of == scene].unique()) == 1 for scene in range(12))
    assert all(len(folds[labels == label].unique()) == 4 for label in range(3))

    clips = labels * 6 + torch.arange(len(labels)) % 6  # each has a shot of every scene
    images = ImageSet(lambda rows: features[rows], torch.arange(72), labels, clips=clips)
    folds = assign_folds(features, images)
    assert all(len(folds[clips == clip].unique()) == 1 for clip in range(18))


@pytest.mark.parametrize("deliveries", [1, 3])
def test_confidence_and_the_line_hold_on_new_scenes_although_photos_come_in_bursts(deliveries):
    centres = 0.5 * torch.randn(60, 64)
    features, labels, _ = in_bursts(centres, scenes=4, shots=5)
    learner = Learner(backbones.for_vectors(64), Cosine(64))
    for classes in torch.arange(60).chunk(deliveries):
        own = torch.isin(labels, classes)
        learner.steps.append(Step([str(label) for label in classes.tolist()], "cosine"))
        learner.head.update(features[own], labels[own])
        calibrate_by_clusters(learner, features[own], ImageSet.of(features[own], labels[own]))

    later, truth, _ = in_bursts(centres, scenes=30, shots=1)
    answer = learner.answer(later)
    confidences, predicted = answer.logits.softmax(1).max(1)
    hits = predicted == truth
    assert 0.4 < hits.float().mean() < 0.8  # where a random fold of these bursts scores 100%
    assert calibration_error(confidences, hits) < 0.1
    assert 0.005 < (answer.familiarity < learner.confidence.threshold).float().mean() < 0.12


def test_flipped_labels_are_found_with_their_true_class():
    truth = torch.arange(8).repeat(25)
    features = around(torch.randn(8, 64), truth, 1.0)
    labels = truth.clone()
    flipped = [3, 50, 77, 120, 199]
    labels[flipped] = (truth[flipped] + 1) % 8
    held_out = score_held_out(taught(features, labels), features, ImageSet.of(features, labels))
    found = health.suspect_labels(held_out, range(200), list("abcdefgh"))
    assert {(entry.path, entry.suggested) for entry in found} == {
        (row, "abcdefgh"[truth[row]]) for row in flipped
    }


def test_a_burst_that_is_most_of_its_class_is_not_suspect():
    centres = torch.randn(4, 64)
    truth = torch.arange(3).repeat(20)
    labels = truth.clone()
    truth[[0, 3, 6]] = 3  # held out without the burst, class 0 is these three odd photos alone
    features = around(centres, truth, 0.5)
    burst = truth == 0
    features[burst] = (centres[0] + centres[1]) / 2 + 0.01 * torch.randn(17, 64)
    held_out = score_held_out(taught(features, labels), features, ImageSet.of(features, labels))
    assert (held_out.top_scores[burst, 0] - held_out.own_scores[burst]).min() > 0.2
    found = health.suspect_labels(held_out, range(60), list("abc"))
    assert not any(burst[entry.path] for entry in found)


def test_a_wrong_photo_is_found_although_it_falls_in_a_large_cluster():
    truth = torch.arange(3).repeat(20)
    features = around(torch.randn(3, 64), truth)
    labels = truth.clone()
    labels[0] = 1
    clips = labels * 2 + (torch.arange(60) < 30)  # each class is two clips, so two clusters
    images = ImageSet(lambda rows: features[rows], torch.arange(60), labels, clips=clips)
    held_out = score_held_out(taught(features, labels), features, images)
    assert held_out.cluster_shares[0] > 0.5
    found = health.suspect_labels(held_out, range(60), list("abc"))
    assert [(entry.path, entry.suggested) for entry in found] == [(0, "a")]


def test_thin_twin_and_endangered_classes_are_named_and_no_others():
    centres = torch.randn(6, 64)
    centres[5] = centres[1]  # a new class that is an old one again
    labels = torch.arange(6).repeat_interleave(torch.tensor([40, 40, 40, 40, 2, 40]))
    head = taught(around(centres, labels), labels)
    names = ["a", "b", "c", "new", "thin", "twin"]
    assert health.weak_classes(head, torch.arange(3, 6), names) == [
        health.WeakClass("twin", 40, too_few=False, looks_like="b"),
        health.WeakClass("thin", 2, too_few=True, looks_like=None),
    ]
    endangered = health.endangered_classes(head, 3, names)
    assert [(entry.label, entry.by) for entry in endangered] == [("b", "twin")]
