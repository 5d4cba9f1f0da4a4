"""What a long history and learning live cost.

Usage: python -m benchmarks.corrections RETAIL [--only size|live]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from benchmarks.measuring import record
from cilkit import api

PER_CLASS = 5
SMALL_STEPS = 1000
CLASSES = 1000


def made_up_photos(model: api.Model, labels: np.ndarray) -> api.Embeddings:
    """Unit vectors of the model's width, around a random direction for each class."""
    width = model.embed(Image.new("RGB", (8, 8))).shape[1]
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(labels.max() + 1, width))[labels]
    rows += chance.normal(size=rows.shape)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return api.Embeddings(rows, range(1, len(rows) + 1))


def megabytes(files) -> str:
    return f"{sum(file.stat().st_size for file in files) / 1e6:,.1f}"


def size(retail: Path, scratch: Path):
    columns = []
    for backbone in ("best", "fast"):
        model = api.new(backbone)
        labels = np.arange(SMALL_STEPS + 1).repeat(PER_CLASS) % 100
        photos = made_up_photos(model, labels)
        for step in range(SMALL_STEPS + 1):
            if step == SMALL_STEPS:
                saved = model.save(scratch / backbone)
            model.learn(photos[PER_CLASS * step : PER_CLASS * (step + 1)], f"class {step % 100}")
            model.end_step()
        began = time.process_time()
        later = model.save(scratch / f"{backbone}-later")
        saving = time.process_time() - began
        began = time.process_time()
        model.undo(1)
        undoing = time.process_time() - began
        columns.append(
            {
                "The backbone, MB": megabytes(saved.glob("backbone*")),
                "The head, MB": megabytes(saved.glob("head*")),
                "The history, MB": megabytes(saved.glob("history*")),
                "The manifest, MB": megabytes(saved.glob("manifest*")),
                "One more version takes, MB": megabytes(
                    file for file in later.iterdir() if file.stat().st_nlink == 1
                ),
                "Saving it, CPU seconds": f"{saving:.1f}",
                "Undoing step 1 in memory, CPU seconds": f"{undoing:.1f}",
            }
        )
    header = [f"After {SMALL_STEPS:,} steps of {PER_CLASS} photos", "`best`", "`fast`"]
    return header, [[name, *(column[name] for column in columns)] for name in columns[0]]


def live(retail: Path, scratch: Path):
    frames = [np.array(Image.open(path)) for path in sorted(retail.glob("test/**/*.jpg"))[:24]]
    rows = []
    for backbone in ("best", "fast"):
        model = api.new(backbone)
        labels = np.arange(CLASSES).repeat(PER_CLASS)
        model.learn(made_up_photos(model, labels), [f"class {label}" for label in labels])
        model.predict(frames[0])
        alone = []
        together = []
        for number, (taught, asked) in enumerate(zip(frames[::2], frames[1::2], strict=True)):
            began = time.process_time()
            model.learn(taught, f"class {number}")
            model.predict(asked)
            between = time.process_time()
            model.predict(asked)
            together.append(between - began)
            alone.append(time.process_time() - between)
        figures = [median(alone), median(together), median(together) / median(alone)]
        rows.append([f"`{backbone}`", *(f"{figure:.2f}" for figure in figures)])
    return [f"At {CLASSES:,} classes", "`predict`, CPU s", "`learn` and `predict`", "Ratio"], rows


def main() -> None:
    parts = {part.__name__: part for part in (size, live)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retail", type=Path)
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    for name in [given.only] if given.only else parts:
        began = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            header, rows = parts[name](given.retail, Path(scratch))
        record(f"corrections-{name}", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main()
