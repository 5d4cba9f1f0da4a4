"""Whether generated images are copies of training images. docs/privacy.md explains the test."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cilkit.data.images import ImageSet
from cilkit.progress import track

COPY_RATIO = 0.6
_MOST_CONTROLS = 1000


def nearest(queries: Tensor, images: ImageSet, own: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each query's root-mean-square distance to its nearest image, on 0..1, and that position.

    `own` gives each query's own position among the images, which is passed over, or else −1.
    """
    flat = queries.flatten(1) / 255 - 0.5
    best = torch.full((len(flat),), torch.inf)
    where = torch.zeros(len(flat), dtype=torch.long)
    with track("Comparing", len(images)) as advance:
        for positions in torch.arange(len(images)).split(512):
            distances = torch.cdist(flat, images[positions].load().flatten(1) / 255 - 0.5)
            if own is not None:
                distances[own[:, None] == positions] = torch.inf
            found = distances.min(1)
            where = torch.where(found.values < best, positions[found.indices], where)
            best = best.minimum(found.values)
            advance(len(positions))
    return best / flat.shape[1] ** 0.5, where


@dataclass(frozen=True)
class Closeness:
    """For each image: how far the nearest training and held-out images are, and which they are."""

    to_training: Tensor
    training_neighbour: Tensor
    to_held_out: Tensor
    held_out_neighbour: Tensor

    @property
    def ratios(self) -> Tensor:
        return (self.to_training + 1e-3) / (self.to_held_out + 1e-3)

    @property
    def copy_share(self) -> float:
        return float((self.ratios < COPY_RATIO).double().mean())

    def summary(self) -> dict[str, Any]:
        return {
            "count": len(self.ratios),
            "median_distance": float(self.to_training.median()),
            "smallest_distance": float(self.to_training.min()),
            "copy_share": self.copy_share,
        }


def compare(samples: Tensor, training: ImageSet, held_out: ImageSet) -> tuple[Closeness, Closeness]:
    """The samples, and as a control some of the held-out images, which nothing has copied."""
    controls = torch.randperm(len(held_out))[:_MOST_CONTROLS]
    queries = torch.cat([samples, held_out[controls].load()])
    own = torch.cat([torch.full((len(samples),), -1), controls])
    columns = *nearest(queries, training), *nearest(queries, held_out, own)
    return (
        Closeness(*(column[: len(samples)] for column in columns)),
        Closeness(*(column[len(samples) :] for column in columns)),
    )


def memorises(samples: Closeness, controls: Closeness) -> bool:
    """Clearly more copies than chance gives: twice the controls' share, and 1% more."""
    return samples.copy_share > min(2 * controls.copy_share + 0.01, (1 + controls.copy_share) / 2)
