"""Whether generated images give training images away. docs/privacy.md explains the tests."""

from dataclasses import dataclass
from typing import Any

import torch
from scipy import stats
from torch import Tensor

from cilkit.papers.training.images import ImageSet
from cilkit.progress import track

_COPY_RATIO = 0.6
_EXACT_COPY_RATIO = 0.2
_MOST_CONTROLS = 1000
_TELLING_AUROC = 0.7
_SIGNIFICANCE = 0.00135  # the chance of lying three standard errors above the mean


@dataclass(frozen=True)
class Closeness:
    """For each image: how far the nearest training and held-out images are, and which they are."""

    to_training: Tensor
    training_neighbour: Tensor
    to_held_out: Tensor
    held_out_neighbour: Tensor

    def __getitem__(self, images: slice) -> "Closeness":
        return Closeness(
            self.to_training[images],
            self.training_neighbour[images],
            self.to_held_out[images],
            self.held_out_neighbour[images],
        )

    @property
    def ratios(self) -> Tensor:
        """Near 0 for a copy of a training image, and near 1 for an image that owes it nothing."""
        return (self.to_training + 1e-3) / (self.to_held_out + 1e-3)

    @property
    def is_copy(self) -> Tensor:
        return self.ratios < _COPY_RATIO

    @property
    def copy_share(self) -> float:
        return float(self.is_copy.double().mean())

    def summary(self) -> dict[str, Any]:
        """The figures of `audit --json`."""
        return {
            "count": len(self.ratios),
            "median_distance": float(self.to_training.median()),
            "smallest_distance": float(self.to_training.min()),
            "copy_share": self.copy_share,
            "distances": self.to_training.tolist(),
        }


@dataclass(frozen=True)
class Comparison:
    """How near generated samples come to the training images, beside how near unseen ones do."""

    samples: Closeness
    controls: Closeness  # held-out images, which nothing has copied
    training_to_samples: Tensor  # each image's distance to the nearest sample
    held_out_to_samples: Tensor

    @property
    def copies(self) -> bool:
        """One all but exact copy, or clearly more copies than the controls put down to chance."""
        if self.samples.ratios.min() < min(_EXACT_COPY_RATIO, float(self.controls.ratios.min())):
            return True
        chance = self.controls.copy_share
        margin = max(0.01, 4 / len(self.controls.ratios))
        return self.samples.copy_share > min(2 * chance + margin, (1 + chance) / 2)

    @property
    def auroc(self) -> float:
        """The chance that the samples come nearer to a training image than to a held-out one."""
        pairs = len(self.training_to_samples) * len(self.held_out_to_samples)
        return float(self._mann_whitney().statistic) / pairs

    @property
    def reveals_members(self) -> bool:
        """Whether nearness to the samples marks training images. Noisy copies do not escape it."""
        return self.auroc > _TELLING_AUROC and bool(self._mann_whitney().pvalue < _SIGNIFICANCE)

    def _mann_whitney(self) -> Any:
        """Tests whether held-out images lie farther from the samples than training images do."""
        return stats.mannwhitneyu(
            self.held_out_to_samples.double().numpy(),
            self.training_to_samples.double().numpy(),
            alternative="greater",
            method="asymptotic",
            use_continuity=False,
        )


@dataclass(frozen=True)
class _Nearest:
    distances: Tensor  # from each query to its nearest image
    positions: Tensor  # of those images
    to_samples: Tensor  # from each image to its nearest sample


def compare(samples: Tensor, training: ImageSet, held_out: ImageSet) -> Comparison:
    """Measure uint8 samples against the images that their generator saw, and some it did not."""
    count = len(samples)
    controls = torch.randperm(len(held_out))[:_MOST_CONTROLS]
    queries = _flat(torch.cat([samples, held_out[controls].load()]))
    own_positions = torch.cat([torch.full((count,), -1), controls])
    in_training = _nearest(queries, count, training, None)
    in_held_out = _nearest(queries, count, held_out, own_positions)
    closeness = Closeness(
        in_training.distances, in_training.positions, in_held_out.distances, in_held_out.positions
    )
    return Comparison(
        samples=closeness[:count],
        controls=closeness[count:],
        training_to_samples=in_training.to_samples,
        held_out_to_samples=in_held_out.to_samples,
    )


def _flat(images: Tensor) -> Tensor:
    """Rows whose distance is the root-mean-square difference of pixels in 0..1."""
    return (images.flatten(1) / 255 - 0.5) / images[0].numel() ** 0.5


def _nearest(
    queries: Tensor, samples: int, images: ImageSet, own_positions: Tensor | None
) -> _Nearest:
    """The first `samples` queries are samples. One that is among the images skips itself."""
    least = torch.full((len(queries),), torch.inf)
    nearest = torch.zeros(len(queries), dtype=torch.long)
    to_samples = []
    with track("Comparing", len(images)) as advance:
        for positions in torch.arange(len(images)).split(512):
            distances = torch.cdist(queries, _flat(images[positions].load()))
            if own_positions is not None:
                distances[own_positions[:, None] == positions] = torch.inf
            found = distances.min(1)
            nearest = torch.where(found.values < least, positions[found.indices], nearest)
            least = least.minimum(found.values)
            to_samples.append(distances[:samples].amin(0))
            advance(len(positions))
    return _Nearest(least, nearest, torch.cat(to_samples))
