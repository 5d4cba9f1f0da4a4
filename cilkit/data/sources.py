"""What `--data` can be, and which part of it a split is."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cilkit.data.catalog import Catalog
from cilkit.data.folders import entries, read_class_folders
from cilkit.data.named import NAMED, default_root
from cilkit.data.tables import read_features, read_table
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}
_FILE_READERS = {".csv": read_table, ".tsv": read_table, ".npz": read_features}


def locate(data: str, root: Path | None) -> Path:
    """A path as given, else the same path under the data root."""
    for path in (Path(data).expanduser(), (root or default_root()) / data):
        if data and path.exists():
            return path
    raise InputError(
        f"The data {data!r} does not exist. Give a folder, a .csv table, an .npz file, "
        f"or one of {listing(NAMED)}."
    )


def find_splits(data: str, root: Path | None = None) -> dict[str, Callable[[], Catalog]]:
    """A reader for each split. A source without splits has only `train`."""
    if data in NAMED:
        read, splits = NAMED[data]
        return {split: partial(read, root or default_root(), split) for split in splits}
    path = locate(data, root)
    if path.is_file():
        if path.suffix.lower() not in _FILE_READERS:
            raise InputError(
                f"{path} is one file. Give a folder of class folders, a .csv table or an .npz file."
            )
        return {"train": partial(_FILE_READERS[path.suffix.lower()], path)}
    named = [((e.name if e.is_dir() else e.stem).lower(), e) for e in entries(path)]
    parts = [(_SPLITS[name], entry) for name, entry in named if name in _SPLITS]
    files = {name: part for name, part in parts if part.suffix.lower() in _FILE_READERS}
    if "train" in files:
        return {name: partial(_FILE_READERS[f.suffix.lower()], f) for name, f in files.items()}
    folders = {name: part for name, part in parts if part.is_dir()}
    # A class may be called "train", but then it holds images, not class folders alone.
    if "train" in folders and _holds_classes(folders["train"]):
        _check_other_folders(path, folders)
        return {name: partial(read_class_folders, part) for name, part in folders.items()}
    return {"train": partial(read_class_folders, path)}


def _check_other_folders(path: Path, splits: dict[str, Path]) -> None:
    others = listing(e.name for e in entries(path) if e.is_dir() and e not in splits.values())
    if others and len(splits) == 1:
        raise InputError(
            f"{splits['train']} may be the training split, or a class beside {others}. If it is "
            "the split, give it as --data. If it is a class, move its images out of its subfolders."
        )
    if others:
        log.warning("Left out of %s, as in no split: %s.", path, others)


def _holds_classes(folder: Path) -> bool:
    inside = entries(folder)
    return 2 * sum(entry.is_dir() for entry in inside) >= len(inside)
