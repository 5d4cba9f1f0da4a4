"""`cilkit slda-stream`."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import blobs, cilkit, manifest, refused, top1

from cilkit.papers.heads import STREAMING_HEADS


@pytest.fixture
def vectors():
    features, labels = blobs(0, classes=6, width=12, count=600)
    np.savez("train.npz", x=features[:450], y=labels[:450])
    np.savez("test.npz", x=features[450:], y=labels[450:])
    return labels[450:]


def backbone_hash(model):
    return manifest(model)["files"]["backbone.safetensors"]


def test_two_steps_end_where_one_does(vectors):
    cilkit("slda-stream --data train.npz --ordering iid --out once")
    cilkit("slda-stream --data train.npz --classes 0-1 --out first")
    cilkit("slda-stream --data train.npz --classes 2-5 --model first --out second")
    torch.testing.assert_close(
        load_file("second/head.safetensors"), load_file("once/head.safetensors")
    )
    answers = cilkit("predict --model second test.npz --json").lines
    assert [answer["path"] for answer in answers] == list(range(150))
    right = np.mean([a["label"] == str(int(y)) for a, y in zip(answers, vectors, strict=True)])
    assert right == top1("second", "test.npz") > 0.95


def test_more_samples_of_a_known_class_add_to_it(vectors):
    cilkit("slda-stream --data train.npz --per-class 5 --out first")
    cilkit("slda-stream --data test.npz --class 3 --per-class 4 --model first --out second")
    assert load_file("second/head.safetensors")["statistics.counts"].tolist() == [5, 5, 5, 9, 5, 5]


@pytest.mark.parametrize("head", STREAMING_HEADS)
def test_every_head_continues_from_its_own_output(vectors, head):
    cilkit(f"slda-stream --data train.npz --head {head} --per-class 9 --base-classes 0-1 --out a")
    cilkit("slda-stream --data train.npz --model a --ordering iid --out b")
    assert manifest("b")["head"]["name"] == head
    assert top1("b", "test.npz") > 0.8
    assert head in cilkit("inspect b").out


@pytest.mark.parametrize("options", ["", "--covariance fixed --epsilon 1e-4", "--head ncm"])
def test_a_trained_classifier_keeps_its_classes_without_their_images(base, options):
    cilkit(f"slda-stream --model {base} --data digits --classes 5-9 {options} --out all")
    scores = cilkit("eval --model all --data digits --json").json
    assert scores["old_top1"] > 0.85 and scores["new_top1"] > 0.5
    assert backbone_hash("all") == backbone_hash(base)


def test_a_head_that_cannot_inherit_names_the_classes_it_loses(base):
    command = f"slda-stream --model {base} --data digits --classes 4-5 --head sqda --out m"
    assert "would not know '0', '1', '2', '3':" in refused(command)
    Path("backbone.yaml").write_text("inherit: false")
    assert "would not know '0', '1', '2', '3':" in cilkit(f"{command} --config backbone.yaml").err
    assert manifest("m")["classes"] == ["4", "5"]


def test_fine_tuning_all_layers_moves_the_backbone(base):
    stream = "--data digits --per-class 20 --ordering iid --head finetune --layers all"
    cilkit(f"slda-stream --model {base} {stream} --out m")
    assert backbone_hash("m") != backbone_hash(base)
    assert top1("m") > 0.5


def test_evaluation_in_mid_stream_covers_the_classes_seen(vectors):
    cilkit(
        "slda-stream --data train.npz --per-class 30 --eval-every 50 --eval-data test.npz --out m"
    )
    curve = manifest("m")["metrics"]["curve"]
    assert [(p["samples"], p["classes"]) for p in curve] == [(50, 2), (100, 4), (150, 5), (180, 6)]
    assert curve[0]["count"] == int((vectors < 2).sum())
    assert curve[-1]["top1"] == top1("m", "test.npz")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--covariance fixed", "--base-classes"),
        ("--ordering instance", "instance and frame"),
        ("--head sdla", "Did you mean 'slda'"),
        ("--head ncm --epsilon 0.1", "'epsilon'"),
        ("--backbone wide", "need no backbone"),
        ("--classes 0-1 --base-classes 2", "outside --classes"),
        ("--model first --head ncm", "cannot change"),
        ("--model first --covariance plastic", "covariance = exact"),
        ("--model first --backbone resnet18", "keeps its own backbone"),
        ("--model first --data digits", "takes 12-wide vectors"),
        ("--eval-every 5", "--eval-data"),
        ("--eval-data test.npz", "--eval-every"),
        ("--head finetune --layers all", "no layers"),
    ],
)
def test_bad_streams_are_refused(vectors, options, message):
    cilkit("slda-stream --data train.npz --out first")
    assert message in refused(f"slda-stream --data train.npz {options}")


def test_increment_points_a_stream_to_its_own_command(vectors):
    cilkit("slda-stream --data train.npz --out m")
    assert "slda-stream --model" in refused("increment --model m --data train.npz")


def test_an_inherited_holdout_is_announced(vectors):
    cilkit("slda-stream --data train.npz --classes 0-2 --holdout 0.5 --out m")
    told = cilkit("slda-stream --model m --data train.npz --classes 3 --out more").err
    held = int((np.load("train.npz")["y"] == 3).sum()) - manifest("more")["metrics"]["images"]
    assert held and f"Holding out {held} images for eval, as for m." in told


def test_the_same_images_twice_get_a_warning(vectors):
    stream = "slda-stream --data train.npz --out m --force"
    cilkit(f"{stream} --classes 0-2")
    assert "count twice" not in cilkit(f"{stream} --classes 3 --model m").err
    assert "count twice" in cilkit(f"{stream} --classes 0-2 --model m").err
    cilkit("learn --data train.npz --per-class 3 --out few")
    assert "count twice" in cilkit(f"{stream} --model few").err
