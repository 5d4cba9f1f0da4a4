"""Finding and reading the files of boxes in a folder, whichever tool wrote them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from cilkit.data.archives import is_zip, open_zip
from cilkit.data.boxes import json_files, table, xml_files, yolo
from cilkit.data.boxes.entries import Entry
from cilkit.data.boxes.pairing import Photos
from cilkit.data.folders import LISTING, files_by_folder, files_near
from cilkit.data.reading import Layout
from cilkit.errors import InputError
from cilkit.progress import track

_JSON = (".json", ".jsonl")
_TABLES = (".csv", ".tsv")
_SUFFIXES = (".xml", *_JSON, *_TABLES, ".txt")
_BESIDE_INSTANCES = ("person_keypoints", "stuff", "panoptic", "captions", "labels", "image_info")
_BOXES_FOR = {"images": ("labels", "annotations", "Annotations"), "JPEGImages": ("Annotations",)}
_SIGNS = re.compile(
    rb'<bndbox|<box |"bbox"|rectanglelabels|\A[^\n]*\b(x_?min|x_?cent|left\W+top)', re.IGNORECASE
)
_FILES_GLANCED_AT = 20
_BYTES_GLANCED_AT = 2**20


@dataclass
class Stated:
    """All that some files say."""

    entries: list[Entry] = field(default_factory=list)
    faults: dict[Path, str] = field(default_factory=dict)  # a message for each unreadable file
    is_complete: bool = False  # a photo with no entry shows no object


def files_in(folder: Path) -> list[Path]:
    with track(LISTING, None) as advance:
        return [file for _, file in files_by_folder(folder, advance) if file]


def a_file_of_boxes(data: Path) -> Path | None:
    """By a glance at a few files, for a user who may have forgotten `--boxes`."""
    with suppress(InputError, OSError):
        data = open_zip(data) if is_zip(data) else data
        files: Iterable[Path] = _with_suffix([data], _SUFFIXES)
        if data.is_dir():
            files = files_near(data, 2, _SUFFIXES)
        for file in islice(files, _FILES_GLANCED_AT):
            with file.open("rb") as stream:
                has_signs = _SIGNS.search(stream.read(_BYTES_GLANCED_AT))
            if has_signs or (file.suffix == ".txt" and yolo.looks_like_boxes(file)):
                return file
    return None


def folder_beside(photos: Path) -> Path | None:
    """For `images/train`, the folder `labels/train`, and likewise for Pascal VOC and COCO."""
    for parent in [photos, *photos.parents][:2]:
        for name in _BOXES_FOR.get(parent.name, ()):
            beside = parent.with_name(name)
            for folder in (beside / photos.relative_to(parent), beside):
                if folder.is_dir():
                    return folder
    return None


def read_files(
    files: Sequence[Path], photos: Photos, layout: Layout, classes: yolo.Classes | None = None
) -> Stated:
    """Files of other kinds are passed by. `classes` are YOLO's, if not the nearest."""
    stated = Stated()
    has_instances = {file.parent for file in files if file.name.startswith("instances_")}
    for file in _with_suffix(files, (".xml", *_JSON, *_TABLES)):
        if file.parent not in has_instances or not file.name.startswith(_BESIDE_INSTANCES):
            try:
                stated.entries += read_file(file, layout)
            except InputError as error:
                stated.faults[file] = str(error)

    classes_in = cache(lambda folder: classes or yolo.classes_near(folder))
    texts = [file for file in _with_suffix(files, [".txt"]) if not yolo.names_classes(file)]
    with_boxes = set(filter(yolo.looks_like_boxes, texts))
    for file in texts:
        is_empty = not file.stat().st_size
        # Where none looks like YOLO, a text that is named after a photo is its caption.
        if file in with_boxes or (photos.called(file.stem) and (with_boxes or is_empty)):
            own = classes_in(file.parent)
            stated.is_complete |= bool(own and own.is_ultralytics)
            try:
                stated.entries.append(yolo.read(file, own))
            except InputError as error:
                stated.faults[file] = str(error)
    return stated


def read_file(file: Path, layout: Layout) -> list[Entry]:
    suffix = file.suffix.lower()
    if suffix == ".xml":
        return xml_files.read(file)
    return json_files.read(file) if suffix in _JSON else table.read(file, layout)


def _with_suffix(files: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    return [file for suffix in suffixes for file in files if file.suffix.lower() == suffix]
