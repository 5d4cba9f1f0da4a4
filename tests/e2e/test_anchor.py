"""The default method's life through the commands."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import (
    blobs,
    cilkit,
    eager_anchor,
    manifest,
    photo_tree,
    refused,
    save_vectors,
    top1,
)

from cilkit.jobs.data_choice import DataChoice
from cilkit.networks import backbones, resizing
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import load_tensors
from cilkit.papers.methods.anchor.head import AXES
from cilkit.papers.store import load_learner
from cilkit.papers.training.exemplars import herd
from cilkit.papers.training.images import images_of
from cilkit.settings.schemas import Network
from cilkit.storage.artifact import Artifact

TRAINING = "--data digits --epochs 2 --batch-size 64"


@pytest.fixture(scope="module")
def steps(base, tmp_path_factory):
    """Digits in uneven steps: trained, one class, trained again with an old class among them."""
    folder = tmp_path_factory.mktemp("anchor")
    models = [base]
    with contextlib.chdir(folder), eager_anchor() as eager:
        for classes in ("5-6", "7", "0,8-9"):
            models.append(folder / classes)
            step = f"increment --model {models[-2]} --classes {classes} --out {models[-1]}"
            assert "--method anchor" in cilkit(f"{step} {TRAINING} {eager}").err
    return models


def test_uneven_steps_keep_every_class_with_two_networks_and_no_image(steps):
    base, second, third, last = steps
    assert [manifest(m)["metrics"]["trained"] for m in steps[1:]] == [True, False, True]
    scores = cilkit(f"eval --model {last} --data digits --json").json
    assert scores["top1"] > 0.97 and min(scores["per_class"].values()) > 0.85
    assert scores["ece"] < 0.12 and not manifest(last)["holds_real_images"]
    assert {manifest(m)["parameters"] for m in steps[1:]} == {2 * manifest(base)["parameters"]}
    first, now = (load_file(model / "backbone.safetensors") for model in (base, last))
    assert all(torch.equal(tensor, now[f"anchor.{key}"]) for key, tensor in first.items())
    assert not torch.equal(now["anchor.0.weight"], now["plastic.0.weight"])
    sizes = [(model / "head.safetensors").stat().st_size for model in (second, third)]
    width = manifest(last)["backbone"]["width"]
    assert sizes[1] - sizes[0] == pytest.approx(2 * AXES * (width - 256) + 8 * width + 8, abs=16)
    counts = load_file(last / "head.safetensors")["statistics.counts"]
    assert counts[0] > 1.9 * counts[1] and counts[1:].min() > 135  # the probes are learnt too


def test_a_mirrored_model_exports_with_the_answers_of_predict(tiny, eager):
    photos = photo_tree("photos", count=5)
    cilkit(f"train-base --data {photos} --classes 0-2 --backbone {tiny} --epochs 2 --out a")
    cilkit(f"increment --data {photos} --classes 3-5 --model a {eager} --epochs 2 --out b")
    shutil.rmtree("a")
    assert manifest("b")["backbone"]["mirror"] and top1("b", photo_tree("test", seed=1)) > 0.95
    cilkit("export --model b --out b.onnx")
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("noise.png")
    preprocessing = backbones.create(Network(backbone=tiny), 32).preprocessing
    inputs = resizing.read(preprocessing, Path("noise.png")).permute(1, 2, 0)[None].numpy()
    shares = onnxruntime.InferenceSession("b.onnx").run(None, {"images": inputs})[0][0]
    (answer,) = cilkit("predict --json --precision fp32 --model b noise.png").lines
    assert answer["label"] == manifest("b")["classes"][shares.argmax()]
    assert answer["confidence"] == pytest.approx(shares.max(), abs=0.01)


def test_every_other_command_builds_on_it(steps, weak_gan):
    model, rest = steps[2], "--data digits --classes 8-9 --per-class 30"
    copied = cilkit(f"calibrate-beta --model {model} --json --out same")
    assert manifest("same")["files"] == manifest(model)["files"]
    assert copied.json["metrics"]["beta"] == 1 and "no bias" in copied.err
    cilkit(f"keep-exemplars --model {model} --data digits --per-class 9 --memory 40 --out memory")
    assert manifest("memory")["files"].items() > manifest(model)["files"].items()
    cilkit(f"slda-stream --model {model} {rest} --out stream")
    assert top1("stream") > 0.95
    told = cilkit(f"increment --model memory {rest} --method wu --preset smoke --out single").err
    assert "left behind" in told and top1("single") > 0.7
    cilkit(f"sample --gan {weak_gan} --model {model} --draws 300 --out replay")
    assert manifest("replay")["classes"] == list("01234567")


def test_in_a_small_step_exemplars_are_kept_up_and_change_nothing(base, with_memory):
    step = "increment --data digits --classes 5-6 --per-class 20"
    assert "exemplars" not in cilkit(f"{step} --model {base} --out without").err
    assert "gain nothing from exemplars" in cilkit(f"{step} --model {with_memory} --out with").err
    assert manifest("with")["files"].items() > manifest("without")["files"].items()
    assert load_file("with/exemplars.safetensors")["labels"].bincount().tolist() == [14] * 7


def test_with_exemplars_a_network_is_frozen_each_time_the_classes_have_doubled(eager):
    data = "--data digits --per-class 40 --epochs 2 --batch-size 32"
    cilkit(f"train-base {data} --classes 0-1 --memory 60 --out 2")
    for known in (2, 4, 6, 8):
        step = f"--model {known} --classes {known}-{known + 1} --out {known + 2}"
        assert "gain nothing" not in cilkit(f"increment {data} {eager} {step}").err
    sizes = [manifest(model)["parameters"] for model in ("2", "4", "6", "8", "10")]
    assert [size / sizes[0] for size in sizes] == [1, 2, 3, 3, 4]
    last = load_file("10/backbone.safetensors")
    for number, model in enumerate(("4", "8")):
        then = load_file(f"{model}/backbone.safetensors")
        names = [name.removeprefix("plastic.") for name in then if name.startswith("plastic.")]
        assert names
        assert all(torch.equal(then[f"plastic.{n}"], last[f"settled.{number}.{n}"]) for n in names)
    assert top1("10") > 0.93
    assert load_file("10/exemplars.safetensors")["labels"].bincount().tolist() == [6] * 10
    counts = load_file("10/head.safetensors")["statistics.counts"]
    assert counts.tolist() == [40] * 10  # an exemplar is not counted again
    cilkit("export --model 10 --out 10.onnx")  # which checks its answers against the model's


def test_a_memory_of_zero_drops_the_exemplars_as_the_warning_says(with_memory):
    step = f"increment --model {with_memory} --data digits --classes 5-6 --per-class 20"
    assert "gain nothing" not in cilkit(f"{step} --memory 0 --out m").err
    assert manifest("m")["holds_real_images"] is False


def test_a_removed_class_leaves_the_stored_statistics_too(base):
    cilkit(f"classes --model {base} --remove 1 --out fewer")
    cilkit("increment --model fewer --data digits --classes 5-6 --per-class 40 --out more")
    cilkit("classes --model more --remove 3 --out last")
    assert manifest("last")["classes"] == list("02456") and top1("last") > 0.97
    assert len(load_file("last/head.safetensors")["axes"]) == 5


@pytest.mark.parametrize("each", [1, 2, 5])
def test_it_learns_from_very_few_images(each, tiny):
    photos = photo_tree("photos", count=each)
    cilkit(f"train-base --data {photos} --classes 0-1 --backbone {tiny} --epochs 1 --out a")
    cilkit(f"increment --data {photos} --classes 2-5 --model a --out b")
    assert top1("b", photo_tree("test", seed=1)) > 0.9


def test_only_a_step_of_enough_classes_and_images_trains(base):
    Path("c.yaml").write_text("train_from: 50")
    step = f"increment --model {base} --data digits --preset smoke --config c.yaml --json"
    for classes, each, trains in (("5-9", 10, True), ("5-9", 9, False), ("5-8", 20, False)):
        made = cilkit(f"{step} --classes {classes} --per-class {each}").json
        assert made["metrics"]["trained"] == trains


def uneven_vectors(path, counts, seed=0, tight=None):
    centres = 0.7 * torch.randn(len(counts), 64, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(labels), 64, generator=torch.Generator().manual_seed(seed + 1))
    noise[labels == (-1 if tight is None else tight)] *= 0.1
    return save_vectors(path, centres[labels] + noise, labels)


def test_the_probes_count_towards_a_steps_size(base):
    Path("c.yaml").write_text("train_from: 50")
    step = f"increment --model {base} --data digits --classes 5-9 --per-class 10 --epochs 1"
    cilkit(f"{step} --config c.yaml --calibration 0.3 --out m")
    stored = manifest("m")
    assert stored["metrics"]["images"] == 50 and stored["metrics"]["trained"]


def test_any_class_can_get_more_images_or_no_probe():
    data = f"--data {uneven_vectors('v.npz', [50, 50, 300, 300, 1])}"
    cilkit(f"train-base {data} --classes 0-1 --epochs 1 --out a")
    cilkit(f"increment {data} --classes 2-4 --model a --out b")
    told = cilkit(f"increment {data} --classes 0 --model b --lr 0.1 --out c").err
    assert load_file("c/head.safetensors")["statistics.counts"].tolist() == [100, 50, 300, 300, 1]
    assert "Warning: This step is too small for training" in told


def test_removing_the_largest_class_does_the_others_no_harm():
    data = f"--data {uneven_vectors('v.npz', [3000, 40, 40, 4])}"
    tests = uneven_vectors("t.npz", [100] * 4, seed=1)
    cilkit(f"slda-stream {data} --out stream")
    cilkit(f"train-base {data} --classes 0-1 --epochs 1 --out base")
    cilkit(f"increment {data} --classes 2-3 --model base --out anchor")
    for model in ("stream", "base", "anchor"):
        cilkit(f"classes --model {model} --remove a --out {model}-less")
    cilkit(f"increment {data} --classes 2-3 --model base-less --out later")
    cilkit(f"slda-stream {data} --classes 2-3 --model base-less --out streamed")
    for model in ("stream-less", "anchor-less", "later", "streamed"):
        assert top1(model, tests) > 0.9, model


@pytest.mark.parametrize("added", [20, 300])
def test_a_tight_new_class_does_not_get_the_old_ones_rejected(added):
    data = f"--data {uneven_vectors('v.npz', [300] * 4 + [added], tight=4)}"
    cilkit(f"train-base {data} --classes 0-3 --epochs 1 --out a")
    cilkit(f"increment {data} --classes 4 --model a --out b")
    old = uneven_vectors("t.npz", [100] * 4, seed=1)
    answers = cilkit(f"predict --model b --reject --json {old}").lines
    assert np.mean([answer["rejected"] for answer in answers]) < 0.15


def test_vectors_need_no_network():
    save_vectors("v.npz", *blobs(3, count=2400))
    cilkit("train-base --data v.npz --classes 0-1 --epochs 1 --out a")
    cilkit("increment --data v.npz --classes 2-3 --model a --out b")
    cilkit("slda-stream --data v.npz --out linear")
    assert top1("b", "v.npz") > top1("linear", "v.npz") - 0.01


def test_options_of_the_papers_method_still_choose_it(base, with_memory):
    step = "increment --data digits --classes 5-6 --per-class 4 --epochs 1"
    assert "--method wu" in cilkit(f"{step} --model {with_memory} --lambda 0.4 --out wu").err
    assert "--method lwf" in cilkit(f"{step} --model {base} --preset paper --out lwf").err
    later = "increment --data digits --classes 7-8 --method anchor --model"
    assert "saw no image of '0'" in refused(later, "lwf")
    cilkit(f"{later} wu --out from-exemplars")
    assert top1("from-exemplars") > 0.75


def test_an_anchored_model_guides_a_generator(base):
    small = "--data digits --per-class 5 --preset smoke"
    cilkit(f"increment --model {base} {small} --classes 5-6 --out m")
    cilkit(f"train-gan {small} --classes 0-6 --guide m --out gan")
    assert manifest("gan")["guided"]


@pytest.mark.parametrize("trains", [False, True])
def test_its_exemplars_are_those_that_herding_picks_by_the_latest_network(
    with_memory, eager, trains
):
    data = "--data digits --classes 5-6 --per-class 40 --precision fp32"
    training = f"{eager} --epochs 1" if trains else ""
    options = f"--calibration 0.25 --memory 21 {training}"
    cilkit(f"increment --model {with_memory} {data} {options} --out m")
    model = Artifact.open(Path("m"))
    learner = load_learner(model, Runtime.choose("cpu"))
    catalog, _ = DataChoice("digits", "5", per_class=40).training()
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing).load()
    with torch.no_grad():
        picks = herd(learner.backbone.latest(images), 3)
    kept = load_tensors(model, "exemplars")
    assert torch.equal(kept["images"][kept["labels"] == 5], images[picks])
    assert kept["labels"].bincount().tolist() == [3] * 7
