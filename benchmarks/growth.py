"""How the costs of a model on `best` grow: with its classes, its history, and its fellows.

Usage: python -m benchmarks.growth

The photos are made-up unit vectors, so that the backbone's time hides nothing. Five real photos
would add the same half a second to each `learn`.
"""

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from benchmarks.measuring import record
from cilkit import api

PER_STEP = 5
ROUNDS = 5
MODELS = 200
_ids = itertools.count(1)


def made_up_photos(model: api.Model, labels: np.ndarray) -> tuple[api.Embeddings, list[str]]:
    """Unit vectors around a direction for each class, and their classes' names."""
    width = model.extractor.spec["width"]
    ids = [next(_ids) for _ in labels]
    centres = [np.random.default_rng(label).standard_normal(width, np.float32) for label in labels]
    rows = centres + np.random.default_rng([0, ids[0]]).standard_normal((len(ids), width))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return api.Embeddings(rows, ids), [f"class {label}" for label in labels]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def one_more_learn(classes: int, folder: Path) -> float:
    """Loading, five photos of a new class, the health check and the save, as the command does."""
    model = api.new()
    model.learn(*made_up_photos(model, np.arange(classes).repeat(3 + np.arange(classes) % 3)))
    model.save(folder / "start")
    photos = made_up_photos(model, np.full(PER_STEP, classes))

    def learn() -> None:
        loaded = api.load(folder / "start")
        loaded.learn(*photos)
        loaded.health(photos[1])
        loaded.save(folder / "more", force=True)

    return median(seconds(learn) for _ in range(3))


def save_and_undo(sizes: list[int], folder: Path) -> list[dict[str, float]]:
    """After so many steps of five photos, over 100 classes."""
    model = api.new()

    def step(number: int) -> int:
        model.learn(*made_up_photos(model, np.full(PER_STEP, number % 100)))
        # Calibrating after each of a thousand steps would take long, and change no file's size.
        model.state = replace(model.state, uncalibrated=0)
        return model.end_step()

    figures = []
    for before, size in itertools.pairwise([0, *sizes]):
        for number in range(before, size):
            step(number)
        earlier = model.save(folder / f"steps-{size}")
        saves, undos = [], []
        for number in range(ROUNDS):
            model.learn(*made_up_photos(model, np.full(PER_STEP, number)))
            saves.append(seconds(lambda: model.save(folder / "later", force=True)))
            undos.append(seconds(partial(model.undo, 1 + len(figures) * ROUNDS + number)))
            model.save(folder / "later", force=True)
        history = sum(file.stat().st_size for file in earlier.glob("history*"))
        figures.append({"save": median(saves), "undo": median(undos), "history": history / 1e6})
    return figures


def megabytes_a_model(folder: Path) -> float:
    """Of resident memory, for each further model of 40 classes that has answered once."""
    model = api.new()
    photos, names = made_up_photos(model, np.arange(40).repeat(36))
    model.learn(photos, names)
    model.save(folder / "shop")
    photo = np.zeros((224, 224, 3), np.uint8)
    loaded = []
    used = []
    for number in range(MODELS):
        model.learn(*made_up_photos(model, np.array([number % 40])))  # so that no head is shared
        model.state = replace(model.state, uncalibrated=0)
        loaded.append(api.load(model.save(folder / f"shop-{number}")))
        loaded[-1].predict(photo if number < 2 else photos[0])
        used.append(psutil.Process().memory_info().rss)
    return (used[-1] - used[9]) / (MODELS - 10) / 1e6


def main() -> None:
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in itertools.count())
        memory = megabytes_a_model(next(folders))
        shutil.rmtree(Path(scratch, "0"))
        few, many = (one_more_learn(classes, next(folders)) for classes in (1_000, 10_000))
        short, long = save_and_undo([100, 1_000], next(folders))

    def row(name: str, small: float, large: float) -> list[str]:
        return [name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"]

    rows = [
        row("One more `learn` at 1,000 and 10,000 classes, s", few, many),
        row("`save` of one more step after 100 and 1,000, s", short["save"], long["save"]),
        row("`undo` of an early one, in memory, s", short["undo"], long["undo"]),
        row("The history's files, MB", short["history"], long["history"]),
        [f"Memory for each further loaded model, up to {MODELS}, MB", f"{memory:.1f}", "", ""],
    ]
    record("growth", "cpu", ["", "Small", "Ten times", "Ratio"], rows, time.perf_counter() - began)


if __name__ == "__main__":
    main()
