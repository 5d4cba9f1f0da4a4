"""One pass over images, for what outlives them."""

from collections.abc import Callable

import torch
from torch import Tensor

from cilkit.data.images import ImageSet
from cilkit.heads.statistics import ClassStatistics
from cilkit.passes import one_pass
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
    every: tuple[list[Tensor], slice] | None = None,
) -> dict[int, Tensor]:
    """Add the images to `statistics`, and return by class the first features of some of them.

    `every` is a list that also gets these columns of all the images, a batch at a time.
    """
    by_class = images.by_class()
    statistics.make_room(max(by_class) + 1)
    is_example = torch.zeros(len(images), dtype=torch.bool)
    each = _MOST_NUMBERS // (len(by_class) * example_width)
    each = min(_MOST_EXAMPLES, max(_FEWEST_EXAMPLES, each))
    for members in by_class.values():
        is_example[members[:: -(-len(members) // each)]] = True
    batches, wanted = list(images.batches(batch_size)), is_example.split(batch_size)
    found: list[Tensor] = []
    state = statistics, found, every[0] if every else []
    for step, features in one_pass(
        "Summarising classes", lambda batch: describe(batch.load()), batches, runtime, state
    ):
        statistics.add(features, batches[step].labels.to(runtime.device))
        found.append(features[wanted[step], :example_width].cpu())
        if every:
            every[0].append(features[:, every[1]].cpu().clone())
    examples, groups = torch.cat(found), images[is_example].by_class()
    return {label: examples[members] for label, members in groups.items()}
