"""How well `best` finds, in the test scenes, classes that it knows only from words.

    python -m benchmarks.finding_words DATA WORK

DATA and WORK are those of finding.py. The texts are the first that were tried.
"""

import sys
import time
from pathlib import Path
from statistics import fmean

from benchmarks.finding import FIRST_STEP, keeping_outputs, learnt, scored, with_boxes_of
from benchmarks.measuring import record
from cilkit.data.boxes import read_scenes

RANKS = ("nine", "ten", "jack", "queen", "king", "ace")
TEXTS = {
    "cards": {rank: f"a playing card, the {rank}" for rank in RANKS},
    "blood": {
        "RBC": "a pink red blood cell under a microscope",
        "WBC": "a white blood cell with a purple nucleus under a microscope",
        "Platelets": "a tiny purple platelet under a microscope",
    },
}
HEADER = ["Set", "Boxed classes", "AP50, ignoring classes", "mAP50: from words", "boxed"]
EVERY_NTH_SCENE = 3


def rows_of(data: Path, name: str) -> list[list[str]]:
    train, test = (read_scenes(data / "boxes" / name / split) for split in ("train", "test"))
    rows = []
    for boxed in (set(), FIRST_STEP[name]):
        steps = [with_boxes_of(train[::EVERY_NTH_SCENE], boxed)] if boxed else []
        model = learnt("best", *steps)
        texts = {label: text for label, text in TEXTS[name].items() if label not in boxed}
        model.describe(texts)
        scores = scored(model, test)
        means = [fmean(map(scores.by_class.get, labels)) for labels in (texts, boxed) if labels]
        cells = [f"{figure:.2f}" for figure in (scores.any_ap50, *means)]
        rows.append([name, ", ".join(sorted(boxed)) or "none", *cells, ""][: len(HEADER)])
        print(rows[-1], scores.by_class, flush=True)
    return rows


def main(data: Path, work: Path) -> None:
    with keeping_outputs(work / "cache"):
        rows = [row for name in TEXTS for row in rows_of(data, name)]
    record("finding-words", "cpu", HEADER, rows, time.process_time())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
