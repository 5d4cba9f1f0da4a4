"""One pass over images, for what outlives them."""

from collections.abc import Callable

import torch
from torch import Tensor

from cilkit.data.images import ImageSet
from cilkit.heads.statistics import ClassStatistics
from cilkit.runtime import Runtime

_MOST_EXAMPLES = 512  # of one class; more would hardly move its axes
_FEWEST_EXAMPLES, _MOST_NUMBERS = 64, 2**26  # many classes get fewer each


def summarise(
    images: ImageSet,
    describe: Callable[[Tensor], Tensor],
    statistics: ClassStatistics,
    example_width: int,
    batch_size: int,
    runtime: Runtime,
    *state: object,
) -> dict[int, Tensor]:
    """Add the images to `statistics`, and return by class the first features of some of them.

    `state` is what `describe` changes, for checkpoints.
    """
    device, by_class = statistics.counts.device, images.by_class()
    is_example = torch.zeros(len(images), dtype=torch.bool)
    each = _MOST_NUMBERS // (len(by_class) * example_width)
    each = min(_MOST_EXAMPLES, max(_FEWEST_EXAMPLES, each))
    for members in by_class.values():
        is_example[members[:: -(-len(members) // each)]] = True
    batches, found = torch.arange(len(images)).split(batch_size), list[Tensor]()
    parts = statistics, found, *state
    for step in runtime.checkpoint.loop("Summarising classes", len(batches), len(images), parts):
        batch = images[batches[step]]
        features = describe(batch.load())
        statistics.add(features.to(device), batch.labels.to(device))
        found.append(features[is_example[batches[step]], :example_width].cpu())
    examples, groups = torch.cat(found), images[is_example].by_class()
    return {label: examples[members] for label, members in groups.items()}
