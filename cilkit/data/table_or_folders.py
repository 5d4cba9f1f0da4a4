"""A folder that holds label tables: whether they or its subfolders name the classes."""

import logging
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from cilkit.data import exports, folders
from cilkit.data.names import means_no_label, names_no_class, nfc, split_of, splits_among
from cilkit.data.reading import Doubt, Reading
from cilkit.data.table_columns import Table, read_rows
from cilkit.data.table_images import splits_by_folder
from cilkit.data.table_text import UnknownColumnsError
from cilkit.data.tables import TABLE_SUFFIXES, Entry, entries_of
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
_DEEPEST_IMAGE = 8
_EXPORT_STEMS = ("annotations", "labels")
_MOST_EXPORT_FILES = 50  # in one folder. With more, each image has a file of its own


@dataclass(frozen=True)
class Verdict:
    table: Table | None = None  # if the labels are to come from it
    doubt: Doubt | None = None  # if they come from the folders, though a table may have been meant


def read_table(file: Path, reading: Reading) -> Table:
    """An export's label file, or a plain table."""
    return exports.read_export(file, reading) or read_rows(file, reading)


def exports_in(folder: Path, depth: int) -> list[Path]:
    files = list(folders.files_near(folder, depth, exports.SUFFIXES))
    counts = Counter(file.parent for file in files)
    return [
        file
        for file in files
        if counts[file.parent] <= _MOST_EXPORT_FILES
        or file.suffix == ".parquet"
        or file.stem in _EXPORT_STEMS
        if exports.is_export(file)
    ]


def tables_in(folder: Path, depth: int) -> list[Path]:
    """The tables in the folder, or if there are none and `depth` is 1, in its subfolders."""
    found = [
        file
        for file in folders.files_near(folder, depth, TABLE_SUFFIXES)
        # Kaggle's sample_submission.csv looks like a label table, and its labels are made up.
        if "submission" not in file.name.lower()
    ]
    found += exports_in(folder, depth)
    return sorted([file for file in found if file.parent == folder] or found)


def weigh_tables(files: list[Path], folder: Path, roots: list[Path], reading: Reading) -> Verdict:
    """Decide between the tables `files` of `folder` and its class folders, which lie in `roots`.

    The folders keep their meaning wherever they can be classes. The first root is for training.
    """
    asked = reading.asked
    names_columns = bool(asked.label_column or asked.path_column)
    if not files or (asked.label_from and not names_columns):
        return Verdict()
    classes = set() if names_columns else _possible_classes(roots[0])
    try:
        table = _join_tables(files, reading)
        entries = entries_of(table.rows)
        if not any(entry.file for entry in entries):
            raise UnknownColumnsError(
                f"{entries[0].row.where} names no image that is in {folder}. Put the photos there."
            )
    except InputError as error:
        if not classes:
            raise
        if isinstance(error, UnknownColumnsError) and len(classes) > 1:
            return Verdict()  # a table about something else
        message = f"{error} To use the folders' names instead, give --label-from top."
        return Verdict(doubt=Doubt(message, "the folders"))

    if _lists_the_originals(entries, folder, classes):
        message = (
            f"{folder} has class folders, and {table.rows[0].table} labels photos outside it. Give "
            "the table as --data, or --label-from top for the folders."
        )
        return Verdict(doubt=Doubt(message, "the folders"))

    labels = _labels_by_folder(entries, roots)
    agree = all(names == {name} for name, names in labels.items())
    if names_columns or (not agree and _folders_are_storage(classes, labels)):
        log.info("Taking the labels from %s.", listing(_files_of(table), 3))
        _warn_of_unlisted(folder, entries)
        return Verdict(_with_splits_of_folders(table, entries, folder))
    return Verdict(doubt=_difference(table, labels, has_split_folders=roots != [folder]))


def _lists_the_originals(entries: list[Entry], folder: Path, classes: set[str]) -> bool:
    """As when `predict --csv` writes into the folder of `--sort-into`. Either may be corrected."""
    if classes.isdisjoint(label for entry in entries for label in entry.row.labels):
        return False
    files = (os.path.normpath(entry.file.absolute()) for entry in entries if entry.file)
    inside = os.path.normpath(folder.absolute())  # not resolved: a class folder may be a link
    return not any(Path(file).is_relative_to(inside) for file in files)


def _files_of(table: Table) -> list[Path]:
    return list(dict.fromkeys(row.table for row in table.rows))


def _possible_classes(root: Path) -> set[str]:
    """The subfolders that hold images, and whose names could be those of classes."""
    subfolders = [entry for entry in folders.entries(root) if entry.is_dir()]
    splits = splits_among(entry.name for entry in subfolders).values()
    return {
        nfc(entry.name)
        for entry in subfolders
        if not names_no_class(entry.name)
        and entry.name not in splits
        and any(folders.files_near(entry, _DEEPEST_IMAGE))
    }


def _join_tables(files: list[Path], reading: Reading) -> Table:
    """The label tables among the files, as one: one for each folder, or one for each split."""
    tables = {}
    unknown = []
    for file in files:
        try:
            tables[file] = read_table(file, reading)
        except UnknownColumnsError as error:
            unknown.append(error)
    if not tables:
        raise unknown[0]

    if all(table.part for table in tables.values()):
        return _join_parts(tables)

    split_of_file = {stem: split for split, stem in splits_among(f.stem for f in tables).items()}
    if "train" not in split_of_file.values():
        split_of_file = {}
    places: dict[tuple[Path, str | None], Path] = {}
    rows = []
    for file, table in tables.items():
        split = split_of_file.get(file.stem)
        rival = places.setdefault((file.parent, None if split == "train" else split), file)
        if rival != file:
            raise InputError(f"{rival} and {file} both hold labels. Give one of them as --data.")
        rows += [replace(row, split=row.split or split) for row in table.rows]
    return Table(rows, tuple(doubt for table in tables.values() for doubt in table.doubts))


def _join_parts(tables: dict[Path, Table]) -> Table:
    """An export's files for its subsets, or the shards of a Parquet data set."""
    if len(homes := {file.parent for file in tables if not split_of(file.parent.name)}) > 1:
        raise InputError(
            f"{listing(sorted(homes), 3)} each hold labels. Give one of them as --data."
        )
    rows = [row for table in tables.values() for row in table.rows]
    strays = dict.fromkeys(row.table for row in rows if not row.split)
    if strays and any(row.split == "train" for row in rows):
        log.warning("Left out, as in no split: %s.", listing(strays, 3))
        rows = [row for row in rows if row.split]
    return Table(rows)


def _labels_by_folder(entries: list[Entry], roots: list[Path]) -> dict[str, set[str]]:
    """For each would-be class folder, the table's labels in it. Loose images are under ""."""
    labels: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        if entry.file is None or (not entry.row.labels and means_no_label(entry.file.parent.name)):
            continue
        root = next((root for root in roots if entry.file.is_relative_to(root)), entry.file.parent)
        parts = entry.file.parent.relative_to(root).parts
        labels[nfc(parts[0]) if parts else ""].update(entry.row.labels)
    return labels


def _folders_are_storage(classes: set[str], labels: dict[str, set[str]]) -> bool:
    """Whether the folders only store the images, so that their names would be nonsense."""
    every_label = set().union(*labels.values())
    if classes.isdisjoint(labels):
        return len(classes) < 2 or set(labels) != {""}
    if len(classes) == 1:
        return len(every_label) > 1
    # day1 and day2, each with a mix of the same labels
    numbered = all(any(map(str.isdigit, name)) for name in classes)
    mixed = any(len(names) > 1 for names in labels.values())
    shared = sum(map(len, labels.values())) > len(every_label)
    return numbered and mixed and shared and classes.isdisjoint(every_label)


def _difference(table: Table, labels: dict[str, set[str]], has_split_folders: bool) -> Doubt | None:
    """What the table says that the folders do not. Numbers for the folders' names say nothing."""
    every_label = set().union(*labels.values())
    one_each = len(every_label) == len(labels) == sum(map(len, labels.values()))
    renumbered = one_each and all(label.isdigit() for label in every_label - labels.keys())
    swapped = any(name in every_label and names != {name} for name, names in labels.items())
    if swapped or not renumbered:
        what = f"other labels ({listing(sorted(every_label), 5)})"
    elif len({row.split for row in table.rows}) > 1 and not has_split_folders:
        what = "a split of its own"
    elif any(row.instance for row in table.rows):
        what = "clips"
    else:
        return None
    message = (
        f"The classes can come from the folders ({listing(sorted(labels), 5)}) or from "
        f"{table.rows[0].table}, which gives {what}. Give the table as --data, or --label-from top "
        "for the folders."
    )
    return Doubt(message, "the folders")


def _with_splits_of_folders(table: Table, entries: list[Entry], folder: Path) -> Table:
    """One table may list the images of both train/ and test/."""
    splits = splits_by_folder(folder, [entry.file for entry in entries if entry.file])
    found = set(splits.values())
    if any(row.split for row in table.rows) or "train" not in found or len(found) == 1:
        return table
    rows = [
        replace(entry.row, split=splits.get(entry.file, "train") if entry.file else "train")
        for entry in entries
    ]
    return replace(table, rows=rows)


def _warn_of_unlisted(folder: Path, entries: list[Entry]) -> None:
    listed = {entry.file for entry in entries}
    images = folders.files_near(folder, _DEEPEST_IMAGE)
    unlisted = sorted(image.relative_to(folder) for image in images if image not in listed)
    if unlisted:
        log.warning("Left out of %s, as in no row of a table: %s.", folder, listing(unlisted, 3))
