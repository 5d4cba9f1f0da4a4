"""The imported head, on Gaussian classes whose old layer scikit-learn has trained."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from cilkit.model.health import check_up
from cilkit.networks.imported.head import Imported
from cilkit.networks.imported.stand_ins import stand_ins
from cilkit.storage.steps import Step

OLD, NEW, WIDTH = 12, 6, 96


def world(related):
    """Old classes differ in 12 directions. New ones differ in the same, or in 12 others."""
    centres = torch.zeros(OLD + NEW, WIDTH)
    centres[:OLD, :12] = torch.randn(OLD, 12)
    centres[OLD:, slice(0, 12) if related else slice(12, 24)] = torch.randn(NEW, 12)

    def draw(count, classes=range(OLD + NEW)):
        labels = torch.tensor(classes).repeat(count)
        features = 1 + 1.3 * centres[labels] + 0.7 * torch.randn(len(labels), WIDTH)
        return features.numpy(), labels.numpy()

    old, new = draw(30, range(OLD)), draw(10, range(OLD, OLD + NEW))
    layer = LogisticRegression(max_iter=300).fit(*old)
    rows = [part.astype(np.float32) for part in (layer.coef_, layer.intercept_)]
    return SimpleNamespace(old=old, new=new, draw=draw, rows=rows, test=draw(60))


def add(head, features, labels):
    """As a step does: the new classes get their places, and then their photos."""
    head.keep(np.append(np.arange(OLD), np.full(labels.max() + 1 - OLD, -1)))
    head.add(features, labels)


def logits(head, features):
    return head.answer(features).logits


def taught(case, measured=False):
    head = Imported.of_layer(*case.rows)
    if measured:
        head.measure(*case.old)
    add(head, *case.new)
    return head


def accuracy(head, case):
    features, labels = case.test
    return (logits(head, features).argmax(1) == labels).mean()


@pytest.mark.parametrize("related", [True, False])
def test_it_comes_near_retraining_and_leaves_the_old_logits_alone(related):
    case = world(related)
    everything = [np.concatenate(parts) for parts in zip(case.old, case.new, strict=True)]
    retrained = LogisticRegression(max_iter=300).fit(*everything).score(*case.test)
    features, labels = case.test
    for measured, allowed in ((False, 0.08), (True, 0.02)):
        head = taught(case, measured)
        assert accuracy(head, case) > retrained - allowed
        old_logits = features @ case.rows[0].T + case.rows[1]
        np.testing.assert_allclose(logits(head, features)[:, :OLD], old_logits, atol=1e-5)
        was_right = old_logits.argmax(1) == labels
        assert (logits(head, features).argmax(1) == labels)[was_right].mean() > 0.95


@pytest.mark.parametrize("related", [True, False])
def test_only_related_classes_put_unseen_ones_at_risk(related, caplog):
    case = world(related)
    head = taught(case)
    names = [str(label) for label in range(OLD + NEW)]
    steps = [Step(names[:OLD], "import"), Step(names[OLD:], "imported")]
    head.warn_of_step(steps, names)
    assert ("--unlabelled" in caplog.text and "import --data" in caplog.text) == related
    assert bool(check_up(head, None, names, (), names[:OLD]).endangered_classes) == related

    head.take_unlabelled(case.draw(10)[0], "ab")
    assert not head.is_at_risk
    assert not taught(case, measured=True).is_at_risk


def test_unlabelled_photos_place_the_old_classes():
    case = world(related=True)
    head = taught(case)
    features, labels = case.draw(10)
    head.take_unlabelled(features, "ab")
    seen = head.sightings.pooled_with(head.statistics)
    true_means = np.stack([features[labels == label].mean(0) for label in range(OLD)])
    assert cdist(seen.means[:OLD], true_means).argmin(1).tolist() == [*range(OLD)]
    assert not head.evidence().is_taught[:OLD].any()


def stand_ins_of(head):
    return stand_ins(head.evidence())


@pytest.mark.parametrize("related", [True, False])
def test_photos_of_a_few_old_classes_move_the_others_only_within_one_subject(related):
    case = world(related)
    head = taught(case)
    before = stand_ins_of(head).means
    head.measure(*case.draw(1, range(3)))
    moved = (stand_ins_of(head).means - before).norm(dim=1) > 0.1
    assert moved[:3].all()
    assert moved[3:OLD].any() == related


def test_a_lone_photo_is_not_drawn_among_the_old_classes_and_is_warned_of(caplog):
    case = world(related=False)
    features, labels = case.draw(1, range(OLD, OLD + NEW))
    head = Imported.of_layer(*case.rows)
    add(head, features, labels)
    found = stand_ins_of(head)
    features = torch.tensor(features)
    drawn = (found.means[OLD:] - features).norm(dim=1) / (found.centre - features).norm(dim=1)
    assert drawn.max() < 0.2

    names = [str(label) for label in range(OLD + NEW)]
    steps = [Step(names[:OLD], "import"), Step(names[OLD:], "imported")]
    head.warn_of_step(steps, names)
    assert "With fewer than 3 photos, '12', '13'" in caplog.text


def test_the_scale_of_the_features_does_not_matter():
    case = world(related=True)
    weight, bias = case.rows
    head = Imported.of_layer(weight / 1000, bias)
    add(head, 1000 * case.new[0], case.new[1])
    features, _ = case.test
    expected = logits(taught(case), features)
    np.testing.assert_allclose(logits(head, 1000 * features), expected, atol=0.01, rtol=0)


@pytest.mark.parametrize("copies", [1, 3])
def test_one_photo_of_one_class_is_learnt(copies):
    case = world(related=False)
    features, labels = case.new
    head = Imported.of_layer(*case.rows)
    add(head, features[:1].repeat(copies, 0), labels[:1].repeat(copies))
    assert logits(head, features[:1]).argmax() == OLD
    old_features, old_labels = case.old
    assert (logits(head, old_features).argmax(1) == old_labels).mean() > 0.97
