"""Scores `best` and `fast` on every set whose features extract.py has kept.

Usage: python -m benchmarks.suite FEATURES [--only TABLE ...] [--folds N]
With --folds, it scores so many folds of the training photos, reads no test, and records nothing.
"""

import argparse
import logging
import time
from pathlib import Path

from benchmarks.measuring import record
from benchmarks.suite import choose, tables, thin
from benchmarks.suite.kept import FOLDS, Kept
from benchmarks.suite.sets import SETS

TABLES = {
    table.__name__: table
    for table in (
        tables.accuracy,
        tables.confidence,
        tables.expected,
        tables.advice,
        thin.retail,
        thin.words,
        tables.backbones,
        choose.defaults,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--folds", type=int, choices=range(1, FOLDS + 1), default=0)
    given = parser.parse_args()
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    every = [Kept(given.features, backbone, name) for name in SETS for backbone in ("best", "fast")]
    sets = [kept for kept in every if kept.has(given.folds)]
    if missing := [f"{kept.name} ({kept.backbone})" for kept in every if kept not in sets]:
        print(f"Not extracted yet: {', '.join(missing)}.")
    for name in given.only:
        began = time.perf_counter()
        header, rows = TABLES[name](sets, given.folds)
        if given.folds:
            print(*(" | ".join(row) for row in (header, *rows)), "", sep="\n", flush=True)
        else:
            record(f"suite-{name}", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main()
