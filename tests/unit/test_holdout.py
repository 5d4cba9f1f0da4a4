from dataclasses import replace

import numpy as np
import pytest
import torch

from cilkit.data.catalog import Catalog
from cilkit.data.holdout import Holdout, hold_out
from cilkit.papers.training.images import ImageSet, images_of, join


def frames(clips=40, length=5):
    """Two classes of clips, whose frames all differ."""
    clip = np.arange(clips).repeat(length)
    vectors = np.arange(clips * length, dtype=np.float32)[:, None]
    catalog = Catalog.of("frames", vectors, ["ab"[number % 2] for number in clip])
    names = {number: f"video{number}" for number in range(clips)}
    return replace(catalog, clips=np.stack([clip, catalog.rows], 1), clip_names=names)


def clips_of(catalog):
    return set(catalog.clips[catalog.rows, 0].tolist())


def test_a_clip_stays_on_one_side_when_frames_go_and_classes_are_renamed():
    sides = hold_out(frames(), Holdout(0.3))
    assert 6 <= len(clips_of(sides.held)) <= 18
    assert clips_of(sides.held).isdisjoint(clips_of(sides.learnt))
    later = replace(frames(clips=30, length=2), classes=["x", "y"])
    assert clips_of(hold_out(later, Holdout(0.3)).held) == clips_of(sides.held) & set(range(30))


def test_the_rule_by_image_holds_out_what_the_first_release_did():
    held = hold_out(frames(clips=4), Holdout(0.3, by_frame={"a", "b"})).held
    assert held.rows.tolist() == [8, 16, 18]


@pytest.mark.parametrize("by_frame", [(), ("a", "b")])
def test_a_class_always_has_something_to_learn_and_its_lowered_share_keeps_that_apart(by_frame):
    few = frames(clips=2, length=2)
    sides = hold_out(few, Holdout(0.999, by_frame))
    assert sides.learnt.present() == list(sides.learnt.lowered_holdouts) == ["a", "b"]
    later = hold_out(frames(), Holdout(0.999, by_frame, sides.learnt.lowered_holdouts))
    assert len(later.held.rows) > 0
    assert set(later.held.rows.tolist()).isdisjoint(sides.learnt.rows.tolist())


def test_clips_follow_choosing_indexing_and_joining():
    images = images_of(frames(clips=4, length=2).only(["b"]), ["b"], None)
    assert images.clips.tolist() == [1, 1, 3, 3]
    exemplars = ImageSet.of(torch.zeros(2, 1), torch.zeros(2, dtype=torch.long))
    assert join(images[:3], exemplars, images[3:]).clips.tolist() == [0, 0, 1, 2, 3, 1]


def test_validation_images_are_whole_clips_and_never_a_class_s_last():
    training, validation = images_of(frames(), ["a", "b"], None).hold_out(7)
    assert validation.labels.bincount().tolist() == [10, 10]
    assert set(training.clips.tolist()).isdisjoint(validation.clips.tolist())
    assert len(images_of(frames(clips=2), ["a", "b"], None).hold_out(7)[1]) == 0
