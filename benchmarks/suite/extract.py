"""Keeps the features of the suite's photos. Run again, it carries on where it stopped.

Usage: python -m benchmarks.suite.extract DATA FEATURES
FEATURES gets BACKBONE/SET-SPLIT.npz, with a row for each photo in each of its arrays.
"""

import argparse
import hashlib
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.suite.sets import SETS, SETS_WITH_NAMES, Photo, small_cut
from cilkit.features.choosing import new_extractor
from cilkit.features.collage import collage_of, is_cut_out, view_of
from cilkit.features.extractor import Extractor
from cilkit.settings.backbones import ALIASES
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network

SIGLIP_2 = "hf:google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"


def extractor_of(backbone: str, peaks: bool = False, image_size: int | None = None) -> Extractor:
    """SigLIP 2 has the architecture of `best`, and is read in the same way."""
    options = RunOptions(device="cpu")
    if backbone != "siglip2":
        network = Network(backbone=backbone, image_size=image_size, peaks=peaks)
        return new_extractor(network.seeing_everything(), options)
    best = ALIASES["best"]
    ALIASES["best"] = replace(best, checkpoint=SIGLIP_2)
    try:
        return extractor_of("best")
    finally:
        ALIASES["best"] = best


def framed(extractor: Extractor, photo: Photo) -> np.ndarray:
    if any(photo.box):
        return extractor.frame(Image.open(photo.path).crop(photo.box))
    return extractor.frame(photo.path)


def arrays_of(extractor: Extractor, photos: list[Photo], data: Path) -> dict:
    started = time.process_time()
    size = extractor.batch_size
    features = [
        extractor.embed(np.stack([framed(extractor, photo) for photo in photos[at : at + size]]))
        for at in range(0, len(photos), size)
    ]
    return {
        "features": np.concatenate(features),
        "labels": [photo.label for photo in photos],
        "paths": [photo.path.relative_to(data).as_posix() for photo in photos],
        "instances": [photo.instance for photo in photos],
        "boxes": [photo.box for photo in photos],
        "sha256": [hashlib.sha256(photo.path.read_bytes()).hexdigest() for photo in photos],
        "core_seconds": time.process_time() - started,
    }


def views_of(extractor: Extractor, photos: list[Photo], features: np.ndarray) -> np.ndarray:
    views = np.zeros_like(features)
    for row, photo in enumerate(photos):
        if is_cut_out(frame := framed(extractor, photo)):
            views[row] = view_of(features[row], extractor.embed(collage_of(frame)[None])[0])
    return views


def keep(extractor: Extractor, name: str, split: str, data: Path, file: Path) -> None:
    photos = SETS[name](data, "train" if split == "names" else split)
    if split == "names":
        labels = sorted({photo.label for photo in photos})
        texts = [label.replace("-", " ") for label in labels]
        arrays = {"features": extractor.embed_words(texts), "labels": labels}
    else:
        photos = small_cut(photos, split) if file.parent.name == "siglip2" else photos
        arrays = arrays_of(extractor, photos, data)
    if split == "catalogue":
        arrays["views"] = views_of(extractor, photos, arrays["features"])
    save(arrays, file)


def save(arrays: dict, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".part")
    with unfinished.open("wb") as out:
        np.savez(out, **arrays)
    unfinished.rename(file)
    print(file, flush=True)


def splits_of(backbone: str, name: str) -> list[str]:
    splits = ["train", "test"]
    if name == "retail":
        splits.append("catalogue")
    if backbone == "best" and name in SETS_WITH_NAMES:
        splits.append("names")
    return splits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("features", type=Path)
    given = parser.parse_args()
    for backbones in (["fast", "best"], ["siglip2"]):
        extractors = {backbone: extractor_of(backbone) for backbone in backbones}
        for name in SETS:
            for backbone, extractor in extractors.items():
                for split in splits_of(backbone, name):
                    file = given.features / backbone / f"{name}-{split}.npz"
                    if not file.exists():
                        keep(extractor, name, split, given.data, file)


if __name__ == "__main__":
    main()
