"""Keeps the features of the suite's photos. Run again, it carries on where it stopped.

Usage: python -m benchmarks.suite.extract DATA FEATURES
FEATURES gets BACKBONE/SET-SPLIT.npz, with a row for each photo in each of its arrays.
"""

import argparse
import hashlib
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.suite.sets import SETS, Photo, splits_of
from cilkit.features.choosing import new_extractor
from cilkit.features.extractor import Extractor
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network


def framed(extractor: Extractor, photo: Photo) -> np.ndarray:
    if any(photo.box):
        return extractor.frame(Image.open(photo.path).crop(photo.box))
    return extractor.frame(photo.path)


def keep(extractor: Extractor, photos: list[Photo], data: Path, file: Path) -> None:
    started = time.process_time()
    size = extractor.batch_size
    features = [
        extractor.embed(np.stack([framed(extractor, photo) for photo in photos[at : at + size]]))
        for at in range(0, len(photos), size)
    ]
    seconds = time.process_time() - started
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".part")
    with unfinished.open("wb") as out:
        np.savez(
            out,
            features=np.concatenate(features),
            labels=[photo.label for photo in photos],
            paths=[photo.path.relative_to(data).as_posix() for photo in photos],
            instances=[photo.instance for photo in photos],
            boxes=[photo.box for photo in photos],
            sha256=[hashlib.sha256(photo.path.read_bytes()).hexdigest() for photo in photos],
            core_seconds=seconds,
        )
    unfinished.rename(file)
    print(f"{file}: {len(photos)} photos in {seconds:.0f} core-seconds", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("features", type=Path)
    given = parser.parse_args()
    extractors = {
        name: new_extractor(Network(backbone=name).seeing_everything(), RunOptions(device="cpu"))
        for name in ("fast", "best")
    }
    for name, read in SETS.items():
        for backbone, extractor in extractors.items():
            for split in splits_of(name):
                file = given.features / backbone / f"{name}-{split}.npz"
                if not file.exists():
                    keep(extractor, read(given.data, split), given.data, file)


if __name__ == "__main__":
    main()
