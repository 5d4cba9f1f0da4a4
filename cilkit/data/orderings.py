"""The four stream orderings of Hayes and Kanan 2020."""

import torch
from torch import Tensor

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
        instances, instance = clips[:, 0].unique(return_inverse=True)
        in_time = clips[:, 1].argsort(stable=True)
        order = in_time[torch.randperm(len(instances))[instance[in_time]].argsort(stable=True)]
    return order[labels[order].argsort(stable=True)] if ordering.startswith("class") else order
