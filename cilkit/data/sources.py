"""What `--data` can be, and which part of it a split is."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cilkit.data import exports, left_out
from cilkit.data.archives import is_zip, open_zip
from cilkit.data.catalog import Catalog, Splits
from cilkit.data.class_folders import read_class_folders
from cilkit.data.exports import teachable_machine
from cilkit.data.folders import entries, files_near, is_image, warn_of_dead_links
from cilkit.data.named import NAMED, default_root
from cilkit.data.names import is_plain_split, means_no_label, names_no_class, nfc, splits_among
from cilkit.data.reading import Doubt, Reading
from cilkit.data.table_or_folders import exports_in, read_table, tables_in, weigh_tables
from cilkit.data.tables import TABLE_SUFFIXES, table_catalog, table_splits
from cilkit.data.vectors import read_features
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
_SPLIT_FILE_SUFFIXES = (".csv", ".tsv", ".npz")  # a train.jsonl often holds captions
_MOST_WRAPPERS = 3


def locate(data: str, root: Path | None) -> Path:
    """A path as given, else the same path under the data root."""
    for path in (Path(data).expanduser(), (root or default_root()) / data):
        if data and path.exists():
            return path
        # Such as export.zip/train, which a message may have named.
        zipped = next(filter(is_zip, path.parents), None)
        if zipped and (inside := open_zip(zipped) / path.relative_to(zipped)).exists():
            return inside
    raise InputError(
        f"The data {data!r} does not exist. Give a folder, a .zip, a .csv table, an .npz file, "
        f"or one of {listing(NAMED)}."
    )


def find_splits(data: str, root: Path | None = None, reading: Reading | None = None) -> Splits:
    """A reader for each of `train`, `test` and `val` that the source has.

    A source without splits has only `train`. A fault in one split does not stop the others.
    """
    if data in NAMED:
        named = NAMED[data]
        return {split: partial(named.read, root or default_root(), split) for split in named.splits}
    reading = reading or Reading()
    path = locate(data, root)
    if path.is_file() and not is_zip(path):
        return _file_splits(path, reading)
    folder = _inside_zip(path, reading) if is_zip(path) else path
    return _folder_splits(_inside_wrappers(folder, reading), reading)


def _file_splits(file: Path, reading: Reading) -> Splits:
    if _is_table(file):
        return table_splits(read_table(file, reading), reading)
    if file.suffix.lower() == ".npz":
        return {"train": partial(read_features, file, reading)}
    raise InputError(
        f"{file} is one file. Give a folder of class folders or its .zip, a .csv table, a "
        "labelling tool's export or an .npz file."
    )


def _is_table(file: Path) -> bool:
    return file.suffix.lower() in (*TABLE_SUFFIXES, ".txt") or exports.is_export(file)


def _inside_zip(file: Path, reading: Reading) -> Path:
    """The zip of one folder stands for that folder, unless that is one class's."""
    folder = open_zip(file)
    inside = entries(folder)
    if len(inside) == 1 and inside[0].is_dir() and not reading.vouches_for(nfc(inside[0].name)):
        deeper = entries(inside[0])
        is_class = any(map(is_image, deeper)) and not any(entry.is_dir() for entry in deeper)
        if not is_class or tables_in(inside[0], 0) or teachable_machine.is_project(inside[0]):
            return inside[0]
    return folder


def _folder_splits(folder: Path, reading: Reading) -> Splits:
    inside = entries(folder)
    warn_of_dead_links(inside)
    if photos := teachable_machine.labelled_photos(folder, reading):
        return {"train": partial(_catalog_of, folder, photos, reading)}
    files = _split_files(inside)
    if files and not (reading.asked.label_from and _split_folders(inside)):
        return _joined(files, reading)

    parts = _split_folders(inside)
    if not parts:
        return _unsplit_folder(folder, reading)
    verdict = weigh_tables(tables_in(folder, 0), folder, list(parts.values()), reading)
    if verdict.table:
        return table_splits(verdict.table, reading)
    _check_other_folders(folder, inside, parts)
    if "val" in parts and "test" in parts and not _holds_labels(parts["test"]):
        log.warning("Left out of %s, as it has no labels: %r.", folder, parts.pop("test").name)
    splits = _joined(parts, reading)
    return {split: partial(_doubting, read, verdict.doubt) for split, read in splits.items()}


def _catalog_of(folder: Path, photos: dict[Path, str], reading: Reading) -> Catalog:
    no_labels = set(filter(reading.is_no_label, set(photos.values())))
    labelled = {photo: name for photo, name in photos.items() if name not in no_labels}
    if not labelled:
        raise left_out.nothing_is_labelled(folder, no_labels - {""})
    unlabelled = [photo for photo in photos if photo not in labelled]
    catalog = Catalog.of(str(folder), list(labelled), list(labelled.values()))
    return replace(catalog, skipped=left_out.as_unlabelled(folder, unlabelled, no_labels - {""}))


def _unsplit_folder(folder: Path, reading: Reading) -> Splits:
    """Class folders, or images with a table."""
    verdict = weigh_tables(tables_in(folder, 1), folder, [folder], reading)
    if verdict.table:
        return table_splits(verdict.table, reading)
    doubt = verdict.doubt
    if reading.asked.label_column:
        doubt = Doubt(f"{folder} holds no table. Add one, or drop --label-column.", "the folders")
    names = [entry.name for entry in entries(folder) if entry.is_dir()]
    if not doubt and not reading.asked.label_from:
        doubt = _unread_labels(folder, names, reading)
    if len(splits_among(names)) == len(names) > 1 and not reading.asked.label_from:
        raise InputError(
            f"{listing(names)} in {folder} look like splits, but no training images have labels. "
            "Put class folders in train/, or add a table with the columns path and label. "
            "If these are the classes, give --label-from top."
        )
    return {"train": partial(_doubting, partial(read_class_folders, folder, reading), doubt)}


def _unread_labels(folder: Path, subfolders: list[str], reading: Reading) -> Doubt | None:
    """An export in a format that is not known must not teach a class called `images`."""
    subfolders = [name for name in subfolders if any(files_near(folder / name, _MOST_WRAPPERS))]
    if not subfolders or any(map(reading.vouches_for, subfolders)):
        return None
    if not all(names_no_class(name) or name == "JPEGImages" for name in subfolders):  # Pascal VOC's
        return None
    if not (files := sorted(files_near(folder, 2, exports.SUFFIXES))):
        return None
    message = (
        f"{folder} has no class folders, only {listing(subfolders)}, and cilkit finds no labels "
        f"that it can read in {listing(files, 3)}. Export class folders or a table of path and "
        "label. If those folders are the classes, give --label-from top."
    )
    return Doubt(message, "the folders")


def _doubting(read: Callable[[], Catalog], doubt: Doubt | None) -> Catalog:
    catalog = read()
    return replace(catalog, doubts=(*catalog.doubts, doubt)) if doubt else catalog


def _inside_wrappers(folder: Path, reading: Reading) -> Path:
    """Archives unpack into one folder. Look inside, if that is where the splits or an export are.

    One folder around class folders may be a class with subfolders, unless it is named like `data`.
    """
    inner = folder
    for _ in range(_MOST_WRAPPERS):
        inside = entries(inner)
        subfolders = [entry for entry in inside if entry.is_dir()]
        if _split_files(inside) or _split_folders(inside) or _has_several_splits(inside):
            return inner
        if len(subfolders) != 1 or tables_in(inner, 0):
            return inner if exports_in(inner, 1) else folder
        if inner == folder and _only_stores_classes(subfolders[0], reading):
            folder = subfolders[0]
        inner = subfolders[0]
    return folder


def _only_stores_classes(folder: Path, reading: Reading) -> bool:
    """`default` is what CVAT and Datumaro call their only subset."""
    is_storage = folder.name == "default" or names_no_class(folder.name)
    if not is_storage or reading.vouches_for(folder.name) or tables_in(folder, 1):
        return False
    if any(files_near(folder.parent, 0, (".json", ".xml"))):  # labels in an unknown format
        return False
    inside = entries(folder)
    has_classes = any(entry.is_dir() and not names_no_class(entry.name) for entry in inside)
    return has_classes and not any(map(is_image, inside))


def _has_several_splits(inside: list[Path]) -> bool:
    splits = splits_among(entry.name for entry in inside if entry.is_dir())
    return "train" in splits and len(splits) > 1


def _split_files(inside: list[Path]) -> dict[str, Path]:
    """train.csv and its fellows. Tables under less plain names are weighed against the folders."""
    # Zips beside a folder or a table were unpacked there, or hold that table's images.
    only_zips = not any(e.is_dir() or e.suffix.lower() in _SPLIT_FILE_SUFFIXES for e in inside)
    suffixes = (".zip",) if only_zips else _SPLIT_FILE_SUFFIXES
    files = {e.stem: e for e in inside if e.suffix.lower() in suffixes and e.is_file()}
    parts = {split: files[stem] for split, stem in splits_among(files).items()}
    train = parts.get("train")
    if train and (is_plain_split(train.stem) or train.suffix.lower() == ".npz"):
        return parts
    return {}


def _split_folders(inside: list[Path]) -> dict[str, Path]:
    """The folder of each split, with training first, if the labels are inside them."""
    folders = {entry.name: entry for entry in inside if entry.is_dir()}
    parts = {split: folders[name] for split, name in splits_among(folders).items()}
    # A class may be called "train", but then it holds images, not class folders alone.
    if "train" not in parts or not _holds_labels(parts["train"], len(parts) == len(folders)):
        return {}
    if len(parts) == 1 < len(folders) and not is_plain_split(parts["train"].name):
        return {}  # "train set" among other toys
    return {"train": parts["train"]} | parts


def _holds_labels(folder: Path, tables_count: bool = True) -> bool:
    inside = [entry for entry in entries(folder) if entry.is_dir() or is_image(entry)]
    if 2 * sum(entry.is_dir() for entry in inside) >= len(inside):
        return True
    tables = [table.name.lower() for table in tables_in(folder, 0)]
    return "_classes.csv" in tables or (tables_count and bool(tables))


def _check_other_folders(folder: Path, inside: list[Path], splits: dict[str, Path]) -> None:
    names = [entry.name for entry in inside if entry.is_dir() and entry not in splits.values()]
    others = listing(names)
    if len(splits) == 1 and not all(map(means_no_label, names)):
        raise InputError(
            f"{splits['train']} may be the training split, or a class beside {others}. If it is "
            "the split, give it as --data. If it is a class, move its images out of its subfolders."
        )
    if others:
        log.warning("Left out of %s, as in no split: %s.", folder, others)


def _joined(parts: dict[str, Path], reading: Reading) -> Splits:
    """A file or a folder for each split. The training part may have splits of its own."""
    splits: Splits = {split: partial(_read_whole, path, reading) for split, path in parts.items()}
    # A fault in the training part is raised again when it is read, and `eval` does not read it.
    with suppress(InputError):
        for split, read in _part_splits(parts["train"], reading).items():
            if split == "train" or split not in parts:
                splits[split] = read
    return splits


def _part_splits(part: Path, reading: Reading) -> Splits:
    if is_zip(part):
        return _unsplit_folder(_inside_zip(part, reading), reading)
    if part.is_file():
        return _file_splits(part, reading)
    return _unsplit_folder(_inside_namesake(part), reading)


def _read_whole(part: Path, reading: Reading) -> Catalog:
    """A part that is one split, whatever its own split column says."""
    if part.is_file() and _is_table(part):
        return table_catalog(read_table(part, reading), reading)
    splits = _part_splits(part, reading)
    return next(splits[split] for split in ("test", "val", "train") if split in splits)()


def _inside_namesake(part: Path) -> Path:
    """Kaggle's archives often unpack as training_set/training_set/."""
    inside = entries(part)
    warn_of_dead_links(inside)
    subfolders = [entry for entry in inside if entry.is_dir()]
    return subfolders[0] if [entry.name for entry in subfolders] == [part.name] else part
