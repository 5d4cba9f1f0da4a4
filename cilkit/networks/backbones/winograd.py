"""A 3×3 convolution that trains faster on a CPU, by Winograd's F(4×4, 3×3).

It needs a quarter of the multiplications (Lavin and Gray 2016). That pays on small maps with many
channels, where the transforms cost little. Weights and results are those of `nn.Conv2d`, apart from
rounding. benchmarks/winograd.py measures the gain.

Each 4×4 tile of the output comes from a 6×6 tile d of the input and a filter g, as
Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A. Summed over the input channels, each of the 36 products in the brackets
is one matrix product.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

_OUTPUT_TILE = 4
_INPUT_TILE = 6
_POINTS = _INPUT_TILE * _INPUT_TILE

# Below these, or on other maps, the transforms cost more than they save.
_MAP_SIZES = ((4, 4), (8, 8))
_FEWEST_CHANNELS = 64
_FEWEST_IMAGES = 16

# fmt: off
_INPUT_TRANSFORM = torch.tensor([  # Bᵀ
    [4.0, 0, -5,  0, 1, 0],
    [0,  -4, -4,  1, 1, 0],
    [0,   4, -4, -1, 1, 0],
    [0,  -2, -1,  2, 1, 0],
    [0,   2, -1, -2, 1, 0],
    [0,   4,  0, -5, 0, 1],
])
_OUTPUT_TRANSFORM = torch.tensor([  # Aᵀ
    [1.0, 1,  1, 1,  1, 0],
    [0,   1, -1, 2, -2, 0],
    [0,   1,  1, 4,  4, 0],
    [0,   1, -1, 8, -8, 1],
])
_FILTER_TRANSFORM = torch.tensor([  # G
    [ 6,  0,  0],
    [-4, -4, -4],
    [-4,  4, -4],
    [ 1,  2,  4],
    [ 1, -2,  4],
    [ 0,  0, 24],
]) / 24
# fmt: on
_FILTER_TRANSFORM_2D = torch.kron(_FILTER_TRANSFORM, _FILTER_TRANSFORM)  # for a flattened filter


@cache
def _tilings(side: int) -> tuple[Tensor, Tensor]:
    """A matrix that pads, tiles and transforms one axis of a map, and one that joins the tiles."""
    tiles = side // _OUTPUT_TILE
    with torch.inference_mode(False):  # they are cached, and training may use them later
        into_tiles = torch.zeros(_INPUT_TILE, tiles, side + 2)
        out_of_tiles = torch.zeros(side, _INPUT_TILE, tiles)
        for tile in range(tiles):
            start = _OUTPUT_TILE * tile
            into_tiles[:, tile, start : start + _INPUT_TILE] = _INPUT_TRANSFORM
            out_of_tiles[start : start + _OUTPUT_TILE, :, tile] = _OUTPUT_TRANSFORM
        without_padding = into_tiles[..., 1:-1]  # the padding is zeros, so it adds nothing
        return without_padding.flatten(0, 1).contiguous(), out_of_tiles.flatten(1)


def _along_both_axes(matrix: Tensor, maps: Tensor) -> Tensor:
    """Apply the matrix along the height and the width of (height, width, ...) maps."""
    new_side, side = matrix.shape
    along_height = (matrix @ maps.reshape(side, -1)).view(new_side, side, -1)
    return torch.bmm(matrix.contiguous().expand(new_side, new_side, side), along_height)


def _as_maps(images: Tensor) -> Tensor:
    """From (count, channels, height, width) to (height, width, count, channels)."""
    return images.permute(2, 3, 0, 1)


def _as_images(maps: Tensor, side: int, count: int) -> Tensor:
    images = maps.view(side, side, count, -1).permute(2, 3, 0, 1)
    return images.contiguous(memory_format=torch.channels_last)


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor) -> Tensor:
        count, inputs, side, _ = images.shape
        tiles = side // _OUTPUT_TILE
        into_tiles, out_of_tiles = _tilings(side)

        filters = _FILTER_TRANSFORM_2D @ weight.permute(2, 3, 1, 0).reshape(9, -1)
        # One copy for each row of tiles, which lines the filters up with the patches.
        filters = filters.view(_INPUT_TILE, 1, -1).expand(_INPUT_TILE, tiles, -1)
        filters = filters.reshape(_POINTS * tiles, inputs, -1)
        patches = _along_both_axes(into_tiles, _as_maps(images)).view(_POINTS * tiles, -1, inputs)
        ctx.save_for_backward(filters, patches)

        products = torch.bmm(patches, filters)
        return _as_images(_along_both_axes(out_of_tiles, products), side, count)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Each step of `forward`, transposed. `by_x` is the gradient of the loss by x."""
        filters, patches = ctx.saved_tensors
        count, outputs, side, _ = gradient.shape
        tiles = side // _OUTPUT_TILE
        into_tiles, out_of_tiles = _tilings(side)

        by_products = _along_both_axes(out_of_tiles.T, _as_maps(gradient))
        by_products = by_products.view(_POINTS * tiles, -1, outputs)

        by_copies = torch.bmm(patches.mT, by_products).view(_INPUT_TILE, tiles, -1)
        by_filters = by_copies.sum(1).view(_POINTS, -1)
        by_weight = (_FILTER_TRANSFORM_2D.T @ by_filters).view(3, 3, -1, outputs)

        by_maps = _along_both_axes(into_tiles.T, torch.bmm(by_products, filters.mT))
        return _as_images(by_maps, side, count), by_weight.permute(3, 2, 0, 1)


class Conv3x3(nn.Conv2d):
    """A 3×3 convolution with padding and no bias, which takes Winograd's way where that pays."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        # Asked first, because a look at the batch's size would fix it in the exported graph.
        if not torch.compiler.is_exporting() and self._winograd_pays(input):
            return _Winograd.apply(input, self.weight)
        return super().forward(input)

    def _winograd_pays(self, images: Tensor) -> bool:
        return (
            images.shape[2:] in _MAP_SIZES
            and self.in_channels >= _FEWEST_CHANNELS
            and len(images) >= _FEWEST_IMAGES
            and images.is_cpu
            and not torch.is_autocast_enabled("cpu")
        )
