"""`train-gan` and `sample`."""

from pathlib import Path

import pytest
from PIL import Image
from safetensors.torch import load_file
from support import cilkit, manifest, photo_tree, refused, top1


def test_a_weak_gan_starves_classes_which_are_named_and_filled(base, weak_gan):
    result = cilkit(f"sample --gan {weak_gan} --model {base} --theta 0.999 --draws 900 --out r")
    metrics = manifest("r")["metrics"]
    assert metrics["draws"] == 900 and metrics["pass_rate"] == sum(metrics["passed"].values()) / 900
    assert metrics["starved"] and all(f"'{name}'" in result.err for name in metrics["starved"])
    assert "Pass rate" in result.err
    assert load_file("r/replay.safetensors")["labels"].bincount().tolist() == [50] * 5
    assert load_file("r/validation.safetensors")["labels"].bincount().tolist() == [10] * 5
    assert Image.open("r/samples.png").height > 5 * 64
    assert manifest("r")["holds_real_images"] is False


def test_strict_sampling_that_keeps_nothing_is_refused(base, weak_gan):
    command = f"sample --gan {weak_gan} --model {base} --theta 0.9999999 --draws 50 --strict"
    assert "--theta" in refused(command)


def test_the_paper_preset_keeps_only_passes_and_learns_on_with_empty_classes(base, weak_gan):
    cilkit(f"sample --gan {weak_gan} --model {base} --preset paper --theta 0.2 --draws 300 --out r")
    metrics = manifest("r")["metrics"]
    assert metrics["empty"]
    assert metrics["kept"] == {name: min(count, 60) for name, count in metrics["passed"].items()}

    data = "--data digits --classes 5-6 --per-class 20"
    cilkit(f"increment --model {base} --replay r {data} --method wu --preset smoke --out m")
    cilkit("calibrate-beta --model m --out calibrated")
    assert manifest("calibrated")["classes"] == list("0123456")


def test_photos_train_a_gan_of_another_size_than_the_classifier():
    photo_tree("photos")
    smoke = "--data photos --preset smoke"
    cilkit(f"train-base {smoke} --classes 0-2 --out base")
    cilkit(f"train-gan {smoke} --classes 0-2 --image-size 13 --lipschitz clip --out gan")
    cilkit("sample --gan gan --model base --draws 200 --top-k 4 --out replay")
    Path("labels.yaml").write_text("replay_labels: true")
    step = f"increment {smoke} --model base --replay replay --classes 3-5"
    cilkit(f"{step} --config labels.yaml --out all")
    assert load_file("replay/replay.safetensors")["images"].shape == (12, 3, 13, 13)
    assert manifest("all")["metrics"]["lambda"] == 0.9


@pytest.fixture(scope="module")
def starved(made_once, base, weak_gan):
    options = "--theta 0.9999 --draws 900 --top-k 10"
    return made_once("starved", f"sample --gan {weak_gan} --model {base} {options}")


def test_starved_replay_serves_only_to_distil_and_both_halves_are_known(base, starved):
    data = "--data digits --classes 5-9 --per-class 60 --epochs 8 --batch-size 32"
    told = cilkit(f"increment --model {base} --replay {starved} {data} --out m").err
    assert "serve only to distil" in told
    metrics = manifest("m")["metrics"]
    assert (metrics["replay_labels"], metrics["lambda"]) == (False, 0.75)
    assert top1("m") > 0.8


@pytest.mark.parametrize("options", ["--classes 5", "--classes 5-6 --preset paper"])
def test_one_new_class_and_the_paper_keep_the_labels(base, starved, options):
    data = "--data digits --per-class 10 --epochs 1"
    cilkit(f"increment --model {base} --replay {starved} {data} {options} --out m")
    metrics = manifest("m")["metrics"]
    assert (metrics["replay_labels"], metrics["lambda"]) == (True, 0.9)


def test_one_new_class_cannot_be_learnt_without_the_labels(base, starved):
    Path("none.yaml").write_text("replay_labels: false")
    step = f"increment --model {base} --replay {starved} --data digits --classes 5"
    assert "at least two" in refused(f"{step} --config none.yaml --out m")
