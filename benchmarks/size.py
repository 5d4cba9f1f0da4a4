"""Time and peak memory at large sizes. It rewrites its tables in docs/benchmarks.md.

Usage: python -m benchmarks.size FOLDER [classes] [images] [million]
"""

import json
import shutil
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks import tables
from benchmarks.measuring import Finished, cilkit, record
from cilkit.data.sources import find_splits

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


def images(folder: Path):
    catalog = find_splits("cifar100")["train"]()
    runs = {}  # by command: on few images, then on many
    how = f"{CPU} --preset quick --force"
    cilkit(f"train-gan --data cifar100 --per-class 5 --steps 10 {how} --out {folder}/gan")
    for count in (4000, 40_000):
        data = folder / f"photos-{count}"
        model = folder / "trained-4000"
        for row in range(count):
            pixels = catalog.samples[row].transpose(1, 2, 0)
            save(data / catalog.classes[catalog.labels[row]] / f"{row}.jpg", pixels)
        for command in (
            f"train-base --data {data} --epochs 1 {how} --out {folder}/trained-{count}",
            f"slda-stream --data {data} --model {model} {how} --out {folder}/stream",
            f"sample --gan {folder}/gan --model {model} --draws {count} {how} --out {folder}/drawn",
            f"predict --model {model} {data} {CPU}",
        ):
            runs.setdefault(command.split()[0], []).append(cilkit(command))
    rows = [
        [f"`{name}`", round(few.seconds), round(many.seconds), f"{few.gib:.2f}", f"{many.gib:.2f}"]
        for name, (few, many) in runs.items()
    ]
    return ["Command", "Seconds, 4,000 images", "40,000", "Peak GiB, 4,000", "40,000"], rows


def million(folder: Path):
    """It stops the command once that is checking the files, which has an ordinary progress bar."""
    for label in range(1000):
        first = folder / f"million/{label}/0.png"
        save(first, np.random.default_rng(label).uniform(0, 255, (16, 16, 3)))
        for number in range(1, 1000):
            first.with_stem(str(number)).hardlink_to(first)
    command = f"train-base --data {folder}/million {CPU} --out {folder}/never".split()
    times = [time.perf_counter()]
    with subprocess.Popen(
        [sys.executable, "-m", "cilkit", *command], stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr:
            times.append(time.perf_counter())
            print(line, end="", file=sys.stderr)
            if line.startswith("Checking files"):
                gib = psutil.Process(process.pid).memory_info().rss / 2**30
                process.kill()
    silences = [later - earlier for earlier, later in pairwise(times)]
    header = ["First progress line, s", "Longest silence, s", "Checking files by, s", "GiB by then"]
    return header, [[round(silences[0]), round(max(silences)), round(sum(silences)), f"{gib:.2f}"]]


if __name__ == "__main__":
    parts = {"classes": classes, "images": images, "million": million}
    for part in sys.argv[2:] or parts:
        start = time.perf_counter()
        scratch = Path(sys.argv[1], part)
        scratch.mkdir(parents=True)
        header, rows = parts[part](scratch)
        record(f"size-{part}", "cpu", header, rows, time.perf_counter() - start)
        shutil.rmtree(scratch)
    tables.rewrite()
