"""Streaming heads with five images a class, with all, and with a mix: top-1 on the test split.

python benchmarks/few_images.py $CILKIT_DATA/flower-folders timm:resnet18.a1_in1k
"""

import sys
from dataclasses import dataclass
from statistics import fmean, stdev

import torch

from cilkit.data.sources import find_splits
from cilkit.networks import backbones
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import TorchExtractor
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract_all
from cilkit.settings.schemas import Network

HEADS = {
    "`slda`": ("slda", {}),
    "`slda --shrinkage oas`": ("slda", {"shrinkage": "oas"}),
    "`offline`, logistic": ("offline", {}),
}
DRAWS = 5
FEW = 5


@dataclass(frozen=True)
class Split:
    features: torch.Tensor
    labels: torch.Tensor


def train_and_test(data: str, backbone: str) -> list[Split]:
    readers = find_splits(data)
    train = readers["train"]()
    learner = Learner(backbones.create(Network(backbone=backbone), 224), Linear(0))
    extractor = TorchExtractor(learner, Runtime.choose("cpu"))
    splits = []
    for catalog in (train, readers["test"]()):
        images = images_of(catalog, train.classes, learner.backbone.preprocessing)
        splits.append(Split(extract_all(extractor, images, "Extracting"), images.labels))
    return splits


def draw(labels: torch.Tensor, seed: int, every: int) -> torch.Tensor:
    """Five random images of every `every`th class, and all images of the others."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    chosen = []
    for label in range(int(labels.max()) + 1):
        rows = order[labels[order] == label]
        chosen.append(rows[:FEW] if label % every == 0 else rows)
    return torch.cat(chosen)


def top1(name: str, options: dict, train: Split, rows: torch.Tensor, test: Split) -> float:
    """In percent, of a head that has learnt these rows."""
    kind = STREAMING_HEADS[name]
    head = kind(train.features.shape[1], kind.Settings(**options))
    head.update(train.features[rows], train.labels[rows])
    head.catch_up()
    hits = head(test.features).argmax(1) == test.labels
    return 100 * float(hits.float().mean())


def cell(scores: list[float]) -> str:
    if len(scores) == 1:
        return f"{scores[0]:.1f}"
    return f"{fmean(scores):.1f} ± {stdev(scores):.1f}"


def main(data: str, backbone: str) -> None:
    train, test = train_and_test(data, backbone)
    columns = {
        "Five a class": [draw(train.labels, seed, 1) for seed in range(DRAWS)],
        "Five in every other class": [draw(train.labels, seed, 2) for seed in range(DRAWS)],
        "All": [torch.arange(len(train.labels))],
    }
    print(f"| Head | {' | '.join(columns)} |\n{'| --- ' * (len(columns) + 1)}|")
    for title, (name, options) in HEADS.items():
        cells = []
        for draws in columns.values():
            cells.append(cell([top1(name, options, train, rows, test) for rows in draws]))
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
