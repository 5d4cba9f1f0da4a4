"""A 3×3 convolution that trains faster on a CPU, by Winograd's F(4×4, 3×3).

It needs a quarter of the multiplications (Lavin and Gray 2016). That pays on small maps with many
channels, where the transforms cost little. Weights and results are those of `nn.Conv2d`.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

_INPUT = torch.tensor([
    [4.0, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1],
])  # fmt: skip
_OUTPUT = torch.tensor([
    [1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1],
])  # fmt: skip
_FILTER = (
    torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_FILTER_2D = torch.kron(_FILTER, _FILTER)


@cache
def _tilings(side: int) -> tuple[Tensor, Tensor]:
    """Matrices that pad, tile and transform one axis, and that undo it."""
    tiles = side // 4
    with torch.inference_mode(False):
        into, out_of = torch.zeros(6, tiles, side + 2), torch.zeros(side, 6, tiles)
        for tile in range(tiles):
            into[:, tile, 4 * tile : 4 * tile + 6] = _INPUT
            out_of[4 * tile : 4 * tile + 4, :, tile] = _OUTPUT
        return into[..., 1:-1].flatten(0, 1).contiguous(), out_of.flatten(1)


def _both_axes(matrix: Tensor, maps: Tensor) -> Tensor:
    """Apply the matrix along the height and the width of (height, width, ...) maps."""
    after, before = matrix.shape
    half = (matrix @ maps.reshape(before, -1)).view(after, before, -1)
    return torch.bmm(matrix.contiguous().expand(after, after, before), half)


def _as_images(maps: Tensor, side: int, count: int) -> Tensor:
    images = maps.view(side, side, count, -1).permute(2, 3, 0, 1)
    return images.contiguous(memory_format=torch.channels_last)


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor) -> Tensor:
        count, inputs, side, _ = images.shape
        tiles, (into, out_of) = side // 4, _tilings(side)
        filters = _FILTER_2D @ weight.permute(2, 3, 1, 0).reshape(9, -1)
        filters = filters.view(6, 1, -1).expand(6, tiles, -1).reshape(36 * tiles, inputs, -1)
        patches = _both_axes(into, images.permute(2, 3, 0, 1)).view(36 * tiles, -1, inputs)
        ctx.save_for_backward(filters, patches)
        return _as_images(_both_axes(out_of, torch.bmm(patches, filters)), side, count)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        filters, patches = ctx.saved_tensors
        count, outputs, side, _ = gradient.shape
        tiles, (into, out_of) = side // 4, _tilings(side)
        products = _both_axes(out_of.T, gradient.permute(2, 3, 0, 1)).view(36 * tiles, -1, outputs)
        by_filter = torch.bmm(patches.mT, products).view(6, tiles, -1).sum(1).view(36, -1)
        by_weight = (_FILTER_2D.T @ by_filter).view(3, 3, -1, outputs).permute(3, 2, 0, 1)
        by_image = _both_axes(into.T, torch.bmm(products, filters.mT))
        return _as_images(by_image, side, count), by_weight


class Conv3x3(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return super().forward(input)
        pays = input.shape[2:] in ((4, 4), (8, 8)) and self.in_channels >= 64 and len(input) >= 16
        if pays and input.is_cpu and not torch.is_autocast_enabled("cpu"):
            return _Winograd.apply(input, self.weight)
        return super().forward(input)
