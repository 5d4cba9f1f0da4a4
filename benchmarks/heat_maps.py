"""How often a heat map's peak lies on the defect or on the card, beside the photo's centre.

Usage: python -m benchmarks.heat_maps DATA FEATURES
FEATURES is the suite's folder, from which the tiles' model is made.
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import tables
from benchmarks.measuring import record
from benchmarks.suite.kept import Kept
from benchmarks.suite.sets import SETS
from cilkit import api

NEAR = 1 / 14  # of the photo's side, which is one patch of `best`
CENTRE = (0.5, 0.5)


@dataclass(frozen=True)
class Case:
    why: api.Explanation
    label: str
    mask: np.ndarray  # true where the defect or the card is


def distance(mask: np.ndarray, point: tuple[float, float]) -> float:
    """From a point to the mask, in shares of the photo's sides. It is 0 within the mask."""
    height, width = mask.shape
    rows, columns = np.nonzero(mask)
    across, down = columns - int(point[0] * width), rows - int(point[1] * height)
    return float(np.hypot(across / width, down / height).min())


def tiles(data: Path, features: Path, backbone: str) -> Iterator[Case]:
    kept = Kept(features, backbone, "tiles")
    model = api.new(backbone)
    model.learn(kept.train.inputs(), kept.train.labels.tolist())
    test = kept.photos("test")
    for path, label, row in zip(test.paths, test.labels, test.features, strict=True):
        if label != "good":
            mask_file = data / "domains/tiles-masks/test" / label / f"{Path(path).stem}.png"
            mask = np.asarray(Image.open(mask_file).convert("L")) > 127
            if mask.any():
                yield Case(model.explanation(data / path, path, row, None), label, mask)


def cards(data: Path, backbone: str) -> Iterator[Case]:
    """It learns whole scenes of one card, so nothing tells it where the card is."""

    def singles(split: str) -> list:
        every = SETS["cards"](data, split)
        return [card for card in every if sum(card.path == each.path for each in every) == 1]

    model = api.new(backbone)
    train = singles("train")
    model.learn([card.path for card in train], [card.label for card in train])
    for card in singles("test"):
        left, top, right, bottom = card.box
        mask = np.zeros(Image.open(card.path).size[::-1], bool)
        mask[top:bottom, left:right] = True
        yield Case(model.explain(card.path)[0], card.label, mask)


def row_of(cases: list[Case]) -> list[object]:
    def percent(shares: list) -> str:
        return f"{100 * np.mean(shares):.0f}"

    peaks = np.array([distance(case.mask, case.why.peak) for case in cases])
    centres = np.array([distance(case.mask, CENTRE) for case in cases])
    is_right = np.array([case.why.label == case.label for case in cases])
    pairs = [
        f"{percent(some == 0)} ({percent(some <= NEAR)})"
        for some in (peaks, centres, peaks[is_right], centres[is_right])
    ]
    area = percent([case.mask.mean() for case in cases])
    return [len(cases), area, *pairs[:2], is_right.sum(), *pairs[2:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("features", type=Path)
    parser.add_argument("--resume", action="store_true", help="keep the rows that it has")
    given = parser.parse_args()
    start = time.process_time()
    header = [
        "Set",
        "Photos",
        "Area",
        "Peak",
        "Centre",
        "Right answers",
        "Their peak",
        "Their centre",
    ]
    rows, earlier = [], 0
    if given.resume:
        kept = json.loads((tables.RESULTS / "heat-maps-cpu.json").read_bytes())
        rows, earlier = kept["rows"], kept["seconds"]
    for backbone in ("best", "fast"):
        sets = {
            "tiles": tiles(given.data, given.features, backbone),
            "cards": cards(given.data, backbone),
        }
        for name, cases in sets.items():
            if (title := f"{name}, `{backbone}`") not in [row[0] for row in rows]:
                rows.append([title, *row_of(list(cases))])
                record("heat-maps", "cpu", header, rows, earlier + time.process_time() - start)
    tables.rewrite()


if __name__ == "__main__":
    main()
