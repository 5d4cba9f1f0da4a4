"""Whole pipelines on digits, held to accuracies that a broken method would miss."""

import shutil
import subprocess
from pathlib import Path

import pytest
from safetensors.torch import load_file
from support import cilkit, manifest, photo_tree, refused, top1

from cilkit.papers.methods import METHODS

NEW = "--data digits --classes 5-9 --epochs 4 --batch-size 64"
FLOORS = {
    "anchor": 0.97,
    "wu": 0.9,
    "lwf": 0.6,
    "icarl": 0.9,
    "end-to-end": 0.9,
    "gem": 0.65,
    "offline": 0.95,
}
# These clear their floors with under a third of the images, which is quicker.
CONTENT_WITH_FEW_IMAGES = ("anchor", "wu", "end-to-end", "gem")


@pytest.fixture(scope="module")
def finetuned(made_once, base):
    """The scores of plain fine-tuning, which every other method must beat."""
    path = made_once("finetuned", f"increment --model {base} {NEW} --method finetune")
    return cilkit(f"eval --model {path} --data digits --json").json


def test_fine_tuning_learns_the_new_classes_and_forgets_the_old(base, finetuned):
    assert top1(base) > 0.97
    assert finetuned["new_top1"] > 0.95
    assert finetuned["old_top1"] < 0.3
    assert finetuned["count"] == 355
    assert list(finetuned["per_class"]) == list("0123456789")


@pytest.mark.parametrize("method", [name for name in METHODS if name != "finetune"])
def test_every_other_method_remembers(with_memory, finetuned, method):
    few = "--per-class 40" if method in CONTENT_WITH_FEW_IMAGES else ""
    cilkit(f"increment --model {with_memory} {NEW} {few} --method {method} --out all")
    assert top1("all") > max(FLOORS[method], finetuned["top1"] + 0.05)


def test_generated_replay_beats_fine_tuning_without_a_real_image(base, finetuned):
    cilkit("train-gan --data digits --classes 0-4 --steps 700 --out gan")
    cilkit(f"sample --gan gan --model {base} --draws 5000 --out replay")
    chosen = cilkit(f"increment --model {base} --replay replay {NEW} --out biased")
    cilkit("calibrate-beta --model biased --out final")
    assert "--method wu" in chosen.err
    assert top1("final") > max(0.8, finetuned["top1"] + 0.2)
    assert manifest("final")["metrics"]["beta_from"] == "statistics"
    assert not any(manifest(name)["holds_real_images"] for name in (base, "gan", "replay", "final"))
    for generated in ("gan", "replay"):
        assert not cilkit(f"audit {generated} --data digits --json").json["flagged"]
    cilkit("slda-stream --model final --data digits --classes 9 --out frozen")
    assert manifest("frozen")["classes"] == list("0123456789")


def test_a_guided_generator_draws_every_class_that_it_is_asked_for(base):
    guided = f"train-gan --data digits --guide {base}"
    cilkit(f"{guided} --classes 1-4 --steps 200 --out gan")
    cilkit(f"sample --gan gan --model {base} --draws 400 --out replay")
    passed = manifest("replay")["metrics"]["passed"]
    assert passed.pop("0") < 5 and min(passed.values()) > 50
    Path("paper.yaml").write_text("beta_from: replay")
    brief = "--epochs 1 --per-class 9 --config paper.yaml"
    cilkit(f"increment --model {base} --replay replay {NEW} {brief} --out biased")
    cilkit("calibrate-beta --model biased --out final")
    assert manifest("final")["steps"][-1]["beta"] == 0.7
    assert "does not know '5'" in refused(guided)


def test_calibrating_twice_gives_the_same_model(with_memory):
    search = "--per-class 40 --epochs 2 --lambda 1,0.5"
    cilkit(f"increment --model {with_memory} {NEW} {search} --out biased")
    shown = cilkit("calibrate-beta --model biased --out once").err
    cilkit("calibrate-beta --model once --out twice")
    once = manifest("once")
    twice = manifest("twice")
    assert once["files"] == twice["files"]
    assert once["steps"] == twice["steps"]
    assert shown.count("%") == 11 and "chosen" in shown
    assert load_file("once/validation.safetensors")["labels"].bincount().tolist() == [5] * 10
    assert once["metrics"]["lambda"] == 0.5  # with λ = 1, no label is ever used

    cilkit("calibrate-beta --model twice --beta 0 --out muted")
    # The new classes all score zero, so only one of the five can ever be the answer.
    assert cilkit("eval --model muted --data digits --json").json["new_top1"] < 0.22
    assert cilkit("eval --model twice --data digits --json").json["new_top1"] > 0.5


def test_uneven_steps_with_the_old_photos_gone_and_the_last_in_a_new_process():
    test = photo_tree("test", seed=1)
    recipe = "--epochs 8 --batch-size 16 --config adam.yaml"
    Path("adam.yaml").write_text("{optimizer: adamw, lr: 0.003}")

    photo_tree("photos", ["red", "green"])
    cilkit(f"train-base --data photos {recipe} --image-size 16 --memory 24 --out v1")
    shutil.rmtree("photos")

    photo_tree("photos", ["blue"])
    biased = cilkit(f"increment --model v1 --data photos {recipe}").out.strip()
    cilkit(f"calibrate-beta --model {biased} --out v2")
    for gone in ("photos", "v1", "runs"):
        shutil.rmtree(gone)

    photo_tree("photos", ["yellow", "cyan", "purple", "red"])
    command = f"cilkit increment --model v2 --data photos {recipe}"
    biased = subprocess.check_output(command.split(), text=True).strip()
    cilkit(f"calibrate-beta --model {biased} --out v3")
    for gone in ("photos", "v2", "runs"):
        shutil.rmtree(gone)
    Path("v3").rename("moved")

    steps = [step["classes"] for step in manifest("moved")["steps"]]
    assert steps == [["green", "red"], ["blue"], ["cyan", "purple", "yellow"]]
    assert load_file("moved/exemplars.safetensors")["labels"].bincount().tolist() == [4] * 6
    assert top1("moved", test) > 0.95
    answers = cilkit("predict --json --model moved test/blue test/red/0.png").lines
    assert [answer["label"] for answer in answers] == ["blue"] * 8 + ["red"]
    assert answers[-1]["path"] == "test/red/0.png"
    assert answers[0]["top"][0] == {"label": "blue", "confidence": answers[0]["confidence"]}


def test_the_class_order_is_inherited():
    smoke = "--data digits --preset smoke --per-class 6"
    cilkit(f"train-base {smoke} --class-order 1993 --classes 0-2 --out first")
    told = cilkit(f"increment {smoke} --model first --classes 3-4,9 --out second").err
    assert manifest("second")["classes"] == list("427601")
    assert "--method anchor" in told


def test_the_same_seed_gives_the_same_tensors():
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        cilkit(f"train-base --data digits --preset smoke --per-class 6 --seed {seed} --out {out}")
    assert manifest("a")["files"] == manifest("b")["files"] != manifest("c")["files"]


def test_memory_can_be_everything_or_dropped(base):
    cilkit(f"keep-exemplars --model {base} --data digits --per-class 7 --memory all --out all")
    step = "increment --model all --data digits --classes 5 --per-class 9 --preset smoke"
    cilkit(f"{step} --out kept")
    cilkit(f"{step} --memory 0 --out dropped")
    assert load_file("kept/exemplars.safetensors")["labels"].bincount().tolist() == [7] * 5 + [9]
    assert manifest("kept")["holds_real_images"] and not manifest("dropped")["holds_real_images"]
    assert not Path("dropped/exemplars.safetensors").exists()


def test_the_default_method_needs_exemplars_of_every_old_class(base):
    step = "increment --data digits --per-class 4 --preset smoke"
    cilkit(f"{step} --model {base} --classes 5-6 --method lwf --memory 14 --out partial")
    assert "--method lwf" in cilkit(f"{step} --model partial --classes 7-9").err


def test_flags_override_the_config_which_overrides_the_preset():
    Path("c.yaml").write_text("\ufeffepochs: 2\r\nlr: 1e-2\r\nbatch-size: 5\r\nflip: no\r\n")
    cilkit(
        "train-base --data digits --per-class 1 --preset smoke --config c.yaml --epochs 3 --out m"
    )
    used = manifest("m")["settings"]
    assert used["epochs"] == 3
    assert used["lr"] == 0.01
    assert used["batch_size"] == 5
    assert used["flip"] is False
    assert len(manifest("m")["metrics"]["losses"]) == 3
