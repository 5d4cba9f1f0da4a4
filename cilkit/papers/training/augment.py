"""Augmentation of a whole batch at once, on its device."""

import torch
from torch import Tensor

from cilkit.settings.schemas import Recipe


def augment(images: Tensor, recipe: Recipe) -> Tensor:
    """Shift, mirror and jitter (N, 3, H, W) images at random, on a scale of 0 to 255."""
    if images.ndim == 2:  # ready vectors
        return images
    count, _, height, width = images.shape
    rows = _shifted(count, height, recipe.shift, images.device)
    columns = _shifted(count, width, recipe.shift, images.device)
    if recipe.flip:
        mirrored = torch.rand(count, 1, device=images.device) < 0.5
        columns = torch.where(mirrored, columns.flip(1), columns)
    each = torch.arange(count, device=images.device)[:, None, None]
    # One gather crops and mirrors, and its result is channels-last.
    images = images.permute(0, 2, 3, 1)[each, rows[:, :, None], columns[:, None, :]]
    return _jitter(images.permute(0, 3, 1, 2), recipe.jitter)


def _shifted(count: int, length: int, share: float, device: torch.device) -> Tensor:
    """For each image, pixel positions moved by a random offset and reflected at the edges."""
    reach = round(length * share)
    offsets = torch.randint(-reach, reach + 1, (count, 1), device=device)
    moved = (torch.arange(length, device=device) + offsets).abs()
    return torch.minimum(moved, 2 * (length - 1) - moved)


def _jitter(images: Tensor, strength: float) -> Tensor:
    if not strength:
        return images
    draws = torch.rand(2, len(images), 1, 1, 1, device=images.device)
    contrast, brightness = strength * (2 * draws - 1)
    pixels = images.float()
    level = pixels.mean((1, 2, 3), keepdim=True)
    return ((pixels - level) * (1 + contrast) + level + 128 * brightness).clamp(0, 255)
