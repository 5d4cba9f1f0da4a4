"""DCGAN's generator and critic (Radford et al. 2016), for any image size."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn


def _layout(side: int, width: int) -> tuple[int, list[int]]:
    """The side of the smallest map, and the channels at each scale from the largest down."""
    halvings = max(1, round(math.log2(side / 4)))
    channels = [width * min(2**level, 8) for level in range(halvings)]
    return math.ceil(side / 2**halvings), channels


class Generator(nn.Module):
    """Latent vectors to images in −1..1.

    With `classes`, the vector has that many more entries, and their largest chooses the class. So
    plain noise draws every class equally often.
    """

    def __init__(self, side: int, width: int, latent: int, classes: int = 0) -> None:
        super().__init__()
        self.side = side
        self.latent = latent + classes
        self.classes = classes
        smallest, channels = _layout(side, width)
        layers: list[nn.Module] = [
            nn.Linear(self.latent, channels[-1] * smallest**2, bias=False),
            nn.Unflatten(1, (channels[-1], smallest, smallest)),
        ]
        for inputs, outputs in pairwise([*reversed(channels), 3]):
            double = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=outputs == 3)
            layers += [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), double]
        self.layers = nn.Sequential(*layers, nn.Tanh())
        self.to(memory_format=torch.channels_last)

    def labels(self, latents: Tensor) -> Tensor:
        """The class that each latent vector asks for."""
        return latents[:, -self.classes :].argmax(1)

    def forward(self, latents: Tensor) -> Tensor:
        if self.classes:
            noise = latents[:, : -self.classes]
            chosen = nn.functional.one_hot(self.labels(latents), self.classes)
            latents = torch.cat([noise, chosen * noise.shape[1] ** 0.5], 1)  # as loud as the noise
        return self.layers(latents)[:, :, : self.side, : self.side]

    @torch.no_grad()
    def images(self, latents: Tensor) -> Tensor:
        """The generated images as uint8."""
        return ((self(latents) + 1) * 127.5).round().byte()


def critic(side: int, width: int, batch_norm: bool, classes: int = 0) -> nn.Module:
    """One score for any image, then one for each class.

    A gradient penalty is taken for each image alone, so it rules out batch norm.
    """
    _, channels = _layout(side, width)
    layers: list[nn.Module] = []
    for level, (inputs, outputs) in enumerate(pairwise([3, *channels])):
        layers.append(nn.Conv2d(inputs, outputs, 4, 2, 1))
        if batch_norm and level > 0:
            layers.append(nn.BatchNorm2d(outputs))
        layers.append(nn.LeakyReLU(0.2))
        side //= 2
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels[-1] * side**2, 1 + classes))
    return network.to(memory_format=torch.channels_last)
