"""One GPU's rates with the networks and image size of ImageNet and MS-Celeb-1M."""

from functools import partial

from benchmarks.measuring import spread
from benchmarks.speed.photos import flowers
from benchmarks.speed.sides import Sides

_WORK = {
    "ResNet-18, cross-entropy, 1,000 classes": ("resnet18", "finetune", 500),
    "ResNet-34, distillation, 20,000 classes": ("resnet34", "lwf", 10_000),
}


def measure(sides: Sides):
    photos = str(flowers(sides, 200, (500, 375)))  # ImageNet's usual size
    rows = []
    for name, (backbone, method, classes) in _WORK.items():
        learning = partial(
            sides.ours, "learning", backbone=backbone, method=method, classes=classes
        )
        rates = sides.in_turn(
            {source: partial(learning, photos=source) for source in (None, photos)}
        )
        rows.append([name, *map(spread, rates.values())])
    return ["Training at 224 px", "From the GPU's memory, images/s", "From JPEG files"], rows
