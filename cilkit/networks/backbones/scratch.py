"""Networks that start from random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks.backbones.base import Backbone, Spec
from cilkit.networks.backbones.winograd import Conv3x3
from cilkit.settings.schemas import Network

_SMALLEST_DEFAULT_SIDE = 16
_LARGEST_SIDE_FOR_SMALL_STEM = 64


class _Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def _conv_norm_relu(inputs: int, outputs: int, pool: bool = False) -> nn.Sequential:
    layers: list[nn.Module] = [Conv3x3(inputs, outputs)]
    if pool:  # before the norm, which then has a quarter of the work
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    return nn.Sequential(*layers, nn.BatchNorm2d(outputs, momentum=0.2), nn.ReLU(inplace=True))


def _wide(side: int, widths: tuple[int, ...] = (32, 64, 192, 256)) -> nn.Module:
    """Few, wide layers on small maps, which suits a CPU far better than ResNet-32 does."""
    stem, early, middle, late = widths
    return nn.Sequential(
        nn.Conv2d(3, stem, 2, stride=2, bias=False),
        nn.BatchNorm2d(stem, momentum=0.2),
        nn.ReLU(inplace=True),
        _conv_norm_relu(stem, early, pool=True),
        _Residual(_conv_norm_relu(early, early), _conv_norm_relu(early, early)),
        _conv_norm_relu(early, middle, pool=True),
        _conv_norm_relu(middle, late),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


class _CifarBlock(nn.Module):
    """The basic block of He et al. 2016, with the shortcut that has no parameters."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.added_channels = outputs - inputs
        if self.added_channels:  # a block that widens the map also halves its side
            first = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
        else:
            first = Conv3x3(inputs, outputs)
        self.body = nn.Sequential(
            first,
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            Conv3x3(outputs, outputs),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, maps: Tensor) -> Tensor:
        shortcut = maps
        if self.added_channels:
            shortcut = functional.pad(maps[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.added_channels))
        return self.body(maps).add_(shortcut).relu_()  # a CPU waits on memory for new maps


def _resnet32(side: int) -> nn.Module:
    widths = [16] * 6 + [32] * 5 + [64] * 5  # after the stem, and after each of the 15 blocks
    network = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(inplace=True),
        *(_CifarBlock(inputs, outputs) for inputs, outputs in pairwise(widths)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out")
    return network


def _imagenet_resnet(name: str, side: int) -> nn.Module:
    from torchvision import models  # it takes a second or two to load

    network: nn.Module = models.get_model(name)
    network.fc = nn.Identity()
    if side <= _LARGEST_SIDE_FOR_SMALL_STEM:  # the usual one would leave almost nothing
        network.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
        network.maxpool = nn.Identity()
    return network


@dataclass(frozen=True)
class Design:
    """One of the networks that the `scratch` family names."""

    make: Callable[[int], nn.Module]  # takes the side of the input
    largest_side: int  # larger photos are brought to this, unless --image-size says otherwise
    stage_ends: tuple[str, ...]  # the layers whose outputs `embed_levels` gives


_WIDE_STAGES = ("3", "4", "5")
_RESNET_STAGES = ("layer1", "layer2", "layer3")
SCRATCH = {
    "wide": Design(_wide, 64, _WIDE_STAGES),
    "wider": Design(partial(_wide, widths=(32, 96, 256, 384)), 64, _WIDE_STAGES),
    "resnet32": Design(_resnet32, 32, ("7", "12", "15")),
    "resnet18": Design(partial(_imagenet_resnet, "resnet18"), 224, _RESNET_STAGES),
    "resnet34": Design(partial(_imagenet_resnet, "resnet34"), 224, _RESNET_STAGES),
}


class Scratch(Backbone):
    """A network of ours. Its layers run in order, and each step does the same work."""

    @property
    def replayable(self) -> bool:
        return True

    def embed_levels(self, pixels: Tensor) -> tuple[list[Tensor], Tensor]:
        stage_ends = SCRATCH[self.spec["name"]].stage_ends
        levels = []
        maps = pixels
        for name, layer in self.network.named_children():
            maps = layer(maps)
            if name in stage_ends:
                levels.append(maps)
        return levels, maps.flatten(1)


def create(model: str, options: Network, data_size: int) -> Backbone:
    """A random network, for images of their own size as far as the design suits it."""
    design = SCRATCH[model]
    side = options.image_size or max(_SMALLEST_DEFAULT_SIDE, min(data_size, design.largest_side))
    return Scratch(design.make(side), {}, Preprocessing.square(side))


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    """A stored backbone."""
    side, _ = preprocessing.size
    network = SCRATCH[spec["name"]].make(side)
    network.load_state_dict(weights)
    return Scratch(network, spec, preprocessing)
