"""Time and peak memory with 20,000 classes. It rewrites its table in docs/benchmarks.md.

Usage: python -m benchmarks.size FOLDER
"""

import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import tables
from benchmarks.measuring import Finished, cilkit, record

CLASSES = 20_000
CPU = "--device cpu"
EXPERIMENT = """
data: patterns
parts: 2
preset: quick
settings: {epochs: 1, flip: false, shift: 0}
methods:
  anchor:
  wu: {memory: 20000}
"""


def save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)


def write_vectors(path: Path) -> None:
    random = np.random.default_rng(0)
    labels = np.arange(10 * CLASSES) % CLASSES
    vectors = random.standard_normal((len(labels), 512), np.float32)
    vectors += 0.3 * random.standard_normal((CLASSES, 512), np.float32)[labels]
    np.savez(path, x=vectors, y=labels)


def write_patterns(folder: Path) -> None:
    """Each class is 4 × 4 random colours at 16 px, with noise: four to learn and one to test."""
    random = np.random.default_rng(0)
    for label in range(CLASSES):
        pattern = random.uniform(0, 255, (4, 4, 3)).repeat(4, 0).repeat(4, 1)
        for number, split in enumerate(["train"] * 4 + ["test"]):
            save(folder / f"{split}/{label}/{number}.png", random.normal(pattern, 20))


def cost(done: Finished) -> list:
    return [round(done.seconds), f"{done.gib:.2f}"]


def classes(folder: Path):
    write_vectors(folder / "vectors.npz")
    data = f"--data {folder}/vectors.npz {CPU}"
    model = folder / "streamed"
    streaming = cilkit(f"slda-stream {data} --out {model}")
    scoring = cilkit(f"eval {data} --model {model}")
    rows = [
        ["`slda-stream`, 200,000 vectors of 512", *cost(streaming)],
        ["`eval` on all of them", *cost(scoring)],
    ]
    write_patterns(folder / "patterns")
    (folder / "halves.yaml").write_text(EXPERIMENT)
    for method, stages in (
        ("anchor", "`train-base`, `increment` by `anchor`"),
        ("wu", "`keep-exemplars`, `increment` by `wu`, `calibrate-beta`"),
    ):
        done = cilkit(f"run {folder}/halves.yaml --only {method} {CPU} --out {folder}/run")
        top1 = json.loads((folder / "run/results.json").read_bytes())["methods"][method]["final"]
        rows.append([f"{stages}, `eval` (top-1 {100 * top1:.1f}) and the report", *cost(done)])
    return ["20,000 classes", "Seconds", "Peak GiB"], rows


if __name__ == "__main__":
    start = time.perf_counter()
    scratch = Path(sys.argv[1])
    scratch.mkdir(parents=True)
    header, rows = classes(scratch)
    record("size-classes", "cpu", header, rows, time.perf_counter() - start)
    shutil.rmtree(scratch)
    tables.rewrite()
