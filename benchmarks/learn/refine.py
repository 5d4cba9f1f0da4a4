"""The validation figures by which `best` got its weights, and `fast` its fit.

Usage: python -m benchmarks.learn.refine RETAIL CACHE
It scores only training photos, each by a head that missed its cluster or its whole class.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.learn.retail import Photos, Retail
from benchmarks.learn.targets import familiarity, hits, quarters, share
from benchmarks.measuring import record
from cilkit.papers.training.cluster_folds import assign_folds
from cilkit.settings.backbones import ALIASES

WEIGHTS = (0.7, 1.3, 2)
FITS = ("squash", "crop")


def reweighted(retail: Retail, weight: float) -> Retail:
    """As if `best` gave its inner block this weight."""

    def scaled(photos: Photos) -> Photos:
        features = photos.features.clone()
        features[:, retail.coarse_width :] *= weight / ALIASES["best"].readouts[1].weight
        return Photos(normalize(features), photos.labels)

    return replace(retail, train=scaled(retail.train), pictures=scaled(retail.pictures))


def trial(retail: Retail, is_held: Tensor, new: Tensor):
    """Names with their figures, for one fold and one set of ten `new` classes."""
    learnt = retail.train[~is_held]
    held = retail.train[is_held]
    yield "All photos", share(hits(retail.head(learnt), held))
    for seed in range(2):
        yield "Five a class", share(hits(retail.head(learnt.draw(5, seed)), held))
    yield "Catalogue", share(hits(retail.head(retail.pictures), held))

    old = learnt.without_classes(new)
    known = held.without_classes(new)
    strangers = retail.train.of_classes(new)
    head = retail.head(old)
    scores = torch.cat([familiarity(head, known), familiarity(head, strangers)])
    yield "AUROC × 100", 100 * roc_auc_score(torch.arange(len(scores)) < len(known.labels), scores)

    with_pictures = retail.head(old, retail.pictures.of_classes(new))
    yield "10 from a picture", share(hits(with_pictures, strangers))
    if retail.words is not None:
        yield "10 from a name", share(hits(retail.head(old, described=new), strangers))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retail", type=Path)
    parser.add_argument("cache", type=Path)
    given = parser.parse_args()
    best = Retail.embed(given.retail, "best", given.cache, with_test=False, precision="fp32")
    candidates = {f"`best`, block 8 at {weight}": reweighted(best, weight) for weight in WEIGHTS}
    for fit in FITS:
        fast = Retail.embed(
            given.retail, "fast", given.cache, fit=fit, with_test=False, precision="fp32"
        )
        candidates[f"`fast`, {fit}"] = fast

    start = time.perf_counter()
    folds = assign_folds(best.train.features, best.train.images())
    means = {}
    for candidate, retail in candidates.items():
        figures = defaultdict(list)
        for fold, new in zip(folds.unique(), quarters(retail), strict=False):
            for name, figure in trial(retail, folds == fold, new):
                figures[name].append(figure)
        means[candidate] = {name: f"{mean(values):.1f}" for name, values in figures.items()}
    columns = list(max(means.values(), key=len))
    rows = [[name, *(own.get(column, "") for column in columns)] for name, own in means.items()]
    record("learn-refined", "cpu", ["Features", *columns], rows, time.perf_counter() - start)


if __name__ == "__main__":
    main()
