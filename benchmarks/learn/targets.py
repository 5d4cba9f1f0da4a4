"""What `cilkit learn` achieves on `retail`: accuracy, fairness, confidence and health.

Usage: python -m benchmarks.learn.targets RETAIL CACHE
CACHE is a feature cache. Filling it takes about an hour on one core, and the rest a few minutes.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import torch
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.training.cluster_folds import assign_folds, calibrate_by_clusters, score_held_out
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from benchmarks.learn.retail import Photos, Retail
from benchmarks.measuring import record
from cilkit.papers.calibration import Confidence
from cilkit.papers.learner import Learner
from cilkit.papers.training import health

ORDERS = 3
INVERSE_PENALTIES = (0.01, 0.1, 1, 10)
FAMILIES = {
    "melons, pears and tomatoes": (
        "melon",
        "Cantaloupe",
        "Anjou",
        "Conference",
        "Kaiser",
        "Tomato",
    ),
    "peppers and milk": ("Pepper", "Milk"),
}


def share(flags: Tensor) -> float:
    return 100 * float(flags.double().mean())


def hits(head: Cosine, photos: Photos) -> Tensor:
    return head(photos.features).argmax(1) == photos.labels


def familiarity(head: Cosine, photos: Photos) -> Tensor:
    return head.familiarity(photos.features, head(photos.features))


def calibration_error(confidence: Tensor, right: Tensor, bins: int = 15) -> float:
    places = (confidence * bins).long().clamp(max=bins - 1)
    excess = confidence.new_zeros(bins).index_add_(0, places, confidence - right.float())
    return float(excess.abs().sum() / len(right))


def validation_pairs(retail: Retail) -> list[tuple[Photos, Photos]]:
    folds = assign_folds(retail.train.features, retail.train.images())
    return [(retail.train[folds != fold], retail.train[folds == fold]) for fold in folds.unique()]


def logistic_top1(learnt: Photos, scored: Photos, inverse_penalty: float) -> float:
    model = make_pipeline(StandardScaler(), LogisticRegression(C=inverse_penalty, max_iter=500))
    return 100 * model.fit(learnt.features, learnt.labels).score(scored.features, scored.labels)


def accuracy(retail: Retail):
    """Like every part, it yields names with their figures, and a name may come several times."""
    test = retail.test
    every_class = torch.arange(len(retail.classes))
    steps = [retail.train.of_classes(classes) for classes in every_class.tensor_split(3)]
    yield "All photos, in three steps", share(hits(retail.head(*steps), test))
    pairs = validation_pairs(retail)
    chosen = max(INVERSE_PENALTIES, key=lambda c: sum(logistic_top1(*pair, c) for pair in pairs))
    yield "Logistic regression on all of them at once", logistic_top1(retail.train, test, chosen)
    for seed in range(5):
        yield "Five photos a class", share(hits(retail.head(retail.train.draw(5, seed)), test))
    yield "One catalogue picture", share(hits(retail.head(retail.pictures), test))
    yield "The same without its collage", share(hits(retail.head(retail.plain_pictures), test))
    if retail.words is not None:
        yield "The name alone", share(hits(retail.head(described=every_class), test))
        both = retail.head(retail.pictures, described=every_class)
        yield "The picture and the name", share(hits(both, test))


def class_orders(retail: Retail) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)
    return [torch.randperm(len(retail.classes), generator=generator) for _ in range(ORDERS)]


def quarters(retail: Retail) -> list[Tensor]:
    """Sets of ten classes, among which each class comes equally often."""
    return [quarter for order in class_orders(retail) for quarter in order.tensor_split(4)]


def fairness(retail: Retail):
    for new in quarters(retail):
        photos = retail.train.without_classes(new)
        heads = {
            "a catalogue picture": retail.head(photos, retail.pictures.of_classes(new)),
            "one photo": retail.head(photos, retail.train.of_classes(new).draw(1, 0)),
            "five photos": retail.head(photos, retail.train.of_classes(new).draw(5, 0)),
        }
        if retail.words is not None:
            heads["a name"] = retail.head(photos, described=new)
        others = retail.test.without_classes(new)
        before = share(hits(retail.head(photos), others))
        for name, head in heads.items():
            yield f"The 10, from {name}", share(hits(head, retail.test.of_classes(new)))
            yield f"Points that the 30 lose to {name}", before - share(hits(head, others))


def in_steps(retail: Retail, photos: Photos, steps) -> tuple[Cosine, Confidence]:
    learner = Learner(None, retail.head())
    for classes in steps:
        own = photos.of_classes(classes)
        learner.head.update(own.features, own.labels)
        calibrate_by_clusters(learner, own.features, own.images())
    return learner.head, learner.confidence


def rejected(head: Cosine, calibration: Confidence, photos: Photos) -> float:
    return share(familiarity(head, photos) < calibration.threshold)


def auroc_without(retail: Retail, unknown: Tensor) -> float:
    head = retail.head(retail.train.without_classes(unknown))
    return roc_auc_score(~torch.isin(retail.test.labels, unknown), familiarity(head, retail.test))


def confidence(retail: Retail):
    test = retail.test
    for seed, order in enumerate(class_orders(retail)):
        sets = {"all photos": retail.train, "five a class": retail.train.draw(5, seed)}
        for name, photos in sets.items():
            head, calibration = in_steps(retail, photos, order.tensor_split(3))
            top = (head(test.features) / calibration.temperature).softmax(1).amax(1)
            yield f"ECE, {name}", calibration_error(top, hits(head, test))
            yield f"Known rejected, {name}", rejected(head, calibration, test)
        model = in_steps(retail, retail.train, order[:30].tensor_split(3))
        yield "Unknown rejected, 10 random classes", rejected(*model, test.of_classes(order[30:]))

    order = class_orders(retail)[0]
    for name, calls in (("all classes in one call", 1), ("a class a call", len(order))):
        model = in_steps(retail, retail.train, order.tensor_split(calls))
        yield f"Known rejected, {name}", rejected(*model, test)

    for unknown in quarters(retail):
        yield "AUROC, 10 random classes", auroc_without(retail, unknown)
    for name, parts in FAMILIES.items():
        inside = [any(part.lower() in label.lower() for part in parts) for label in retail.classes]
        yield f"AUROC, the 10 {name}", auroc_without(retail, torch.tensor(inside).nonzero()[:, 0])


def mislabelled(photos: Photos, wrong_labels: Tensor, seed: int) -> tuple[Photos, Tensor]:
    """The photos with a twentieth given their label in `wrong_labels`, and which those are."""
    places = torch.randperm(len(photos.labels), generator=torch.Generator().manual_seed(seed))
    flipped = places < len(places) // 20
    return Photos(photos.features, torch.where(flipped, wrong_labels, photos.labels)), flipped


def suspect_labels(retail: Retail):
    """Each quarter of the classes is a step for a model of the others. No test photo is used."""
    every = retail.head(retail.train).solution(torch.float32).directions
    likeness = (every @ every.T).fill_diagonal_(-1)
    for seed, new in enumerate(quarters(retail)):
        photos = retail.train.of_classes(new)
        chance = torch.rand(len(photos.labels), 10, generator=torch.Generator().manual_seed(seed))
        chance[photos.labels[:, None] == new] = -1
        flips = {
            "at random": new[chance.argmax(1)],
            "to the most alike class": likeness.argmax(1)[photos.labels],
        }
        for name, wrong_labels in flips.items():
            given, flipped = mislabelled(photos, wrong_labels, seed)
            head = retail.head(retail.train.without_classes(new), given)
            held_out = score_held_out(head, given.features, given.images())
            found = health.suspect_labels(held_out, range(len(flipped)), retail.classes)
            flagged = torch.zeros_like(flipped)
            flagged[[entry.path for entry in found]] = True
            yield f"Labels flipped {name}: found", share(flagged[flipped])
            yield f"Labels flipped {name}: right ones flagged", share(flagged[~flipped])


def endangered_classes(retail: Retail):
    for new in quarters(retail):
        # The check takes the old classes to be the first, as they are in a model.
        old = torch.tensor([label for label in range(len(retail.classes)) if label not in new])
        places = torch.cat([old, new]).argsort()
        train, test = (
            Photos(part.features, places[part.labels]) for part in (retail.train, retail.test)
        )
        before = retail.head(train[train.labels < len(old)])
        after = retail.head(train)
        names = list(map(str, range(len(places))))
        named = {int(entry.label) for entry in health.endangered_classes(after, len(old), names)}
        lost = hits(before, test).double() - hits(after, test).double()
        for label in range(len(old)):
            loss = share(lost[test.labels == label])
            kind = "Old classes called endangered" if label in named else "Other old classes"
            yield f"{kind}: mean points lost", loss
            yield f"{kind}: share that lost 10 or more", 100 * (loss >= 10)
            if loss >= 10:
                yield (
                    "Old classes that lost 10 or more: share called endangered",
                    100 * (label in named),
                )


TABLES = {
    "accuracy": ("Top-1", [accuracy]),
    "fairness": ("Top-1, or points", [fairness]),
    "confidence": ("Shares in percent", [confidence]),
    "health": ("Shares in percent", [suspect_labels, endangered_classes]),
}


def cell(name: str, figures: list[float]) -> str:
    """The mean, and for figures of whole trials, the lowest and the highest."""
    if not figures:
        return ""
    places = 3 if name.startswith(("ECE", "AUROC")) else 1
    mean = f"{sum(figures) / len(figures):.{places}f}"
    if "old classes" in name.lower():
        return f"{mean} (of {len(figures)})"
    if len(figures) == 1:
        return mean
    return f"{mean} ({min(figures):.{places}f} to {max(figures):.{places}f})"


def measure(table: str, embedded: dict[str, Retail]) -> None:
    start = time.perf_counter()
    title, parts = TABLES[table]
    figures = defaultdict(lambda: defaultdict(list))
    for alias, retail in embedded.items():
        for part in parts:
            for name, figure in part(retail):
                figures[name][alias].append(figure)
    rows = [
        [name, *(cell(name, own[alias]) for alias in embedded)] for name, own in figures.items()
    ]
    header = [title, *(f"`{alias}`" for alias in embedded)]
    record(f"learn-{table}", "cpu", header, rows, time.perf_counter() - start)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retail", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--backbones", nargs="+", default=["best", "fast"])
    given = parser.parse_args()
    embedded = {alias: Retail.embed(given.retail, alias, given.cache) for alias in given.backbones}
    for table in TABLES:
        measure(table, embedded)


if __name__ == "__main__":
    main()
