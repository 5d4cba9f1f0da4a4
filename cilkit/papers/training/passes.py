"""One pass of an extractor over images, with progress, and shared between processes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch import Tensor

from cilkit.papers.training.extractors import Extractor
from cilkit.papers.training.images import ImageSet
from cilkit.progress import track
from cilkit.runtime import ranks
from cilkit.runtime.allocator import trimming


@dataclass(frozen=True)
class FeatureBatch:
    features: Tensor  # on the runtime's device, as are the labels
    labels: Tensor
    positions: slice  # of these images in the whole set


def extract(
    extractor: Extractor,
    images: ImageSet,
    description: str,
    state: Sequence[object] | None = None,
) -> Iterator[FeatureBatch]:
    """Yield the images' features in order, a batch at a time, under a bar with this description.

    `state` lists all that the caller changes with each batch. Given that, the pass is checkpointed,
    and a resumed one leaves out the batches that the restored state accounts for.
    """
    runtime = extractor.runtime
    size = extractor.batch_size
    batches = list(images.batches(size))
    if extractor.waits_for_loading and not ranks.joined():
        features_of = reading_ahead(extractor, batches)
    else:
        features_of = ranks.in_turn(extractor, batches)

    if state is None:
        numbers = _with_progress(description, batches)
    else:
        numbers = runtime.checkpoint.loop(description, len(batches), len(images), state)
    for number in trimming(numbers):
        yield FeatureBatch(
            features=features_of(number).to(runtime.device),
            labels=batches[number].labels.to(runtime.device),
            positions=slice(number * size, (number + 1) * size),
        )


def extract_all(extractor: Extractor, images: ImageSet, description: str) -> Tensor:
    """Every image's features at once, on the CPU."""
    return torch.cat([batch.features.cpu() for batch in extract(extractor, images, description)])


def reading_ahead(extractor: Extractor, batches: list[ImageSet]) -> Callable[[int], Tensor]:
    """Gives a batch's features by its number, while another thread decodes the next batch."""
    pool = ThreadPoolExecutor(1)  # its thread ends when the function is dropped
    ahead: dict[int, ImageSet] = {}

    def features_of(number: int) -> Tensor:
        batch = ahead.pop(number, batches[number])
        if batch.files is not None and number + 1 < len(batches):
            ahead[number + 1] = batches[number + 1].loading(pool)
        return extractor(batch)

    return features_of


def _with_progress(description: str, batches: list[ImageSet]) -> Iterator[int]:
    with track(description, sum(map(len, batches))) as advance:
        for number, batch in enumerate(batches):
            yield number
            advance(len(batch))
