"""YOLO: a text file for each photo, with a line for each box, and a list of the classes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from cilkit.data.boxes.entries import Drawn, Entry, around, from_centre, numbers, reading
from cilkit.data.folders import files_near
from cilkit.errors import InputError

_LINE = re.compile(rb"\W*\d+(\.0*)?([\s,]+[-+.,\deE]+){4}")
_LISTS = ("classes.txt", "_classes.txt", ".names", ".labels")
_CONFIGS = (".yaml", ".yml")
_LEVELS_ABOVE = 3  # as from labels/train/day-1/ to data.yaml
_MOST_OUTSIDE = 2  # no fraction is larger, even of a box that leaves its photo


@dataclass(frozen=True)
class Classes:
    file: Path
    names: dict[int, str]
    has_keypoints: bool = False

    @property
    def is_ultralytics(self) -> bool:
        """By its rules, a photo with no file shows no object."""
        return self.file.suffix.lower() in _CONFIGS


def names_classes(file: Path) -> bool:
    return file.name.lower().endswith(_LISTS + _CONFIGS)


def looks_like_boxes(file: Path) -> bool:
    with reading(file, "YOLO"), file.open("rb") as stream:
        return bool(_LINE.match(stream.read(200)))


def classes_near(folder: Path) -> Classes | None:
    """The nearest list of classes, in the folder or above it."""
    folder = folder.absolute()
    for parent in [folder, *folder.parents][: _LEVELS_ABOVE + 1]:
        found = _read_all(sorted(files_near(parent, 0, _LISTS + _CONFIGS)))
        for other in found[1:]:
            if other.names != found[0].names:
                raise InputError(
                    f"{found[0].file} and {other.file} list different classes. Name the right "
                    "one: --boxes FILE."
                )
        if found:
            return max(found, key=lambda classes: classes.is_ultralytics)
    return None


def _read_all(files: Iterable[Path]) -> list[Classes]:
    return [classes for classes in map(read_classes, files) if classes]


def read_classes(file: Path) -> Classes | None:
    with reading(file, "a list of classes"):
        text = file.read_text(encoding="utf-8-sig")
        if file.suffix.lower() not in _CONFIGS:
            return Classes(file, dict(enumerate(map(str.strip, text.rstrip().split("\n")))))
        if not re.search(r"""\bnames["']?\s*:""", text):
            return None
        try:
            config = yaml.load(text, yaml.BaseLoader)  # all as text, since `no` is a name
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from None
        names = config.get("names")
        if not isinstance(names, dict | list):
            return None
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return Classes(file, {int(at): name.strip() for at, name in pairs}, "kpt_shape" in config)


def read(file: Path, classes: Classes | None) -> Entry:
    with reading(file, "YOLO"):
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    boxes = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            where = f"{file}, line {number}"
            with reading(where, "YOLO"):
                boxes.append(_box(where, numbers(line.split()), classes))
    return Entry(file, "", boxes, is_own_file=True)


def _box(where: str, line: list[float], classes: Classes | None) -> Drawn:
    index, *rest = line
    if index < 0 or not index.is_integer() or len(rest) < 4:
        raise ValueError("a line is a class's number, and a box's centre, width and height")
    is_outline = len(rest) > 5 and not (classes and classes.has_keypoints)
    # An odd number at the end is a detector's confidence.
    place = rest[: len(rest) // 2 * 2] if is_outline else rest[:4]
    if max(place) > _MOST_OUTSIDE:
        raise ValueError(f"{max(place):g} is no fraction of the photo's width or height")
    if classes and index not in classes.names:
        raise InputError(
            f"{where} has the class {index:g}, which {classes.file} lacks. YOLO counts from 0. "
            "Give the list of classes that the boxes were drawn with."
        )
    label = classes.names[int(index)] if classes else None
    return Drawn(where, label, around(place) if is_outline else from_centre(*place), True)
