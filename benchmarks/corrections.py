"""What learning live costs.

Usage: python -m benchmarks.corrections RETAIL
"""

import argparse
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from benchmarks.measuring import record
from cilkit import api

PER_CLASS = 5
CLASSES = 1000


def made_up_photos(model: api.Model, labels: np.ndarray) -> api.Embeddings:
    """Unit vectors of the model's width, around a random direction for each class."""
    width = model.embed(Image.new("RGB", (8, 8))).shape[1]
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(labels.max() + 1, width))[labels]
    rows += chance.normal(size=rows.shape)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return api.Embeddings(rows, range(1, len(rows) + 1))


def live(retail: Path):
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retail", type=Path)
    began = time.perf_counter()
    header, rows = live(parser.parse_args().retail)
    record("corrections-live", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main()
