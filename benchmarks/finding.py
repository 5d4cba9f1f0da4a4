"""How well objects are found in the test scenes, and at what cost.

    python -m benchmarks.finding DATA WORK [--cases best:cards fast:blood]

DATA holds boxes/cards and boxes/blood. WORK keeps the networks' outputs and each figure, so a run
goes on where another stopped. The times are taken without those outputs. It takes half an hour on
one core.
"""

import argparse
import hashlib
import json
import os
import shutil
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from PIL import Image

from cilkit import api
from cilkit.data.boxes import Marked, Scene, read_scenes
from cilkit.features.engine import Engine
from cilkit.model.regions.scoring import Precisions, precisions

CASES = ["best:cards", "fast:cards", "best:blood", "fast:blood"]
FIRST_STEP = {"cards": {"ace", "jack", "king"}, "blood": {"RBC"}}
MEASURES = {
    "any": "AP50, ignoring classes",
    "all": "mAP50, all scenes",
    "steps": "mAP50, in two steps",
    "ten": "mAP50, ten scenes",
    "tens": "mAP50, mean of two other tens",
    "large": "AP50, nine scenes in one photo",
    "plain": "mAP50, from plain photos",
    "learn": "Core-seconds to learn a scene",
    "find": "Core-seconds to search one",
    "few": "Peak GiB, learning 5 scenes",
    "many": "Peak GiB, learning 50",
}
COSTS = ("learn", "find", "few", "many")
TIMED_SCENES = 4
SIDE_BY_SIDE = 3


def keeping_outputs(folder: Path):
    """A context in which a network sees no frame twice."""
    folder.mkdir(parents=True, exist_ok=True)
    embed = Engine.embed

    def kept(engine: Engine, frames) -> np.ndarray:
        rows = []
        for frame in frames:
            name = hashlib.sha1(engine._key.encode() + frame.tobytes()).hexdigest()
            if not (file := folder / f"{name}.npy").exists():
                draft = folder / f"{os.getpid()}.npy"
                np.save(draft, embed(engine, [frame])[0])
                draft.rename(file)
            rows.append(np.load(file))
        return np.stack(rows)

    return mock.patch.object(Engine, "embed", kept)


def learnt(backbone: str, *steps: list[Scene]) -> api.Model:
    model = api.new(backbone, device="cpu")
    for scenes in steps:
        model.learn_scenes(scenes)
        model.end_step()
    return model


def scored(model: api.Model, scenes: list[Scene]) -> Precisions:
    rows = model.find([scene.photo for scene in scenes], min_confidence=0)
    return precisions(scenes, [case.objects for case in rows])


def with_boxes_of(scenes: list[Scene], names: set[str]) -> list[Scene]:
    """Those that show these classes. The other classes' objects lie in them with no mark at all."""
    own = (replace(s, objects=tuple(m for m in s.objects if m.label in names)) for s in scenes)
    return [scene for scene in own if scene.objects]


def two_steps(scenes: list[Scene], name: str) -> list[list[Scene]]:
    others = {label for scene in scenes for label in scene.labels} - FIRST_STEP[name]
    return [with_boxes_of(scenes, FIRST_STEP[name]), with_boxes_of(scenes, others)]


def side_by_side(scenes: list[Scene]) -> Scene:
    """One photo of the first nine that are as large as the last."""
    width, height = scenes[-1].size
    photo = Image.new("RGB", (SIDE_BY_SIDE * width, SIDE_BY_SIDE * height))
    objects = []
    for place, scene in enumerate([s for s in scenes if s.size == (width, height)][:9]):
        corner = (place % SIDE_BY_SIDE * width, place // SIDE_BY_SIDE * height)
        photo.paste(Image.open(scene.photo), corner)
        objects += [Marked(m.label, tuple(np.add(m.box, corner * 2))) for m in scene.objects]
    return Scene(photo, photo.size, tuple(objects))


def peak_gib(backbone: str, scenes: list[Scene]) -> float:
    from benchmarks.measuring import cilkit  # which loads torch

    with TemporaryDirectory() as folder:
        (photos := Path(folder, "photos")).mkdir()
        for scene in scenes:
            shutil.copy(scene.photo, photos)
            shutil.copy(scene.photo.with_suffix(".xml"), photos)
        return cilkit(f"learn --data {photos} --boxes --backbone {backbone} --out {folder}/m").gib


def figures(data: Path, work: Path, backbone: str, name: str, wanted: list[str]):
    """Yield each wanted measure's key and value."""
    train, test = (read_scenes(data / "boxes" / name / split) for split in ("train", "test"))
    ten, *other_tens = (train[start :: len(train) // 10][:10] for start in (0, 3, 6))
    steps = two_steps(train, name)
    at_once = cache(lambda: learnt(backbone, train))

    def from_plain_photos() -> float:
        model = learnt(backbone)
        model.learn([r for s in train for r in s.regions], [n for s in train for n in s.labels])
        return scored(model, test).map50

    def core_seconds(work_on, scenes: list[Scene]) -> float:
        work_on(scenes[:1])  # which opens the networks
        start = time.process_time()
        work_on(scenes[1 : 1 + TIMED_SCENES])
        return (time.process_time() - start) / TIMED_SCENES

    of_all = cache(lambda: scored(at_once(), test))
    accuracies = {
        "any": lambda: of_all().any_ap50,
        "all": lambda: of_all().map50,
        "steps": lambda: scored(learnt(backbone, *steps), test).map50,
        "ten": lambda: scored(learnt(backbone, ten), test).map50,
        "tens": lambda: fmean(scored(learnt(backbone, own), test).map50 for own in other_tens),
        "large": lambda: scored(at_once(), [side_by_side(test)]).any_ap50,
        "plain": from_plain_photos,
    }
    for key in wanted:
        with keeping_outputs(work / "cache"):
            value = accuracies[key]() if key in accuracies else None
            model = learnt(backbone, ten) if key == "find" else None
        if key == "learn":
            value = core_seconds(learnt(backbone).learn_scenes, ten)
        if key in ("few", "many"):
            value = peak_gib(backbone, train[-50:][: 5 if key == "few" else 50])
        if model:
            value = core_seconds(model.find, [scene.photo for scene in test[:: len(test) // 5]])
        yield key, value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cases", nargs="*", default=CASES, choices=CASES)
    parser.add_argument("--measures", nargs="*", default=list(MEASURES), choices=list(MEASURES))
    parser.add_argument("--no-table", action="store_true", help="only measure")
    asked = parser.parse_args()
    folder = asked.work / "figures"
    folder.mkdir(parents=True, exist_ok=True)

    def file_of(case: str, key: str) -> Path:
        return folder / f"{case.replace(':', '-')}-{key}.json"

    for case in asked.cases:
        wanted = [key for key in asked.measures if not file_of(case, key).exists()]
        start = time.process_time()
        for key, value in figures(asked.data, asked.work, *case.split(":"), wanted):
            file_of(case, key).write_text(json.dumps([value, time.process_time() - start]))
            print(case, key, f"{value:.3f}", flush=True)
            start = time.process_time()
    if asked.no_table:
        return

    from benchmarks.measuring import record  # which loads torch

    def cell(case: str, key: str) -> str:
        if not file_of(case, key).exists():
            return "not run"
        value, _ = json.loads(file_of(case, key).read_text())
        return f"{value:.2f}" if key in COSTS else f"{value:.3f}"

    rows = [[title, *(cell(case, key) for case in CASES)] for key, title in MEASURES.items()]
    seconds = sum(json.loads(file.read_text())[1] for file in folder.iterdir())
    record("finding", "cpu", ["", *(case.replace(":", ", ") for case in CASES)], rows, seconds)


if __name__ == "__main__":
    main()
