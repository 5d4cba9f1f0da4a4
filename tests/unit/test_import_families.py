"""Weights files of every torchvision family, and of the libraries' older releases."""

import re
import warnings
from collections import OrderedDict
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision import models

from cilkit.errors import InputError
from cilkit.networks import backbones, classifiers
from cilkit.networks.backbones.checks import smooth_pictures
from cilkit.settings.importing import Source, View

FILE = Path("weights.pth")
# The smallest member of each family, and the smallest images that it takes.
SIDES = {
    "alexnet": 64,
    "convnext_tiny": 32,
    "densenet121": 32,
    "efficientnet_b0": 32,
    "efficientnet_v2_s": 32,
    "googlenet": 32,
    "inception_v3": 80,
    "maxvit_t": 224,
    "mnasnet0_5": 32,
    "mobilenet_v2": 32,
    "mobilenet_v3_small": 32,
    "regnet_y_400mf": 32,
    "resnet18": 32,
    "shufflenet_v2_x0_5": 32,
    "squeezenet1_1": 32,
    "swin_t": 32,
    "swin_v2_t": 32,
    "vgg11": 32,
    "vit_b_32": 32,
}


@pytest.fixture(autouse=True)
def without_initialising(monkeypatch):
    """Drawing weights that are then replaced would take most of the time."""
    for name in ("kaiming_uniform_", "kaiming_normal_", "trunc_normal_", "normal_", "uniform_"):
        monkeypatch.setattr(nn.init, name, lambda tensor, *_, **__: tensor)
    monkeypatch.setattr(nn.init, "xavier_uniform_", lambda tensor, *_, **__: tensor)


def network_of(architecture, **arguments):
    if architecture.startswith("vit"):
        arguments["image_size"] = 32
    if architecture in ("googlenet", "inception_v3"):
        arguments = {"init_weights": False, "transform_input": True, **arguments}
    return models.get_model(architecture, num_classes=3, **arguments)


@torch.no_grad()
def trained(network, side=32):
    """With random weights, and norms that suit them, so that the logits depend on the image."""
    for name, weight in network.named_parameters():
        if weight.ndim == 1:
            weight.data = 0.1 * torch.randn(len(weight)) + (0 if "bias" in name else 0.5)
        else:  # overlapping rows keep the file small
            rows, width = len(weight), weight[0].numel()
            values = torch.randn(rows + width) / width**0.5
            weight.data = values.as_strided((rows, width), (1, 1)).view(weight.shape)
    norms = [layer for layer in network.eval().modules() if isinstance(layer, nn.BatchNorm2d)]
    for layer in norms:
        layer.train().momentum = 1
    if norms:
        channels = next(m for m in network.modules() if isinstance(m, nn.Conv2d)).in_channels
        network(smooth_pictures((side, side), 2 if side > 100 else 8)[:, :channels] / 64 - 2)
    return network.eval()


@torch.no_grad()
def assert_imports_as(network, name, side=32, **options):
    ours = classifiers.load(Source(name, FILE, **options), View(image_size=side))
    batch = smooth_pictures((side, side), 2)
    theirs = network(ours.backbone.standardise(batch))
    logits = ours.backbone(batch) @ ours.weight.T + ours.bias
    between_images = (theirs[0] - theirs[1]).abs().max()
    assert (logits - theirs).abs().max() < 0.01 * between_images
    return ours.backbone


def as_first_published(state):
    """DenseNet's and ViT's layers had other names, and norms did not count their batches."""
    older = {}
    for name, tensor in state.items():
        name = re.sub(r"(denselayer\d+\.(?:norm|conv))([12])", r"\1.\2", name)
        name = re.sub(r"(encoder_layer_\d+\.mlp)\.0", r"\1.linear_1", name)
        older[re.sub(r"(encoder_layer_\d+\.mlp)\.3", r"\1.linear_2", name)] = tensor
    return {name: tensor for name, tensor in older.items() if "num_batches" not in name}


def test_no_family_is_left_out():
    def families(names):
        return {models.get_model_builder(name).__module__ for name in names}

    assert families(SIDES) == families(models.list_models(models))


@pytest.mark.parametrize(("architecture", "side"), SIDES.items())
def test_a_torchvision_family_gives_its_own_logits(architecture, side):
    network = trained(network_of(architecture), side)
    state = network.state_dict()
    is_renamed = architecture in ("densenet121", "vit_b_32")
    torch.save(as_first_published(state) if is_renamed else state, FILE)
    assert_imports_as(network, f"torchvision:{architecture}", side)


def test_a_googlenet_that_started_from_no_weights_takes_its_input_as_it_is():
    network = trained(network_of("googlenet", transform_input=False))
    torch.save(network.state_dict(), FILE)
    assert_imports_as(network, "torchvision:googlenet", transform_input=False)


def test_the_first_mnasnet_is_known_without_its_metadata_and_is_stored():
    network = network_of("mnasnet0_5")
    nothing = OrderedDict()
    nothing._metadata = {"": {"version": 1}}
    with warnings.catch_warnings(action="ignore"):
        network.load_state_dict(nothing, strict=False)
    state = trained(network).state_dict()
    save_file({f"module.{name}": tensor.contiguous() for name, tensor in state.items()}, FILE)
    backbone = assert_imports_as(network, "torchvision:mnasnet0_5")
    stored = backbones.restore(backbone.spec, backbone.preprocessing, dict(backbone.weights()))
    assert stored.fingerprint() == backbone.fingerprint()


def test_a_first_layer_for_grey_images_is_found():
    network = network_of("shufflenet_v2_x0_5")
    network.conv1[0] = nn.Conv2d(1, 24, 3, 2, 1, bias=False)
    torch.save(trained(network).state_dict(), FILE)
    assert_imports_as(network, "torchvision:shufflenet_v2_x0_5")


def test_timms_older_names_load():
    small = {"embed_dim": 8, "depths": (1, 1), "num_heads": (1, 2), "window_size": 4}
    architecture = "swin_tiny_patch4_window7_224"
    network = trained(timm.create_model(architecture, num_classes=3, img_size=32, **small))
    state = {
        name.replace("head.fc", "head").replace("1.downsample", "0.downsample"): tensor
        for name, tensor in network.state_dict().items()
    }
    state["layers.0.blocks.0.attn_mask"] = torch.zeros(4, 16, 16)
    torch.save({"model": state, "args": {"model_kwargs": small}}, FILE)
    assert_imports_as(network, f"timm:{architecture}")


def test_a_layer_that_timm_would_drop_is_refused():
    state = timm.create_model("test_vit", num_classes=3).state_dict()
    torch.save(state | {"pre_logits.fc.weight": torch.ones(64, 64)}, FILE)
    with pytest.raises(InputError, match="no place for 'pre_logits"):
        classifiers.load(Source("timm:test_vit", FILE), View())
