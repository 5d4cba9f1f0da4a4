"""`upgrade` and `learn --unlabelled` on the suite's kept features, as means of three draws.

Usage: python -m benchmarks.upgrade DATA FEATURES WORK [--only TABLE ...]
First run `python -m benchmarks.imported.prepare DATA WORK retail-30`. Run again, it carries on.
"""

import argparse
import logging
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import record
from benchmarks.suite.kept import Photos
from benchmarks.suite.sets import SETS, SETS_WITH_NAMES
from benchmarks.suite.trials import DRAWS, outcome_of
from benchmarks.upgrade.trials import Bench, top1, trial

ALL = 10**6
STARTS = {
    "`fast`, five": ("fast", 5),
    "`fast`, all": ("fast", ALL),
    "`best`, one": ("best", 1),
    "`best`, five": ("best", 5),
    "`best`, names": ("best", 0),
}
RESNET = "ResNet-18"
ON_RETAIL = [
    (RESNET, ""),
    (RESNET, "names that mean nothing"),
    (RESNET, "then ten more classes"),
    ("`fast`, five", ""),
    ("`best`, one", ""),
    ("`best`, one", "names that mean nothing"),
    ("`best`, names", ""),
]
POOLS = ("whole", "lopsided", "classes absent", "a quarter unknown", "with its true labels")
Table = tuple[list[str], list[list[str]], list[dict]]


def one_draw(bench: Bench, start: str, variant: str, seed: int) -> dict:
    began = time.process_time()
    pool, exam = bench.halves(seed)
    classes = np.random.default_rng(seed).permutation(pool.classes)
    known = classes[: round(0.75 * len(classes))] if variant == "a quarter unknown" else None
    old = bench.imported() if start == RESNET else bench.learnt(*STARTS[start], seed, known)
    classes = classes[np.isin(classes, old.model.classes)]
    if variant != "a quarter unknown":
        pool = pool.of_classes(classes)
    if variant == "classes absent":
        pool = pool.of_classes(classes[5 if len(classes) > 10 else 1 :])
    if variant == "lopsided":
        pool = lopsided(pool, classes[: max(1, len(classes) // 10)], seed)

    if variant == "with its true labels":
        exam = exam.of_classes(classes)
        result = asdict(outcome_of(bench.best.model(pool), exam)) | {"missing": [], "absent": []}
        before = top1(old.model, old.view(exam))
        return result | {"before": before, "asked": 0, "seconds": time.process_time() - began}

    words = {} if old.model.state.head.words else bench.words(bench.test.classes.tolist())
    if variant == "names that mean nothing":
        codes = [f"SKU-{4471 + 7 * number}" for number in range(len(classes))]
        code_of = dict(zip(classes.tolist(), codes, strict=True))
        old.model.edit_classes(rename=code_of)
        pool, exam = (renamed(half.of_classes(classes), code_of) for half in (pool, exam))
        words = bench.words(codes)
    more = bench.ten_more() if variant == "then ten more classes" else None
    return trial(bench, old, pool, exam, words, more) | {"seconds": time.process_time() - began}


def lopsided(pool: Photos, large: np.ndarray, seed: int) -> Photos:
    """The other classes have together at most two photos for every three of the large ones."""
    is_large = np.isin(pool.labels, large)
    each = max(1, 2 * is_large.sum() // 3 // (len(pool.classes) - len(large)))
    return pool[is_large | (pool.places(seed) < each)]


def renamed(photos: Photos, new_names: dict[str, str]) -> Photos:
    return replace(photos, labels=np.array([new_names[name] for name in photos.labels]))


def draws(bench: Bench, start: str, variant: str = "") -> list[dict]:
    return [
        bench.kept(f"{start}, {variant}, {seed}", partial(one_draw, bench, start, variant, seed))
        for seed in range(DRAWS)
    ]


def mean(values: list[float]) -> str:
    return f"{np.mean(values):.1f}" if values else ""


def unaided(results: list[dict]) -> list[float]:
    """A model that is declined stays as it was."""
    return [each["before"] if "declined" in each else each["top1"] for each in results]


def gains(results: list[dict]) -> str:
    """Before → after, with a * for each draw that was declined, and the score with labels."""
    declined = sum("declined" in each for each in results)
    cell = f"{mean([each['before'] for each in results])} → {mean(unaided(results))}"
    if any(each["asked"] for each in results):
        aided = mean([each.get("top1", each["before"]) for each in results])
        return f"{cell}{'†' * declined} ({aided})"
    return cell + "†" * declined


def worst(results: list[dict]) -> str:
    changes = [each["top1"] - each["before"] for each in results if "top1" in each]
    return f"{min(changes):+.1f}" if changes else ""


def expected(results: list[dict]) -> str:
    told = [each for each in results if not np.isnan(each["expected"])]
    held = sum(each["low"] <= each["top1"] <= each["high"] for each in told)
    off = mean([each["expected"] - each["top1"] for each in told])
    return f"{off}; {held} of {len(told)}" if told else ""


def retail(benches: dict[str, Bench]) -> Table:
    rows, every = [], []
    for start, variant in ON_RETAIL:
        every += (results := draws(benches["retail"], start, variant))
        rows.append([", ".join(filter(None, [start, variant])), gains(results)])
    return ["On retail, from", "Top-1"], rows, every


def sets(benches: dict[str, Bench]) -> Table:
    rows, every = [], []
    for name, bench in benches.items():
        starts = [start for start in STARTS if STARTS[start][1] or name in SETS_WITH_NAMES]
        results = {start: draws(bench, start) for start in starts}
        every += (own := [each for some in results.values() for each in some])
        cells = [gains(results[start]) if start in results else "" for start in STARTS]
        rows.append([name, *cells, worst(own), expected([e for e in own if "top1" in e])])
    return ["Set", *STARTS, "Worst draw", "Expected less top-1; in range"], rows, every


def pools(benches: dict[str, Bench]) -> Table:
    rows, every = [], []
    for name, start in (("retail", RESNET), ("aerial", "`fast`, five"), ("waste", "`best`, five")):
        for variant in POOLS:
            every += (results := draws(benches[name], start, variant.removeprefix("whole")))
            made = [each for each in results if "top1" in each]
            absent = sum(len(each["absent"]) for each in made)
            found = sum(len({*each["absent"]} & {*each["missing"]}) for each in made)
            wrongly = sum(len(each["missing"]) for each in made) - found
            too_sure = mean([each["confidence"] - each["top1"] for each in made])
            cells = [gains(results), f"{found} of {absent}; {wrongly}" if made else "", too_sure]
            rejected = mean([each["rejected"] for each in made])
            cells.append(expected(made))
            rows.append(
                [f"{name}, {start}" if variant == "whole" else "", variant, *cells, rejected]
            )
    header = ["From", "Pool", "Top-1", "Missing: found; false", "Confidence less top-1"]
    return [*header, "Expected less top-1; in range", "Rejected"], rows, every


def main() -> None:
    tables = {table.__name__: table for table in (retail, sets, pools)}
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("data", "features", "work"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    given = parser.parse_args()
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    benches = {name: Bench(given.data, given.features, given.work, name) for name in SETS}
    for name in given.only:
        header, rows, results = tables[name](benches)
        record(f"upgrade-{name}", "cpu", header, rows, sum(each["seconds"] for each in results))


if __name__ == "__main__":
    main()
