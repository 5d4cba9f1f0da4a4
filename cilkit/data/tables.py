"""From the rows of label tables to catalogs."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from cilkit.data import left_out
from cilkit.data.catalog import Catalog, Fault, Splits
from cilkit.data.checking import warn_of_lookalikes
from cilkit.data.names import natural_key, nfc, plain_number, split_of
from cilkit.data.reading import Doubt, Reading
from cilkit.data.table_columns import Row, Table
from cilkit.data.table_images import find_files, splits_by_folder
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")


@dataclass(frozen=True, slots=True)
class Entry:
    """A row, with the file that it names if that exists."""

    row: Row
    file: Path | None

    @property
    def path(self) -> Path:
        return self.file or self.row.table.parent / self.row.image.replace("\\", "/")


def entries_of(rows: list[Row]) -> list[Entry]:
    """Look for the rows' files. The order of the rows is kept."""
    files: dict[Row, Path | None] = {}
    in_groups = sorted(rows, key=_table_and_split)
    for (table, split), members in groupby(in_groups, _table_and_split):
        group = list(members)
        found = find_files(group, split or split_of(table.stem))
        files.update(zip(group, found, strict=True))
    return [Entry(row, files[row]) for row in rows]


def _table_and_split(row: Row) -> tuple[Path, str]:
    return row.table, row.split or ""


def table_splits(table: Table, reading: Reading) -> Splits:
    """A reader for each split that the rows have. It looks only for that split's files."""
    found = dict.fromkeys(["train", *(row.split or "train" for row in table.rows)])
    if "val" in found and not any(row.labels for row in table.rows if row.split == "test"):
        found.pop("test", None)  # a contest keeps those labels to itself
    return {split: partial(_read_split, table, split, reading) for split in found}


def _read_split(table: Table, split: str, reading: Reading) -> Catalog:
    rows = [row for row in table.rows if (row.split or "train") == split]
    name = str(table.rows[0].table)
    if not rows:
        raise InputError(f"{name} has no rows of the {split} split. Mark some in its split column.")
    catalog = table_catalog(replace(table, rows=rows), reading)
    if split != "train":
        # Features are shared by the catalog's name and row, so each split needs a name of its own.
        return replace(catalog, name=f"{name} ({split})", from_split_column=True)
    return _doubting_split_folders(catalog, rows[0])


def _doubting_split_folders(catalog: Catalog, first: Row) -> Catalog:
    """A table that says nothing of splits may still list the images of both train/ and test/."""
    if first.split or split_of(first.table.stem):
        return catalog
    splits = set(splits_by_folder(first.table.parent, catalog.paths()).values())
    if "train" not in splits or len(splits) == 1 or splits.issubset(catalog.classes):
        return catalog
    message = (
        f"{first.table} lists images in the folders of several splits. Give the folder that holds "
        "it as --data, or add a split column."
    )
    return replace(catalog, doubts=(*catalog.doubts, Doubt(message, "every row")))


def table_catalog(table: Table, reading: Reading) -> Catalog:
    """All the rows as one catalog. Those without a file, or with several labels, are its faults."""
    source = table.rows[0].table
    written = {name for row in table.rows for name in row.labels}
    no_labels = set(filter(reading.is_no_label, written))
    if written == no_labels:
        raise left_out.nothing_is_labelled(source, no_labels)
    spelling = _spellings(written - no_labels, reading)

    entries = entries_of(table.rows)
    labels_of: dict[object, dict[str, None]] = defaultdict(dict)  # a photo may be in several rows
    for entry in entries:
        names = [spelling.get(name, name) for name in entry.row.labels if name not in no_labels]
        labels_of[entry.file or entry.row].update(dict.fromkeys(names))

    sound = []
    paths = []
    faults = []
    unlabelled = []
    for entry in entries:
        row = entry.row
        if (labels := tuple(labels_of[entry.file or row])) != row.labels:
            row = replace(row, labels=labels)
        if labels and no_labels.issuperset(entry.row.labels):
            continue  # another row labels this photo
        if entry.file and len(labels) == 1:
            sound.append(row)
            paths.append(entry.file)
        elif labels:
            faults.append(_fault(entry.row, labels, entry.path))
        else:
            unlabelled.append(entry.path)
    if not sound:
        raise InputError(faults[0].message)
    catalog = Catalog.of(
        str(sound[0].table), paths, [row.labels[0] for row in sound], faults=faults
    )
    catalog = replace(catalog, skipped=left_out.as_unlabelled(source, unlabelled, no_labels))
    catalog = replace(catalog, doubts=table.doubts)
    return _with_clips(catalog, sound) if all(row.instance for row in sound) else catalog


def _fault(row: Row, labels: tuple[str, ...], path: Path) -> Fault:
    if len(labels) > 1:
        remedy = "Keep one."
        if len(row.labels) > 1:
            remedy += " If the cell is one class's name, give that as --real-class."
        message = (
            f"{row.where} has the labels {listing(labels)} for {row.image}. "
            f"An image can have only one. {remedy}"
        )
        return Fault(None, str(path), "a row with several labels", message)
    message = f"{row.where}: {path} does not exist. Write paths relative to the table."
    if row.unit != "line":
        message = f"{row.where}: {row.image} is not there. Put the photos in the export's folder."
    return Fault(labels[0], str(path), "no such file", message)


def _spellings(labels: set[str], reading: Reading) -> dict[str, str]:
    """`1.0` and `1` are one class. It keeps the model's spelling, else the shortest."""
    chosen: dict[str, str] = {}
    for names in (reading.known_classes, labels):
        for name in sorted(names, key=lambda name: (len(name), name)):
            chosen.setdefault(plain_number(name), name)
    changed = {}
    for name in sorted(labels - reading.known_classes, key=natural_key):
        if chosen[plain_number(name)] != name:
            changed[name] = chosen[plain_number(name)]
    if changed:
        log.warning(
            "Reading the labels %s as %s, which are the same numbers.",
            listing(changed, 3),
            listing(changed.values(), 3),
        )
    return changed


def _with_clips(catalog: Catalog, rows: list[Row]) -> Catalog:
    clips = [nfc(f"{row.labels[0]}/{row.instance}") for row in rows]
    warn_of_lookalikes(clips, "instances")
    number_of = {clip: number for number, clip in enumerate(sorted(set(clips), key=natural_key))}
    numbers = [number_of[clip] for clip in clips]
    _, times = np.unique([row.frame for row in rows], return_inverse=True)
    names = {number: nfc(row.instance or "") for number, row in zip(numbers, rows, strict=True)}
    return replace(catalog, clips=np.column_stack([numbers, times]), clip_names=names)
