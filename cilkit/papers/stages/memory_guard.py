"""Refuses work that cannot fit in memory, before it starts."""

import torch

from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.methods.lesson import MemoryNeed
from cilkit.papers.resolve import StreamSettings
from cilkit.runtime.memory import Limit, check_fits
from cilkit.settings.schemas import Memory

_COPIES_TO_SAVE = 3  # the tensor, its contiguous copy and the file's bytes
_COPIES_TO_SELECT = 2  # the features in batches, and joined


def check_stream(
    settings: StreamSettings, classes: int, width: int, images: int, runtime: Runtime
) -> None:
    """For a streaming head that will learn this many images, of `width` features each."""
    head = settings.head
    needed = head.working_bytes(settings.head_options, classes, width, images)
    what = f"--head {head.name} with {classes:,} classes"
    _check(what, needed, runtime.device, head.memory_remedy)


def check_need(need: MemoryNeed | None, runtime: Runtime) -> None:
    """For what a method declares."""
    if need:
        _check(need.what, need.size, runtime.device, need.remedy)


def check_exemplars(memory: Memory, images: int, backbone: Backbone) -> None:
    """For the exemplars that will be kept of this many images, and the features to select by."""
    if not memory.memory:
        return
    kept = images if memory.memory == "all" else min(images, memory.memory)
    vector_bytes = 4 * backbone.width
    if backbone.preprocessing is None:
        exemplar_bytes = vector_bytes
    else:
        height, width = backbone.preprocessing.size
        exemplar_bytes = 3 * height * width
    needed = _COPIES_TO_SAVE * kept * exemplar_bytes + _COPIES_TO_SELECT * images * vector_bytes
    remedy = "Lower --memory or --image-size, or use the method anchor with --memory 0."
    _check(f"Keeping {kept:,} exemplars", needed, torch.device("cpu"), remedy)


def _check(what: str, needed: int, device: torch.device, remedy: str) -> None:
    limit = None
    if device.type == "cuda":
        limit = Limit(torch.cuda.get_device_properties(device).total_memory, "the GPU has")
    check_fits(what, needed, remedy, limit)
