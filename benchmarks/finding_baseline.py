"""DETR beside `learn --boxes --backbone fast`, from ten scenes, at once and in two steps.

    OMP_NUM_THREADS=1 python -m benchmarks.finding_baseline DATA WORK cards DETR   # blood; ours

DETR is fine-tuned for ten times as long as we learn. Times are the processor's, on one thread.
Each run replaces its own rows of the table. DATA and WORK are those of finding.py.
"""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from benchmarks.detr import Detr
from benchmarks.finding import TIMED_SCENES, keeping_outputs
from benchmarks.measuring import record
from benchmarks.tables import RESULTS
from cilkit import api
from cilkit.api import Found, Scene
from cilkit.model.regions.scoring import precisions

NAME = "finding-baseline"
HEADER = ["Set", "Model", "Steps", "Seconds to learn", "Seconds a scene", "mAP50", "Of step 1"]
TIMES_OURS = 10

Steps = list[list[Scene]]


@dataclass(frozen=True)
class Run:
    learning: float  # seconds
    finding: float  # seconds a scene
    found: list[list[Found]]


def with_only(scenes: Sequence[Scene], classes: Sequence[str]) -> list[Scene]:
    """The other objects lie there with no box."""
    own = [tuple(one for one in scene.objects if one.label in classes) for scene in scenes]
    return [replace(scene, objects=boxes) for scene, boxes in zip(scenes, own, strict=True)]


def learnt(steps: Steps) -> tuple[api.Model, list[float]]:
    """Our model, and each step's seconds, from opening the networks to a first answer."""
    seconds: list[float] = []
    start = time.process_time()
    model = api.new("fast")
    for scenes in steps:
        model.learn_scenes(scenes)
        model.end_step()
        model.find(scenes[0].photo)
        seconds.append(time.process_time() - start - sum(seconds))
    return model, seconds


def ours(ways: list[Steps], test: list[Scene], work: Path) -> Iterator[Run]:
    photos = [scene.photo for scene in test]
    for steps in ways:
        model, seconds = learnt(steps)
        start = time.process_time()
        model.find(photos[:: len(photos) // TIMED_SCENES][:TIMED_SCENES])
        finding = (time.process_time() - start) / TIMED_SCENES
        with keeping_outputs(work / "cache"):
            rows = model.find(photos, min_confidence=0)
        yield Run(sum(seconds), finding, [row.objects for row in rows])


def detr(ways: list[Steps], test: list[Scene], classes: list[str]) -> Iterator[Run]:
    encode = Detr(classes).encode
    start = time.process_time()
    memories = list(map(encode, test))  # that part is frozen, so all runs share it
    encoding = time.process_time() - start
    for steps in ways:
        model = Detr(classes)
        budgets = [TIMES_OURS * seconds for seconds in learnt(steps)[1]]
        print("Updates:", list(map(model.fine_tune, steps, budgets)), flush=True)
        start = time.process_time()
        found = list(map(model.find, memories, (scene.size for scene in test)))
        yield Run(sum(budgets), (encoding + time.process_time() - start) / len(test), found)


def main(data: str, work: str, name: str, model: str) -> None:
    folder = Path(data, "boxes", name)
    train, test = api.read_scenes(folder / "train"), api.read_scenes(folder / "test")
    train = train[:: len(train) // 10][:10]
    classes = sorted({label for scene in train for label in scene.labels})
    first, second = classes[: (len(classes) + 1) // 2], classes[(len(classes) + 1) // 2 :]
    ways = [[train], [with_only(train, first), with_only(train, second)]]
    rows = []
    runs = ours(ways, test, Path(work)) if model == "ours" else detr(ways, test, classes)
    for steps, run in zip(ways, runs, strict=True):
        scores = precisions(test, run.found)
        figures = [run.finding, scores.map50, fmean(map(scores.by_class.get, first))]
        cells = [f"{run.learning:.0f}", *(f"{figure:.2f}" for figure in figures)]
        rows.append([name, model, str(len(steps)), *cells])
        print(rows[-1], scores, flush=True)

    file = RESULTS / f"{NAME}-cpu.json"
    earlier = json.loads(file.read_bytes()) if file.exists() else {"rows": [], "seconds": 0}
    rows += [row for row in earlier["rows"] if row[:2] != [name, model]]
    record(NAME, "cpu", HEADER, sorted(rows), earlier["seconds"] + time.process_time())


if __name__ == "__main__":
    main(*sys.argv[1:])
