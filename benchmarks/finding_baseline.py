"""DETR beside `learn --boxes --backbone fast`, at once and in two steps.

    OMP_NUM_THREADS=1 python -m benchmarks.finding_baseline DATA WORK cards all   # blood; ten

DETR is fine-tuned for ten times as long as we learn. Times are the processor's, on one thread.
Each run replaces its own rows of the table. DATA and WORK are those of finding.py.
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.detr import Detr
from benchmarks.finding import FIRST_STEP, TIMED_SCENES, keeping_outputs, two_steps
from benchmarks.measuring import record
from benchmarks.tables import RESULTS
from cilkit import api
from cilkit.api import Found, Scene
from cilkit.model.regions.scoring import precisions

NAME = "finding-baseline"
HEADER = [
    *("Set", "Scenes", "Steps", "Model"),
    *("Seconds to learn", "Updates", "Seconds a scene", "mAP50", "Of step 1"),
]
TIMES_OURS = 10

Steps = list[list[Scene]]


@dataclass(frozen=True)
class Run:
    learning: list[float]  # each step's seconds
    finding: float  # seconds a scene
    found: list[list[Found]]
    updates: int | None = None


def ours(steps: Steps, test: list[Scene], work: Path) -> Run:
    """A step's time runs from opening the networks to a first answer."""
    seconds: list[float] = []
    start = time.process_time()
    model = api.new("fast")
    for scenes in steps:
        model.learn_scenes(scenes)
        model.end_step()
        model.find(scenes[0].photo)
        seconds.append(time.process_time() - start - sum(seconds))

    photos = [scene.photo for scene in test]
    start = time.process_time()
    model.find(photos[:: len(photos) // TIMED_SCENES][:TIMED_SCENES])
    finding = (time.process_time() - start) / TIMED_SCENES
    with keeping_outputs(work / "cache"):
        rows = model.find(photos, min_confidence=0)
    return Run(seconds, finding, [row.objects for row in rows])


def detr(steps: Steps, test: list[Scene], budgets: list[float]) -> Run:
    model = Detr(sorted({label for scenes in steps for scene in scenes for label in scene.labels}))
    updates = sum(map(model.fine_tune, steps, budgets))
    start = time.process_time()
    found = [model.find(model.encode(scene), scene.size) for scene in test]
    return Run(budgets, (time.process_time() - start) / len(test), found, updates)


def cells(run: Run, test: list[Scene], first_classes: set[str]) -> list[str]:
    scores = precisions(test, run.found)
    figures = [run.finding, scores.map50, fmean(map(scores.by_class.get, first_classes))]
    updates = "" if run.updates is None else f"{run.updates:,}"
    return [f"{sum(run.learning):,.0f}", updates, *(f"{figure:.2f}" for figure in figures)]


def replace_rows(rows: list[list[str]], seconds: float) -> None:
    file = RESULTS / f"{NAME}-cpu.json"
    earlier = json.loads(file.read_bytes()) if file.exists() else {"rows": [], "seconds": 0}
    others = [row for row in earlier["rows"] if row[:3] != rows[0][:3]]
    record(NAME, "cpu", HEADER, sorted(rows + others), earlier["seconds"] + seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("name", choices=FIRST_STEP)
    parser.add_argument("scenes", choices=["all", "ten"])
    asked = parser.parse_args()

    folder = asked.data / "boxes" / asked.name
    train, test = api.read_scenes(folder / "train"), api.read_scenes(folder / "test")
    if asked.scenes == "ten":
        train = train[:: len(train) // 10][:10]
    first = FIRST_STEP[asked.name]
    for steps in ([train], two_steps(train, asked.name)):
        start = time.process_time()
        our_run = ours(steps, test, asked.work)
        its_run = detr(steps, test, [TIMES_OURS * own for own in our_run.learning])
        rows = [
            [asked.name, asked.scenes, str(len(steps)), model, *cells(run, test, first)]
            for model, run in (("ours", our_run), ("DETR", its_run))
        ]
        replace_rows(rows, time.process_time() - start)


if __name__ == "__main__":
    main()
