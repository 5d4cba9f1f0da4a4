"""The validation top-1 by which the features of `cilkit learn` were chosen.

Usage: python -m benchmarks.learn.choose FEATURES
"""

import sys
import time
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.learn.stored import BEST, FAST, Recipe, StoredSet
from benchmarks.measuring import record
from cilkit.papers.heads.cosine.head import Cosine

CANDIDATES: dict[str, Recipe] = {
    "DINOv2-small, class token": {"small token12": 1},
    "`fast`: that, and patch means of blocks 12, 8 and 4": FAST,
    "DINOv2-base, class token": {"base token12": 1},
    "SigLIP, pooled": {"siglip pooled": 1},
    "SigLIP, pooled and block 10": {"siglip pooled": 1, "siglip patches10": 0.7},
    "`best`: SigLIP, pooled and block 8": BEST,
    "SigLIP, pooled, and DINOv2-small": {"siglip pooled": 1, "small token12": 0.4},
    "`best` and DINOv2-small": BEST | {"small token12": 0.4},
    "`best` and DINOv2-base": BEST | {"base token12": 0.4},
}
OTHER_SETS = {"flowers": "Flowers-102", "eth80": "ETH-80", "cifar100": "CIFAR-100"}


def top1(stored: StoredSet, recipe: Recipe, fit: str, pairs: list[tuple[Tensor, Tensor]]) -> str:
    if not stored.has(recipe, fit):
        return ""
    features = stored.features(recipe, fit)
    coarse_width = stored.blocks(recipe, fit)[0].shape[1]
    hits = []
    for learnt, scored in pairs:
        head = Cosine(features.shape[1])
        head.set_coarse_width(coarse_width)
        head.update(features[learnt], stored.labels[learnt])
        hits.append(head(features[scored]).argmax(1) == stored.labels[scored])
    return f"{100 * torch.cat(hits).double().mean():.1f}"


def main() -> None:
    start = time.perf_counter()
    folder = Path(sys.argv[1])
    retail = StoredSet(folder, "retail")
    folds = retail.validation()
    columns = {
        "`retail`": (retail, folds),
        "five a class": (retail, [(retail.draw(learnt, 5, 0), held) for learnt, held in folds]),
        "catalogue": (retail, [(retail.rows("catalogue"), retail.rows("train"))]),
    }
    for name, title in OTHER_SETS.items():
        stored = StoredSet(folder, name)
        columns[title] = (stored, stored.validation())

    rows = []
    for name, recipe in CANDIDATES.items():
        for fit in ("crop", "squash", "pad"):
            if retail.has(recipe, fit):
                cells = [top1(stored, recipe, fit, pairs) for stored, pairs in columns.values()]
                rows.append([name, fit, retail.features(recipe, fit).shape[1], *cells])
    header = ["Features", "Fit", "Width", *columns]
    record("learn-features", "cpu", header, rows, time.perf_counter() - start)


if __name__ == "__main__":
    main()
