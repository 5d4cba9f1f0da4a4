"""Top-1 of a backbone with each `--fit`, on training photos only.

    python benchmarks/fit.py [BACKBONE [DOMAIN]]

A class's photos are cut in two halves, in the order of their names, so that shots of one object
mostly stay together. Each half is learnt in turn, and the other is scored.
"""

import logging
import re
import sys
import tempfile
from pathlib import Path

from cilkit import api
from cilkit.data.named import default_root
from cilkit.data.preprocessing import FITS

# The folder, how many of its classes are used, and how many photos of each at most.
DOMAINS = (
    ("retail/train", 40, 24),
    ("domains/waste/train", 6, 50),
    ("domains/tiles/train", 6, 50),
    ("domains/aerial/train", 7, 30),
    ("flower-folders/train", 50, 4),
)


def halves(folder: Path, classes: int, most: int, work: Path) -> list[Path]:
    """Two label tables."""
    rows: list[list[str]] = [[], []]
    for leaf in sorted({photo.parent for photo in folder.rglob("*.jpg")})[:classes]:
        # A tile's exposures differ only in their prefix.
        photos = sorted(leaf.glob("*.jpg"), key=lambda photo: re.sub(r"^exp\d", "", photo.name))
        rows[0] += [f"{photo},{leaf.name}" for photo in photos[: len(photos) // 2][: most // 2]]
        rows[1] += [f"{photo},{leaf.name}" for photo in photos[len(photos) // 2 :][-most // 2 :]]
    tables = [work / "first.csv", work / "second.csv"]
    for table, own in zip(tables, rows, strict=True):
        table.write_text("\n".join(["path,label", *own]))
    return tables


def top1(tables: list[Path], backbone: str, fit: str, work: Path) -> float:
    cache = work / f"{fit}.cache"
    scores = []
    for learnt, scored in (tables, tables[::-1]):
        out = work / f"{fit}-{learnt.stem}"
        api.learn(learnt, backbone=backbone, settings={"fit": fit}, feature_cache=cache, out=out)
        scores.append(api.evaluate(out, scored, feature_cache=cache)["top1"])
    return 100 * sum(scores) / 2


def main(backbone: str = "fast", only: str = "") -> None:
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    print("| Domain | Photos |", " | ".join(FITS), "|")
    for name, classes, most in DOMAINS:
        if only not in name:
            continue
        with tempfile.TemporaryDirectory() as work:
            tables = halves(default_root() / name, classes, most, Path(work))
            count = sum(table.read_text().count("\n") for table in tables)
            scores = [f"{top1(tables, backbone, fit, Path(work)):.1f}" for fit in FITS]
        print(f"| {name} | {count} |", " | ".join(scores), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
