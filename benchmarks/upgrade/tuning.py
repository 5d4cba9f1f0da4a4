"""Guessing on training photos alone, where its constants are chosen. It fits `ERROR_FOR_SIGNS`.

Usage: python -m benchmarks.upgrade.tuning DATA FEATURES WORK
Run again, it carries on. After a change to cilkit, delete WORK/trials first.
"""

import logging
import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.measuring import record
from benchmarks.upgrade.benches import Bench, CifarBench, TuningBench
from benchmarks.upgrade.trials import LEARNT, NAMES, OUTPUT_LAYERS, one_draw
from cilkit.model.guessing.mistakes import Signs

SETS = ("tiles", "aerial", "waste", "cards", "retail", "eth80")  # flowers has too few a class
UNNAMED = ("tiles", "cards")
# Each is drawn with its place as the seed.
POOLS = (
    *("whole", "whole", "names that mean nothing", "classes absent", "a quarter unknown"),
    *("lopsided", "lopsided", "five a class", "half absent"),
)
HEADER = [
    *("Set", "Runs", "Not declined", "Their mean gain", "Lose over 1; worst"),
    *("Estimate less top-1, if left out", "Confidence less top-1", "In range"),
]
_FEWEST_COUNTED = 30  # a set with fewer results counts for less in the fit


def results_of(bench: Bench) -> list[dict]:
    results = []
    for start, (seed, pool) in product([*OUTPUT_LAYERS, *LEARNT, NAMES], enumerate(POOLS)):
        if start != NAMES or (bench.name not in UNNAMED and "names" not in pool):
            draw = partial(one_draw, bench, start, pool, seed)
            results.append(bench.kept(f"{start}, {pool}, {seed}", draw))
    return results


def fitted(by_set: list[list[dict]]) -> np.ndarray:
    """Least squares with no negative weight, in which each set counts the same."""
    results = [each for own in by_set for each in own]
    shares = np.sqrt([1 / max(len(own), _FEWEST_COUNTED) for own in by_set for _ in own])
    signs = np.array([each["signs"] for each in results])
    errors = np.array([1 - each["top1"] / 100 for each in results])
    return nnls(signs * shares[:, None], errors * shares)[0]


def mean_and_deviation(values: list[float]) -> str:
    return f"{np.mean(values):+.1f} ± {np.std(values):.1f}" if values else ""


def row_of(results: list[dict], made: list[dict], weights: np.ndarray) -> list[str]:
    gains = np.array([e["top1"] - e["before"] for e in results if "declined" not in e])
    cells = [len(results), len(gains), "", ""]
    if len(gains):
        cells[2:] = f"{gains.mean():+.1f}", f"{(gains < -1).sum()}; {gains.min():+.1f}"
    told = [each for each in made if not np.isnan(each["expected"])]
    held = sum(each["low"] <= each["top1"] <= each["high"] for each in told)
    return [
        *cells,
        mean_and_deviation([100 * (1 - weights @ each["signs"]) - each["top1"] for each in made]),
        mean_and_deviation([each["confidence"] - each["top1"] for each in made]),
        f"{held} of {len(told)}" if told else "",
    ]


def main(*folders: Path) -> None:
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    benches = [
        *(TuningBench(*folders, name) for name in SETS),
        CifarBench(*folders, "cifar-tuning"),
    ]
    results = {bench.name: results_of(bench) for bench in benches}
    made = {name: [each for each in own if each["signs"]] for name, own in results.items()}
    rows = []
    for name in results:
        weights = fitted([own for other, own in made.items() if other != name])
        rows.append([name, *row_of(results[name], made[name], weights)])
    seconds = sum(each["seconds"] for own in results.values() for each in own)
    record("upgrade-tuning", "cpu", HEADER, rows, seconds)
    print(Signs(*fitted(list(made.values())).round(2).tolist()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
