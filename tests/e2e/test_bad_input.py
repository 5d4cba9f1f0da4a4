"""Bad input exits 2 with its cause and remedy, before any training, and writes nothing."""

import io
import subprocess
import sys
from pathlib import Path

import pytest
from support import cilkit, photo_tree, refused

NEW = "--data digits --classes 5-9"
CASES = [
    ("train-base --data digits --class seven", ["Unknown class 'seven'", "Choose from"]),
    ("train-base --data digits --classes 5-10", ["past the end", "0-9"]),
    ("train-base --data digits --classes 4-2", ["'4-2'", "0-9,20"]),
    ("train-base --data digits --class-order shuffled", ["natural", "1993"]),
    ("train-base --data nowhere", ["'nowhere' does not exist", "cifar100"]),
    ("train-base --data empty", ["is empty", "folder named after it"]),
    ("train-base --data gap/red", ["no class folders", "its name as --class"]),
    ("train-base --data gap", ["gap/blue holds no images", "remove it"]),
    ("train-base --data broken", ["broken/red/1.png", "Replace or remove"]),
    ("train-base --data digits --backbone resnet23", ["Did you mean 'resnet32'"]),
    ("train-base --data digits --backbone timm:no_such_net", ["no_such_net", "Check the name"]),
    ("train-base --data digits --memory 9", ["--memory 10"]),
    ("train-base --data digits --memory lots", ["memory cannot be 'lots'"]),
    ("train-base --data digits --epochs 0", ["epochs cannot be 0"]),
    ("train-base --data digits --lr nan", ["lr cannot be nan"]),
    ("train-base --data digits --seed -1", ["seed cannot be -1"]),
    ("train-base --data digits --preset rapid", ["'rapid'", "'smoke'"]),
    ("train-base --data digits --device tpu", ["'tpu'", "cpu"]),
    ("slda-stream --data digits --device mps", ["'mps'", "cpu"]),
    ("train-base --data digits --config typo.yaml", ["'epocs'", "Did you mean 'epochs'"]),
    ("train-base --data digits --config twice.yaml", ["'lr' appears twice"]),
    ("train-base --data digits --out {base}", ["--force"]),
    ("train-base --data digits --out gap --force", ["not a cilkit artifact"]),
    ("train-base --data digits --out typo.yaml/model", ["Cannot write"]),
    (f"increment --model {{base}} {NEW} --method wu", ["--memory", "--replay"]),
    (f"increment --model {{base}} {NEW} --method icarl", ["--memory"]),
    (f"increment --model {{base}} {NEW} --method woo", ["'woo'", "'finetune'"]),
    (f"increment --model {{gan}} {NEW}", ["is a generator", "trained classifier"]),
    (f"increment --model {{base}} --replay {{gan}} {NEW}", ["is a generator", "from sample"]),
    (
        "increment --model {base} --data digits --classes 9 --method lwf",
        ["at least two", "slda-stream"],
    ),
    (f"increment --model gap {NEW}", ["no manifest.json"]),
    ("increment --model {base} --data gap --method offline", ["gap/blue"]),
    ("sample --gan {base} --model {base}", ["is a trained classifier", "train-gan"]),
    ("sample --gan {gan} --model {base} --theta 1.5", ["theta cannot be 1.5"]),
    ("calibrate-beta --model {base}", ["no validation logits", "--method wu"]),
    ("eval --model {replay} --data digits", ["is a replay set"]),
    (f"eval --model {{base}} {NEW}", ["does not know '5'"]),
    ("eval --model {base} --data digits --split val", ["no val split"]),
    ("eval --model {base} --data digits --holdout 0.2", ["held out 0%", "Train with --holdout"]),
    ("predict --model {base} missing.png", ["missing.png does not exist"]),
    ("predict --model {base} empty", ["holds no images"]),
    ("predict --model {base} broken", ["broken/red/1.png"]),
    ("inspect -", ["No path arrived on stdin"]),
]


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(
        "cilkit.papers.training.loop.make_optimizers", lambda *_: pytest.fail("training began")
    )


@pytest.mark.parametrize(("command", "messages"), CASES)
def test_refused(command, messages, base, weak_gan, weak_replay, no_training, monkeypatch):
    Path("empty").mkdir()
    (photo_tree("gap", ["red"], 2) / "blue").mkdir()
    (photo_tree("broken", ["red"], 2) / "red/1.png").write_text("not an image")
    Path("typo.yaml").write_text("epocs: 3")
    Path("twice.yaml").write_text("lr: 1\nlr: 2")
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    before = set(Path().rglob("*"))
    told = refused(command.format(base=base, gan=weak_gan, replay=weak_replay))
    assert all(message in told for message in messages), told
    assert set(Path().rglob("*")) == before


@pytest.mark.parametrize(("classes", "message"), [("2-6", "not know '0', '1'"), ("0-6", "lacks")])
def test_replay_made_for_other_classes(weak_replay, classes, message):
    cilkit(f"train-base --data digits --classes {classes} --per-class 2 --preset smoke --out m")
    told = refused(f"increment --model m --replay {weak_replay} --data digits --classes 9")
    assert "made for other classes" in told and message in told and "sample" in told


def test_a_generator_of_other_classes(weak_gan):
    cilkit("train-base --data digits --classes 3-6 --per-class 2 --preset smoke --out m")
    assert "'0', '1', '2'" in refused(f"sample --gan {weak_gan} --model m")


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [("# " * 2**18, "256 KiB"), ("lr: " + "[" * 9999, "32 levels"), (ALIASES, "100,000 values")],
    ids=["large", "deep", "aliases"],
)
def test_yaml_past_the_limits(text, message):
    Path("c.yaml").write_text(text)
    assert message in refused("train-base --data digits --config c.yaml")
    assert message in refused("run c.yaml")


def test_a_diverged_run_fails_and_saves_nothing():
    Path("c.yaml").write_text("optimizer: sgd")
    command = "train-base --data digits --per-class 4 --epochs 5 --config c.yaml --lr 1e30 --out m"
    assert "diverged" in cilkit(command, code=1).err
    assert not Path("m").exists()


def test_help_version_and_inspect_do_not_import_torch(base):
    program = f"""
import contextlib, sys
from cilkit.cli import main
for arguments in (["--help"], ["--version"], ["increment", "--help"], ["inspect", {str(base)!r}]):
    with contextlib.suppress(SystemExit):
        main(arguments)
sys.exit("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "Holds real images" in done.stdout


def test_old_classes_are_never_dropped_unasked(base):
    small = "--data digits --per-class 3 --preset smoke"
    cilkit(f"increment --model {base} {small} --classes 5-6 --method lwf --memory all --out m")
    frozen = f"slda-stream --model m {small} --classes 7"
    assert "would not know '0', '1'" in refused(frozen)
    Path("c.yaml").write_text("inherit: false")
    assert "would not know" in cilkit(f"{frozen} --config c.yaml").err
    assert "another --out" in refused(f"{frozen} --config c.yaml --out m --force")
    photos = photo_tree("photos", count=2)
    assert "has no '0', '1'" in refused(f"increment --model m --data {photos} --method offline")
