"""The first step that also learns which way up an image is."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import cilkit, manifest, photo_tree, refused, top1

from cilkit.networks import backbones
from cilkit.papers.methods import rotations
from cilkit.papers.methods.anchor.backbone import Anchored
from cilkit.settings.schemas import Network


def test_a_label_says_how_far_its_image_was_turned():
    images = torch.randint(256, (40, 3, 5, 5), dtype=torch.uint8)
    labels = torch.arange(40) % 3
    turned, new_labels = rotations.turning_at_random(3)(images, labels)
    assert torch.equal(new_labels % 3, labels) and len((new_labels // 3).unique()) == 4
    for image, result, label in zip(images, turned, new_labels, strict=True):
        assert np.array_equal(np.rot90(image.numpy(), int(label) // 3, (1, 2)), result.numpy())


def test_the_model_knows_only_the_upright_classes_and_anchor_builds_on_it(eager, monkeypatch):
    monkeypatch.setattr(rotations, "_FEWEST_IMAGES", 10)
    data = f"--data {photo_tree('photos', count=12)} --epochs 3 --batch-size 12"
    tests = photo_tree("test", seed=1)
    assert "which way up" in cilkit(f"train-base {data} --classes 0-2 --out first").err
    assert len(manifest("first")["metrics"]["losses"]) == 12
    assert len(load_file("first/head.safetensors")["weight"]) == 3
    cilkit(f"increment {data} --model first --classes 3-5 {eager} --out all")
    assert top1("all", tests) > 0.9
    cilkit("export --model all --out all.onnx")  # which checks its answers against the model's


@pytest.mark.parametrize(
    ("options", "config"),
    [
        ("", "flip: false"),
        ("", "rotations: false"),
        ("--preset quick", "{}"),
        ("--loss sigmoid", "{}"),
    ],
)
def test_where_it_is_left_out(options, config, monkeypatch):
    monkeypatch.setattr(rotations, "_FEWEST_IMAGES", 10)
    Path("config.yaml").write_text(config)
    data = f"--data {photo_tree('photos', count=5)} --epochs 1"
    cilkit(f"train-base {data} {options} --config config.yaml --out m")
    assert len(manifest("m")["metrics"]["losses"]) == 1
    assert "rotations" not in manifest("m")["backbone"]


def test_it_is_refused_for_a_pretrained_network(tiny):
    Path("config.yaml").write_text("rotations: true")
    command = f"train-base --data digits --backbone {tiny} --config config.yaml --out m"
    assert "from scratch" in refused(command)


def test_the_stored_mark_makes_the_earlier_levels_square_roots():
    network = backbones.create(Network(), 16)
    images = torch.randint(256, (3, 3, 16, 16), dtype=torch.uint8)
    plain = Anchored(network, levels=True).describe(images).detach()
    network.spec["rotations"] = True
    marked = Anchored(network, levels=True).describe(images).detach()
    levels = slice(-network.width)
    torch.testing.assert_close(marked[:, levels].square(), plain[:, levels])
    assert torch.equal(marked[:, -network.width :], plain[:, -network.width :])
