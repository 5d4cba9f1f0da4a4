"""What a result takes over from the model that it was made from."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import blobs, cilkit, manifest, photo_tree, save_vectors

from cilkit.storage.artifact import checksum

PHOTOS = "--data photos --preset smoke"


@pytest.fixture
def unflipped():
    """A classifier of photos that must not be mirrored."""
    photo_tree("photos", ["red", "green", "blue", "yellow"], 3)
    Path("arrows.yaml").write_text("flip: false")
    cilkit(f"train-base {PHOTOS} --classes 0-1 --image-size 16 --config arrows.yaml --out first")
    return "first"


def test_flip_false_lasts_through_every_stage_until_it_is_overridden(unflipped):
    cilkit(f"keep-exemplars --model {unflipped} --data photos --memory 6 --out kept")
    cilkit("classes --model kept --rename blue=azure --out renamed")
    step = f"increment {PHOTOS} --method lwf --classes 2-3"
    cilkit(f"{step} --model renamed --out second")
    cilkit(f"{step} --model second --out third")
    assert manifest("third")["settings"]["flip"] is False

    Path("flip.yaml").write_text("flip: true")
    cilkit(f"{step} --model third --config flip.yaml --out flipped")
    assert manifest("flipped")["settings"]["flip"] is True


def test_a_model_that_lost_its_flip_setting_in_an_earlier_release_gets_a_warning(unflipped):
    stored = manifest(unflipped)
    del stored["settings"]["flip"]
    stored["checksum"] = checksum(stored)
    Path(unflipped, "manifest.json").unlink()  # it is read-only
    Path(unflipped, "manifest.json").write_text(json.dumps(stored))
    told = cilkit(f"increment {PHOTOS} --model {unflipped} --method lwf --classes 2-3").err
    assert "does not record whether its images may be mirrored" in told


def test_flip_false_cannot_undo_mirrored_scoring():
    photo_tree("photos", ["red", "green", "blue"], 2)
    Path("arrows.yaml").write_text("flip: false")
    cilkit("train-base --data photos --classes 0-1 --image-size 16 --epochs 1 --out first")
    told = cilkit("increment --data photos --classes 2 --model first --config arrows.yaml").err
    assert "cannot tell the two apart" in told


@pytest.fixture(scope="module")
def after_guided_replay(made_once, base, tmp_path_factory):
    few = "--data digits --per-class 6 --preset smoke"
    gan = made_once("guided", f"train-gan {few} --classes 0-4 --guide {base}")
    replay = made_once("guided-replay", f"sample --gan {gan} --model {base} --draws 300 --top-k 4")
    config = tmp_path_factory.mktemp("guided") / "paper.yaml"
    config.write_text("beta_from: replay")
    step = f"increment {few} --classes 5-6 --model {base} --replay {replay} --config {config}"
    return made_once("on-guided", step)


@pytest.mark.parametrize(
    "edit", ["classes --rename 0=zero", "keep-exemplars --data digits --per-class 2 --memory 7"]
)
def test_an_edit_does_not_change_which_beta_is_chosen(after_guided_replay, edit):
    cilkit(f"{edit} --model {after_guided_replay} --out edited")
    told = cilkit("calibrate-beta --model edited --out final").err
    assert "Guided samples" in told and manifest("final")["steps"][-1]["beta"] == 0.7


def counts(model):
    return load_file(f"{model}/statistics.safetensors")["counts"].tolist()


def test_a_few_exemplars_leave_the_class_statistics_as_they_were(base):
    cilkit(f"keep-exemplars --model {base} --data digits --per-class 2 --memory 10 --out m")
    assert manifest("m")["files"].items() > manifest(base)["files"].items()


def test_exemplars_fill_in_statistics_that_are_missing_or_poorer():
    labels = np.repeat(np.arange(4), 30)
    data = f"--data {save_vectors('v.npz', blobs(0)[0], labels)}"
    cilkit(f"train-base {data} --classes 0-1 --epochs 1 --out first")
    cilkit(f"increment {data} --classes 2-3 --per-class 20 --model first --method lwf --out lwf")
    assert counts("lwf") == [0, 0, 20, 20]
    cilkit(f"keep-exemplars {data} --model lwf --per-class 5 --memory 4 --out few")
    assert counts("few") == [5, 5, 20, 20]
    cilkit(f"keep-exemplars {data} --model few --memory 4 --out all")
    assert counts("all") == [30] * 4


def test_the_manifest_names_the_extractor_and_an_edit_keeps_it(shop):
    extractor = manifest(shop)["extractor"]
    assert (
        extractor["engine"] == "torch" and extractor == manifest(shop.with_name("v1"))["extractor"]
    )
    cilkit(f"classes --model {shop} --remove red --out m")
    assert manifest("m")["extractor"] == extractor


def test_an_experiment_is_run_again_at_another_precision_or_version(monkeypatch, undrawn):
    save_vectors("v.npz", *blobs(0))
    Path("e.yaml").write_text("data: v.npz\nholdout: 0.3\nmethods: [ncm]")
    cilkit("run e.yaml --precision fp32")
    assert "finished" in cilkit("run e.yaml --precision fp32 --dry-run").out
    assert "finished" not in cilkit("run e.yaml --precision bf16 --dry-run").out
    monkeypatch.setattr("cilkit.papers.experiments.plan.__version__", "99")
    assert "finished" not in cilkit("run e.yaml --precision fp32 --dry-run").out
