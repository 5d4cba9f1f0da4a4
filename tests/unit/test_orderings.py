"""The four orders in which a stream can meet its images."""

import pytest
import torch

from cilkit.papers.training.orderings import stream_order


@pytest.mark.parametrize("ordering", ["iid", "class-iid", "instance", "class-instance"])
def test_an_ordering_keeps_together_what_its_name_says(ordering):
    # Three classes, each with four clips of five frames, shuffled.
    rows = torch.cartesian_prod(torch.arange(3), torch.arange(4), torch.arange(5))
    labels, clips_in_class, frames = rows[torch.randperm(60)].T
    instances = 4 * labels + clips_in_class

    order = stream_order(ordering, labels, torch.stack([instances, frames], 1))

    assert sorted(order.tolist()) == list(range(60))
    class_by_class = labels[order].tolist() == sorted(labels.tolist())
    whole_clips = len(instances[order].unique_consecutive()) == 12
    in_time = frames[order].tolist() == list(range(5)) * 12
    assert class_by_class == ordering.startswith("class")
    assert whole_clips == ordering.endswith("instance")
    assert in_time == ordering.endswith("instance")
    assert instances[order].tolist() != sorted(instances.tolist())
