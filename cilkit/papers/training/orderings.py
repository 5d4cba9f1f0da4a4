"""The four stream orderings of Hayes and Kanan 2020."""

import torch
from torch import Tensor

from cilkit.data.catalog import Catalog
from cilkit.errors import InputError


def stream_order(ordering: str, labels: Tensor, clips: Tensor | None) -> Tensor:
    """Positions in the order they arrive. Classes take turns in the order of their labels."""
    if not ordering.endswith("instance"):
        order = torch.randperm(len(labels))
    elif clips is None:
        raise InputError(
            f"The ordering {ordering!r} needs clips. Give a table with instance and frame "
            "columns, or use --ordering iid or class-iid."
        )
    else:
        order = _clip_by_clip(clips)
    if ordering.startswith("class"):
        return order[labels[order].argsort(stable=True)]
    return order


def _clip_by_clip(clips: Tensor) -> Tensor:
    """The clips in random order, each with its frames in time."""
    numbers, clip_of_frame = clips[:, 0].unique(return_inverse=True)
    turn_of_frame = torch.randperm(len(numbers))[clip_of_frame]
    in_time = clips[:, 1].argsort(stable=True)
    return in_time[turn_of_frame[in_time].argsort(stable=True)]


def check_ordering(ordering: str, catalog: Catalog) -> None:
    """Refuse an ordering that the data cannot give. It draws from the seed, as an order does."""
    clips = None if catalog.clips is None else torch.from_numpy(catalog.clips)
    stream_order(ordering, torch.from_numpy(catalog.labels), clips)
