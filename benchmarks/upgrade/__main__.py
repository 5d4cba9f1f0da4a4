"""`upgrade` and `learn --unlabelled` on the suite's kept features, as means of three draws.

Usage: python -m benchmarks.upgrade DATA FEATURES WORK [--only TABLE ...]
First run `python -m benchmarks.imported.prepare DATA WORK retail-30`. Run again, it carries on.
"""

import argparse
import logging
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import record
from benchmarks.suite.sets import SETS, SETS_WITH_NAMES
from benchmarks.suite.trials import DRAWS
from benchmarks.upgrade.benches import Bench, CifarBench
from benchmarks.upgrade.trials import NAMES, RESNET, one_draw

STARTS = ("`fast`, five", "`fast`, all", "`best`, one", "`best`, five", NAMES)
ON_RETAIL = [
    (RESNET, ""),
    (RESNET, "names that mean nothing"),
    (RESNET, "then ten more classes"),
    ("`fast`, five", ""),
    ("`best`, one", ""),
    ("`best`, one", "names that mean nothing"),
    ("`best`, names", ""),
]
POOLS = (
    *("whole", "lopsided", "five a class", "classes absent", "a quarter unknown"),
    "with its true labels",
)
POOLED = (
    ("retail", RESNET),
    ("aerial", "`fast`, five"),
    ("waste", "`best`, five"),
    ("cifar", "an output layer"),
)
Table = tuple[list[str], list[list[str]], list[dict]]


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
        starts = [
            start for start in STARTS if start != NAMES or name in (*SETS_WITH_NAMES, "cifar")
        ]
        results = {start: draws(bench, start) for start in starts}
        every += (own := [each for some in results.values() for each in some])
        cells = [gains(results[start]) if start in results else "" for start in STARTS]
        rows.append([name, *cells, worst(own), expected([e for e in own if "top1" in e])])
    return ["Set", *STARTS, "Worst draw", "Expected less top-1; in range"], rows, every


def pools(benches: dict[str, Bench]) -> Table:
    rows, every = [], []
    for name, start in POOLED:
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
    folders = (given.data, given.features, given.work)
    benches = {name: Bench(*folders, name) for name in SETS}
    benches["cifar"] = CifarBench(*folders, "cifar")
    for name in given.only:
        header, rows, results = tables[name](benches)
        record(f"upgrade-{name}", "cpu", header, rows, sum(each["seconds"] for each in results))


if __name__ == "__main__":
    main()
