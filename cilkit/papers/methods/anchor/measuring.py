"""One pass over images, for all that the head `Gaussians` learns from them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.training.extractors import Extractor
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import extract

_MOST_EXAMPLES = 512  # of one class; more would hardly move its axes
_FEWEST_EXAMPLES = 64  # which is what a class gets when there are very many
_MOST_NUMBERS = 2**26  # in all examples together
_NO_EXAMPLE = -1


@dataclass(frozen=True)
class Measurement:
    statistics: ClassStatistics
    examples: dict[int, Tensor]  # by class, the anchor's features of some of its images
    features: list[Tensor]  # the `kept_columns` of every image, in batches


def measure(
    extractor: Extractor,
    images: ImageSet,
    width: int,
    anchor_width: int,
    kept_columns: slice | None = None,
) -> Measurement:
    """The extractor gives `width` features, of which the first `anchor_width` are the anchor's."""
    chosen = _choose_examples(images, anchor_width)
    sizes = [len(positions) for positions in chosen.values()]
    examples = torch.zeros(sum(sizes), anchor_width)
    example_of_image = torch.full((len(images),), _NO_EXAMPLE)
    example_of_image[torch.cat(list(chosen.values()))] = torch.arange(len(examples))

    statistics = ClassStatistics(width).to(extractor.runtime.device)
    statistics.grow(max(chosen) + 1)
    features: list[Tensor] = []
    for batch in extract(
        extractor, images, "Summarising classes", [statistics, examples, features]
    ):
        statistics.add(batch.features, batch.labels)
        rows = example_of_image[batch.positions]
        is_example = rows != _NO_EXAMPLE
        examples[rows[is_example]] = batch.features[:, :anchor_width].cpu()[is_example]
        if kept_columns:
            features.append(batch.features[:, kept_columns].cpu().clone())
    return Measurement(statistics, dict(zip(chosen, examples.split(sizes), strict=True)), features)


def _choose_examples(images: ImageSet, width: int) -> dict[int, Tensor]:
    """By class, the positions of evenly spaced images."""
    by_class = images.by_class()
    affordable = _MOST_NUMBERS // (len(by_class) * width)
    each = min(_MOST_EXAMPLES, max(_FEWEST_EXAMPLES, affordable))
    return {
        label: positions[:: math.ceil(len(positions) / each)]
        for label, positions in by_class.items()
    }
