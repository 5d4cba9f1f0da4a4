"""All that `learn --unlabelled` does but embed, on made-up vectors as wide as those of `best`.

Usage: python -m benchmarks.upgrade.scale
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import cilkit, record

CLASSES, WIDTH = 100, 1536
SIZES = (5_000, 20_000, 100_000)


def main() -> None:
    began = time.perf_counter()
    random = np.random.default_rng(0)
    means = random.standard_normal((CLASSES, WIDTH), np.float32) / 4

    def write(file: Path, count: int) -> Path:
        labels = np.arange(count) % CLASSES
        np.savez(file, x=means[labels] + random.standard_normal((count, WIDTH), "f4"), y=labels)
        return file

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        few = write(Path(folder, "few.npz"), 3 * CLASSES)
        cilkit(f"learn --data {few} --out {folder}/few")
        for size in SIZES:
            pool = write(Path(folder, "pool.npz"), size)
            done = cilkit(f"learn --model {folder}/few --unlabelled {pool} --out {folder}/{size}")
            rows.append([f"{size:,}", f"{done.seconds:.0f}", f"{done.gib:.1f}"])
    header = ["Unlabelled vectors", "Seconds", "GiB"]
    record("upgrade-scale", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main()
