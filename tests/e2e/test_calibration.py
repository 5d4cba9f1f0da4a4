"""Calibrated confidence, and answering "unknown", through the commands."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import cilkit, manifest, photo_tree, refused, save_vectors

from cilkit.papers.heads import STREAMING_HEADS


def crowd(path, per_class, seed, classes=range(6), spread=0.3):
    """Wide vectors of overlapping classes, on which a head with few samples is far too sure."""
    means = spread * np.random.default_rng(0).normal(size=(8, 64))
    labels = np.repeat(classes, per_class)
    noise = np.random.default_rng([seed, 1]).normal(size=(len(labels), 64))
    return save_vectors(path, means[labels] + noise, labels)


@pytest.mark.parametrize(
    "command",
    [
        *(f"slda-stream --ordering iid --head {head}" for head in STREAMING_HEADS),
        "slda-stream --epsilon 1e-4",
        "train-base --calibration 0.4",
    ],
)
def test_confidence_matches_accuracy_on_unseen_data(command):
    crowd("train.npz", 100, 1), crowd("test.npz", 500, 2)
    cilkit(f"{command} --data train.npz --out m")
    scored = cilkit("eval --model m --data test.npz --json").json
    mean = np.mean([a["confidence"] for a in cilkit("predict --model m test.npz --json").lines])
    assert 0.4 < scored["top1"] < 0.9
    if "cosine" in command:  # it expects bursts, so without any it errs on the low side
        assert scored["ece"] < 0.1 and mean < scored["top1"]
    else:
        assert scored["ece"] < 0.07 and abs(mean - scored["top1"]) < 0.06


def test_calibration_changes_a_streams_confidence_and_not_its_tensors():
    crowd("train.npz", 25, 1), crowd("test.npz", 300, 2)
    stream = "slda-stream --data train.npz --epsilon 1e-4"
    cilkit(f"{stream} --out m"), cilkit(f"{stream} --calibration 0 --out raw")
    assert manifest("m")["files"] == manifest("raw")["files"]
    ours, raw = (cilkit(f"eval --model {m} --data test.npz --json").json for m in ("m", "raw"))
    assert raw["ece"] > 0.2 and ours["ece"] < raw["ece"] / 2
    assert "not calibrated" in cilkit("predict --model raw test.npz").err
    assert "--threshold" in refused("predict --model raw test.npz --reject")


def test_reject_keeps_the_known_and_turns_strangers_away():
    cilkit(f"slda-stream --data {crowd('train.npz', 100, 1, spread=1)} --out m")
    crowd("known.npz", 100, 2, spread=1), crowd("strange.npz", 100, 3, [6, 7], spread=1)
    known, strange = (
        cilkit(f"predict --model m --reject --json {name}.npz").lines
        for name in ("known", "strange")
    )
    familiarity = [answer["familiarity"] for answer in known + strange]
    assert roc_auc_score([1] * 600 + [0] * 200, familiarity) > 0.98
    assert 0.02 < np.mean([answer["rejected"] for answer in known]) < 0.09
    turned = [answer for answer in strange if answer["rejected"]]
    assert len(turned) > 180
    assert {(answer["label"], answer["confidence"]) for answer in turned} == {("unknown", None)}
    assert "unknown" not in cilkit("predict --model m strange.npz").out


def test_a_threshold_of_ones_own(shop):
    photo_tree("new", ["red"], 1)
    assert cilkit(f"predict --model {shop} new --threshold 2").out == "new/red/0.png\tunknown\t-\n"
    assert "\tred\t" in cilkit(f"predict --model {shop} new --threshold -2").out
    assert "nan" in refused(f"predict --model {shop} new --threshold nan")


@pytest.mark.parametrize("scale", [0.1, 1.5])
def test_one_unusual_new_class_does_not_set_the_confidence_of_all(scale):
    cilkit(f"slda-stream --data {crowd('old.npz', 100, 1, range(8), 0.6)} --out old")
    chance = np.random.default_rng(5)
    np.savez(
        "new.npz", x=chance.normal(size=64) + scale * chance.normal(size=(200, 64)), y=[9] * 200
    )
    cilkit("slda-stream --model old --data new.npz --out m")
    crowd("test.npz", 100, 2, range(8), 0.6)
    answers = cilkit("predict --model m --reject --json test.npz").lines
    assert np.mean([answer["rejected"] for answer in answers]) < 0.15
    assert cilkit("eval --model m --data test.npz --json").json["ece"] < 0.05


def test_wu_is_calibrated_with_new_classes_and_without():
    crowd("train.npz", 400, 1), crowd("more.npz", 200, 3), crowd("test.npz", 300, 2)
    Path("c.yaml").write_text("validation: 80")
    cilkit("train-base --data train.npz --classes 0-2 --memory 2000 --out base")
    cilkit("increment --model base --data train.npz --classes 3-5 --config c.yaml --out biased")
    cilkit("calibrate-beta --model biased --out m")
    cilkit("increment --model m --data more.npz --method wu --out again")
    for model in ("m", "again"):
        assert cilkit(f"eval --model {model} --data test.npz --json").json["ece"] < 0.08
        cilkit(f"predict --model {model} test.npz --reject")


def test_a_stream_says_when_it_ends_at_chance():
    assert "chance" not in cilkit(f"slda-stream --data {crowd('train.npz', 25, 1)} --out m").err
    noise = crowd("noise.npz", 25, 1, spread=0)
    assert "at chance" in cilkit(f"slda-stream --data {noise} --out useless").err
