"""How often `cilkit calibrate` breaks its promise, on the suite's kept features.

Usage: python -m benchmarks.promise DATA FEATURES
A model learns a set's training photos. Each draw parts the test photos by burst into two halves:
one to calibrate on, and an exam.
"""

import argparse
import logging
import time
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.stats import binom

from benchmarks.measuring import record
from benchmarks.suite.kept import Kept, Photos, groups_of
from benchmarks.suite.sets import SETS
from cilkit.data.catalog import Catalog
from cilkit.data.twins import joined, twins_in
from cilkit.errors import InputError
from cilkit.jobs.calibrate import checks_of
from cilkit.model.bounds import Checks, Limits, promise_for
from cilkit.model.model import Model

DRAWS = 200
ERRORS = (0.05, 0.1, 0.2)
_BY_CHANCE = 0.05  # an exam breaks a promise if a kept one would do so badly less often than this


def together(name: str, photos: Photos, data: Path) -> np.ndarray:
    """What the command knows without features: a table's objects, a crop's scene, or the pixels."""
    if name in ("eth80", "cards"):
        return np.unique(photos.instances, return_inverse=True)[1]
    return twins_in(Catalog.of(name, [data / path for path in photos.paths], list(photos.labels)))


def parts(name: str, photos: Photos, checks: Checks) -> np.ndarray:
    """What no draw splits: a burst, and a tile whether or not the command sees that it is one."""
    if name != "tiles":
        return checks.bursts
    tiles = np.char.add(photos.labels, groups_of(name, photos).astype(str))
    return joined(checks.bursts, tiles)


@mock.patch("cilkit.model.bounds._why_no_error_rate", lambda *_: "")  # its advice is slow
def cell(model: Model, checks: Checks, whole: np.ndarray, limits: Limits) -> str:
    """The share that is sure, then that of the draws with a promise, over the limit, and broken."""
    threshold = model.state.head.confidence.threshold
    [(label, limit)] = limits.max_pass.items() or [(None, limits.max_error)]
    draws = []
    for seed in range(DRAWS):
        order = np.random.default_rng(seed).permutation(np.unique(whole))
        is_exam = np.isin(whole, order[::2])
        try:
            promise = promise_for(checks[~is_exam], limits, model.classes, threshold)
        except InputError:
            draws.append([0, 0, 0, 0])
            continue
        exam = checks[is_exam]
        is_sure = promise.is_sure(exam.predicted, exam.confidences, exam.familiarity)
        if label is None:
            answered, is_wrong = is_sure, (exam.predicted != exam.labels)[is_sure]
        else:
            passes = is_sure & (exam.predicted == label)
            answered, is_wrong = passes[exam.labels == label], passes[exam.labels != label]
        wrong, count = is_wrong.sum(), len(is_wrong)
        is_broken = binom.sf(wrong - 1, count, limit) < _BY_CHANCE
        draws.append([answered.mean(), 1, wrong > limit * count, is_broken])
    sure, promised, over, broken = 100 * np.mean(draws, 0)
    return f"{sure:.0f}; {promised:.0f}, {over:.1f}, {broken:.1f}" if promised else "refused"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("features", type=Path)
    given = parser.parse_args()
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    began = time.perf_counter()
    rows = []
    for name in SETS:
        known = None
        for kept in (Kept(given.features, backbone, name) for backbone in ("best", "fast")):
            if not kept.has(folds=0):
                continue
            model, test = kept.model(kept.train), kept.photos("test")
            known = together(name, test, given.data) if known is None else known
            inputs = test.inputs(with_clips=name in ("eth80", "cards"))
            checks = checks_of(model, inputs, test.labels.tolist(), known)
            whole = parts(name, test, checks)
            cells = [cell(model, checks, whole, Limits(error, {})) for error in ERRORS]
            rows.append([f"{name}, `{kept.backbone}`", checks.burst_count // 2, *cells])
            if name == "retail":  # a visit to a shop is looser than a burst
                cells = [cell(model, checks, checks.groups, Limits(e, {})) for e in ERRORS]
                rows.append(["the same, split by loose group", "", *cells])
            if name == "tiles":
                passes = [Limits(None, {model.classes.index("good"): e}) for e in ERRORS]
                cells = [cell(model, checks, whole, limits) for limits in passes]
                rows.append(["the same, `--max-pass good`", "", *cells])
    header = ["Set", "Bursts", *(f"At {error:.0%}" for error in ERRORS)]
    record("promise", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main()
