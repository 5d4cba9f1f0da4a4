"""What every backbone family must do, chosen by what it declares."""

import json
import shutil
import socket
import subprocess
import sys
from importlib import import_module

import pytest
import tiny_checkpoints
import torch

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.networks import backbones
from cilkit.settings.backbones import BACKBONE_HELP, FAMILIES, family_of
from cilkit.settings.schemas import Network

# A family that takes any name needs a small member here. It is saved in the folder given.
EXAMPLES = {"timm": tiny_checkpoints.timm_vit, "hf": tiny_checkpoints.dinov2}
SIDE = 32

pytestmark = pytest.mark.usefixtures("tiny_aliases")
CHOICES = [family for family in FAMILIES.values() if not family.only_imported]
every_family = pytest.mark.parametrize("family", CHOICES, ids=lambda f: f.name)
image_families = pytest.mark.parametrize(
    "family", [family for family in CHOICES if family.takes_images], ids=lambda f: f.name
)


def member(family):
    return family.names[0] if family.names else EXAMPLES[family.name]("local").backbone


def create(name, **options):
    if not family_of(name).takes_images:
        return backbones.for_vectors(SIDE)
    return backbones.create(Network(backbone=name, **options), SIDE)


def inputs(backbone):
    if backbone.preprocessing is None:
        return torch.randn(3, backbone.width)
    return torch.randint(256, (3, 3, *backbone.preprocessing.size), dtype=torch.uint8)


def through_json(backbone):
    spec = json.loads(json.dumps(backbone.spec))
    preprocessing = backbone.preprocessing
    if preprocessing is not None:
        preprocessing = Preprocessing.from_json(json.loads(json.dumps(preprocessing.to_json())))
    return backbones.restore(spec, preprocessing, backbone.weights())


@every_family
def test_a_backbone_is_restored_offline_with_the_same_features(family, monkeypatch):
    name = member(family)
    backbone = create(name)
    assert family_of(name) is family
    assert (backbone.preprocessing is not None) == family.takes_images
    batch = inputs(backbone)
    features = backbone.describe(batch)
    assert features.shape == (3, backbone.width)

    shutil.rmtree("local", ignore_errors=True)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))
    restored = through_json(backbone)
    assert torch.equal(restored.describe(batch), features)
    assert restored.fingerprint() == backbone.fingerprint()
    assert restored.replayable == backbone.replayable


@every_family
def test_features_depend_on_the_image_alone(family):
    backbone = create(member(family))
    batch = inputs(backbone)
    features = backbone.describe(batch)
    assert torch.equal(backbone.describe(batch), features)
    torch.testing.assert_close(backbone.describe(batch[1:2]), features[1:2])
    assert not torch.allclose(features[0], features[1])


@image_families
def test_only_a_pretrained_family_gives_the_same_network_under_every_seed(family):
    name = member(family)
    fingerprints = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        fingerprints.append(create(name).fingerprint())
    first, again, other = fingerprints
    assert first == again
    assert (first == other) == family.pretrained


@image_families
def test_every_network_setting_is_applied_stored_and_part_of_the_fingerprint(family):
    name = member(family)
    settings = {"image_size": 48, "fit": "pad", "pixel_range": (100, 900), "mirror": True}
    fingerprints = set()
    for chosen in ({}, *({key: value} for key, value in settings.items()), settings):
        torch.manual_seed(0)
        backbone = create(name, **chosen)
        fingerprints.add(backbone.fingerprint())
    assert len(fingerprints) == len(settings) + 2

    for copy in (through_json(backbone), backbones.untrained(backbone)):
        assert copy.preprocessing.size == (48, 48)
        assert copy.preprocessing.fit == "pad"
        assert copy.preprocessing.pixel_range == (100, 900)
        batch = inputs(copy)
        torch.testing.assert_close(copy.describe(batch.flip(3)), copy.describe(batch))


@image_families
def test_reading_earlier_stages_leaves_the_features_as_they_are(family):
    backbone = create(member(family))
    batch = inputs(backbone)
    levels, features = backbone.embed_levels(backbone.standardise(batch))
    assert 1 <= len(levels) <= 3
    torch.testing.assert_close(features, backbone(batch))


@image_families
def test_help_lists_the_family(family):
    assert all(choice in BACKBONE_HELP for choice in family.choices)


def test_the_scratch_family_declares_the_networks_that_it_has():
    family = FAMILIES["scratch"]
    assert family.names == tuple(import_module(family.module).SCRATCH)


@pytest.mark.parametrize("name", ["", "wdie", "timm", "timm:", "scratch:wide", "torch:resnet18"])
def test_a_name_of_no_family_is_refused_with_the_choices(name):
    with pytest.raises(InputError, match=r"Unknown backbone.*'hf:OWNER/NAME'"):
        family_of(name)


def test_the_declarations_are_read_without_torch():
    check = "import sys, cilkit.settings.backbones; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
