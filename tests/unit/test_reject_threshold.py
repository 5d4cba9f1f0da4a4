"""The line that class statistics and records give."""

import json

import pytest
import torch

from cilkit.papers import reject_threshold
from cilkit.papers.calibration import Confidence, combined
from cilkit.papers.heads.slda import Slda
from cilkit.papers.reject_threshold import ClassRecords, Fold


def draw(means, each):
    labels = torch.arange(len(means)).repeat(each)
    scales = torch.linspace(0.5, 1.5, means.shape[1])
    return means[labels] + scales * torch.randn(len(labels), means.shape[1]), labels


def learnt(means, each):
    head = Slda(means.shape[1])
    head.update(*draw(means, each))
    return head


def share_below(threshold, head, means):
    features, _ = draw(means, 500)
    return float((head.familiarity(features, head(features)) < threshold).double().mean())


def records_of(head, features, labels):
    fold = Fold(head, features, labels, head.familiarity(features, head(features)))
    return reject_threshold.measure([fold], len(head.statistics.counts))


@pytest.mark.parametrize(("classes", "each"), [(1, 60), (4, 30), (20, 10)])
def test_a_twentieth_of_new_images_fall_below_the_line(classes, each):
    means = torch.randn(classes, 40)
    head = learnt(means, each)
    records = records_of(head, *draw(means, 200 // classes))
    state = torch.get_rng_state()
    threshold = reject_threshold.threshold_of(head, records)
    assert torch.equal(state, torch.get_rng_state())
    assert 0.02 < share_below(threshold, head, means) < 0.09


def test_probes_that_are_fainter_than_the_learnt_images_lower_the_line():
    means = torch.randn(10, 40)
    head = learnt(means, 30)
    records = records_of(head, *draw(0.6 * means, 30))
    assert (
        0.02 < share_below(reject_threshold.threshold_of(head, records), head, 0.6 * means) < 0.09
    )


def test_a_line_stored_without_records_stays_and_then_follows_the_head():
    means = torch.randn(12, 40)
    head = learnt(means[:3], 20)
    features, _ = draw(means[:3], 500)
    stored = float(head.familiarity(features, head(features)).quantile(0.05))
    earlier = Confidence.from_json({"temperature": 1, "threshold": stored, "images": 60})
    earlier = earlier.with_records(head)
    assert earlier.threshold == stored
    assert reject_threshold.threshold_of(head, earlier.records) == pytest.approx(stored, abs=0.015)

    features, labels = draw(means[3:], 20)
    head.update(features, labels + 3)
    assert 0.02 < share_below(combined(head, earlier, None, 3, 9).threshold, head, means) < 0.09


def test_records_pool_by_their_probes_and_survive_json():
    first = ClassRecords.empty(3)
    first.probes[:2] = torch.tensor([1, 4])
    first.spread[:2] = torch.tensor([2, 5])
    second = ClassRecords.empty(1)
    second.probes[0] = 3
    second.spread[0] = 6
    pooled = first.pooled(second.placed(torch.tensor([0]), 3))
    stored = json.loads(json.dumps(pooled.to_json()))
    assert stored["labels"] == [0, 1]
    assert ClassRecords.from_json(stored).probes.tolist() == [4, 4, 0]
    assert ClassRecords.from_json(stored).spread.tolist() == [5, 5, 0]


def test_identical_images_are_not_rejected():
    features = torch.randn(3, 8).repeat(4, 1)
    labels = torch.arange(3).repeat(4)
    head = Slda(8)
    head.update(features, labels)
    threshold = reject_threshold.threshold_of(head, records_of(head, features, labels))
    assert 0.99 < threshold < head.familiarity(features, head(features)).min()
