"""`cilkit classes`."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import blobs, cilkit, manifest, photo_tree, refused, save_vectors, top1

from cilkit.papers.heads import STREAMING_HEADS


def labels_by(model):
    return [answer["label"] for answer in cilkit(f"predict --model {model} v.npz --json").lines]


def ranking_by(model):
    answer = cilkit(f"predict --model {model} photos --top 9 --json").json
    return [candidate["label"] for candidate in answer["top"]]


def test_listing(shop):
    shown = cilkit(f"classes --model {shop} --json").json
    assert shown["classes"] == ["green", "red", "blue", "yellow"]
    assert shown["step"] == {"green": 1, "red": 1, "blue": 2, "yellow": 2}


def test_a_renamed_class_keeps_its_images_and_takes_more(shop):
    cilkit(f"classes --model {shop} --out m --rename red=green --rename", "green=[b]a=b")
    assert manifest("m")["files"] == manifest(shop)["files"]
    assert "[b]a=b" in cilkit("classes --model m").out
    photo_tree("new", ["red"], 2)
    assert cilkit("predict --model m new --json").lines[0]["label"] == "green"
    Path("new/red").rename("new/green")
    cilkit("slda-stream --model m --data new --out more")
    cilkit("classes --model more --out last --rename", "[b]a=b=c")
    assert manifest("last")["classes"] == ["c", "green", "blue", "yellow"]


@pytest.mark.parametrize("head", STREAMING_HEADS)
def test_every_head_forgets_a_class_and_can_learn_it_again(head):
    features, labels = blobs(3)
    save_vectors("v.npz", features, labels)
    cilkit(f"slda-stream --data v.npz --head {head} --ordering iid --out all")
    cilkit("classes --model all --remove b --out m")
    assert manifest("m")["classes"] == list("acd")
    before = labels_by("all")
    after = labels_by("m")
    same = [old == new for old, new in zip(before, after, strict=True) if old != "b"]
    assert sum(same) > 0.95 * len(same)
    cilkit("slda-stream --model m --data v.npz --class b --out again")
    assert cilkit("eval --model again --data v.npz --json").json["per_class"]["b"] > 0.7


def test_removal_erases_the_name_the_exemplars_and_the_mean():
    photo_tree("photos", ["red", "green", "purple"])
    Path("photos/purple/bad.png").touch()
    cilkit("train-base --data photos --epochs 8 --batch-size 8 --memory 12 --skip-bad --out m")
    before = shutil.copytree("m", "before")
    cilkit("classes --model m --remove purple --out m --force")
    assert not any(b"purple" in file.read_bytes() for file in Path("m").iterdir())
    for file, name, rows in (
        ("exemplars", "images", [0, 1, 2, 3, 8, 9, 10, 11]),
        ("statistics", "means", [0, 2]),
        ("head", "weight", [0, 2]),
    ):
        old = load_file(f"{before}/{file}.safetensors")[name]
        new = load_file(f"m/{file}.safetensors")[name]
        assert torch.equal(new, old[rows])
    assert top1("m", photo_tree("test", ["red", "green"], seed=1)) == 1


def test_beta_stays_with_the_new_classes_when_an_old_one_goes(with_memory):
    new = "--data digits --classes 5-6 --per-class 20 --epochs 2"
    cilkit(f"increment --model {with_memory} {new} --method wu --out biased")
    cilkit("calibrate-beta --model biased --beta 0.4 --out final")
    cilkit("classes --model final --remove 0 --out m")
    photo_tree("photos", ["red"], 1)
    assert ranking_by("m") == [label for label in ranking_by("final") if label != "0"]
    assert [(len(s["classes"]), s["beta"]) for s in manifest("m")["steps"]] == [(4, 1), (2, 0.4)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--remove rde", "Did you mean 'red'"),
        ("--rename red=blue", "one with --join"),
        ("--rename red=", "cannot be called"),
        ("--rename red", "OLD=NEW"),
        ("--rename red=a --rename red=b", "two names"),
        ("--rename red=a --remove red", "both renamed and removed"),
        ("--remove red --remove green --remove blue --remove yellow", "every class"),
        ("", "--join or --remove"),
    ],
)
def test_refused(shop, options, message):
    assert message in refused(f"classes --model {shop} {options} --out m")
    assert not Path("m").exists()


def test_a_generator_still_serves_an_edited_model(base, weak_gan):
    cilkit(f"classes --model {base} --rename 0=zero --remove 1 --out m")
    sampled = cilkit(f"sample --gan {weak_gan} --model m --draws 300 --out replay")
    assert "was trained on '0', '1', unknown to m" in sampled.err
    new = "--data digits --classes 5-6 --per-class 4 --preset smoke"
    cilkit(f"increment --model m --replay replay {new} --out more")
    assert manifest("more")["classes"] == ["zero", *"23456"]
