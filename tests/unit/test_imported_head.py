"""The imported head, on Gaussian classes whose old layer scikit-learn has trained."""

from types import SimpleNamespace

import pytest
import torch
from sklearn.linear_model import LogisticRegression

from cilkit.networks.imported.head import Imported
from cilkit.networks.imported.stand_ins import Evidence, stand_ins
from cilkit.papers.learner import Learner, Step
from cilkit.papers.stages.imported import warn_of_risk
from cilkit.papers.training.health import endangered_classes

OLD, NEW, WIDTH = 12, 6, 96


def world(related):
    """Old classes differ in 12 directions. New ones differ in the same, or in 12 others."""
    centres = torch.zeros(OLD + NEW, WIDTH)
    centres[:OLD, :12] = torch.randn(OLD, 12)
    centres[OLD:, slice(0, 12) if related else slice(12, 24)] = torch.randn(NEW, 12)

    def draw(count, classes=range(OLD + NEW)):
        labels = torch.tensor(classes).repeat(count)
        return 1 + 1.3 * centres[labels] + 0.7 * torch.randn(len(labels), WIDTH), labels

    old, new = draw(30, range(OLD)), draw(10, range(OLD, OLD + NEW))
    layer = LogisticRegression(max_iter=300).fit(*old)
    rows = [torch.tensor(part).float() for part in (layer.coef_, layer.intercept_)]
    return SimpleNamespace(old=old, new=new, draw=draw, rows=rows, test=draw(60))


def taught(case, measured=False):
    head = Imported.of_layer(*case.rows)
    if measured:
        head.measure(*case.old)
    head.update(*case.new)
    return head


def accuracy(head, case):
    features, labels = case.test
    return float((head(features).argmax(1) == labels).float().mean())


@pytest.mark.parametrize("related", [True, False])
def test_it_comes_near_retraining_and_leaves_the_old_logits_alone(related):
    case = world(related)
    everything = [torch.cat(parts) for parts in zip(case.old, case.new, strict=True)]
    retrained = LogisticRegression(max_iter=300).fit(*everything).score(*case.test)
    features, labels = case.test
    for measured, allowed in ((False, 0.08), (True, 0.02)):
        head = taught(case, measured)
        assert accuracy(head, case) > retrained - allowed
        old_logits = torch.nn.functional.linear(features, *case.rows)
        torch.testing.assert_close(head(features)[:, :OLD], old_logits)
        was_right = old_logits.argmax(1) == labels
        assert (head(features).argmax(1) == labels)[was_right].float().mean() > 0.95


@pytest.mark.parametrize("related", [True, False])
def test_only_related_classes_put_unseen_ones_at_risk(related, caplog):
    case = world(related)
    head = taught(case)
    names = [str(label) for label in range(OLD + NEW)]
    steps = [Step(names[:OLD], "import"), Step(names[OLD:], "imported")]
    warn_of_risk(Learner(torch.nn.Identity(), head, steps))
    assert ("--unlabelled" in caplog.text and "import --data" in caplog.text) == related
    assert bool(endangered_classes(head, OLD, names)) == related

    head.sight(case.draw(10)[0], "ab")
    assert not head.is_at_risk
    assert not taught(case, measured=True).is_at_risk


def test_unlabelled_photos_place_the_old_classes():
    case = world(related=True)
    head = taught(case)
    features, labels = case.draw(10)
    head.sight(features, "ab")
    seen = head.sightings.pooled_with(head.statistics)
    true_means = torch.stack([features[labels == label].mean(0) for label in range(OLD)])
    assert torch.cdist(seen.means[:OLD].float(), true_means).argmin(1).tolist() == [*range(OLD)]
    assert not head.is_taught[:OLD].any()


def stand_ins_of(head):
    statistics = head.sightings.pooled_with(head.statistics)
    rows = (head.weight - head.mean_weight).double() * head.is_imported[:, None]
    return stand_ins(Evidence(rows, head.bias, head.is_imported, head.is_taught, statistics))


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
    head.update(features, labels)
    found = stand_ins_of(head)
    drawn = (found.means[OLD:] - features).norm(dim=1) / (found.centre - features).norm(dim=1)
    assert drawn.max() < 0.2

    names = [str(label) for label in range(OLD + NEW)]
    steps = [Step(names[:OLD], "import"), Step(names[OLD:], "imported")]
    warn_of_risk(Learner(torch.nn.Identity(), head, steps))
    assert "With fewer than 3 photos, '12', '13'" in caplog.text


def test_the_scale_of_the_features_does_not_matter():
    case = world(related=True)
    weight, bias = case.rows
    head = Imported.of_layer(weight / 1000, bias)
    head.update(1000 * case.new[0], case.new[1])
    features, _ = case.test
    torch.testing.assert_close(head(1000 * features), taught(case)(features), atol=0.01, rtol=0)


@pytest.mark.parametrize("copies", [1, 3])
def test_one_photo_of_one_class_is_learnt(copies):
    case = world(related=False)
    features, labels = case.new
    head = Imported.of_layer(*case.rows)
    head.update(features[:1].repeat(copies, 1), labels[:1].repeat(copies))
    assert head(features[:1]).argmax() == OLD
    old_features, old_labels = case.old
    assert (head(old_features).argmax(1) == old_labels).float().mean() > 0.97
