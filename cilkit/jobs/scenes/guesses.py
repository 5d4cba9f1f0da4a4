"""A model's objects as the files that a labelling tool opens, and that `learn --boxes` reads.

A row's `path` is the name that its photo has in the file.
"""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from cilkit.data.spreadsheet_text import guarded
from cilkit.errors import InputError
from cilkit.jobs.sorting.table import WithDecimalComma, path_from
from cilkit.model.regions.found import Findings, Found

YOLO_LABELS = PurePosixPath("labels/train")  # where CVAT and Ultralytics look
_COLUMNS = ("path", "label", "left", "top", "right", "bottom", "confidence")
_PLACES = 4


def as_coco(rows: Sequence[Findings], classes: Sequence[str]) -> bytes:
    ids = {name: number for number, name in enumerate(_with_unknown(classes, rows), 1)}
    images = []
    annotations: list[dict[str, Any]] = []
    for image, row in enumerate(rows, 1):
        width, height = row.size
        images.append({"id": image, "file_name": str(row.path), "width": width, "height": height})
        for found in row.objects:
            left, top, right, bottom = found.box
            box = [round(part, 2) for part in (left, top, right - left, bottom - top)]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image,
                    "category_id": ids[found.label],
                    "bbox": box,
                    "area": round(box[2] * box[3], 2),
                    "iscrowd": 0,
                    "segmentation": [],
                    "score": found.confidence,
                }
            )
    categories = [{"id": id_, "name": name, "supercategory": ""} for name, id_ in ids.items()]
    content = {"images": images, "annotations": annotations, "categories": categories}
    return json.dumps({"info": {}, "licenses": [], **content}).encode()


def as_yolo(rows: Sequence[Findings], classes: Sequence[str]) -> dict[PurePosixPath, bytes]:
    """With data.yaml and train.txt for CVAT, and the classes.txt that labelImg wants."""
    classes = _with_unknown(classes, rows)
    config = {"path": ".", "train": "train.txt", "names": dict(enumerate(classes))}
    files = yolo_files(PurePosixPath(str(row.path)) for row in rows)
    listed = "".join(" ".join(name.splitlines()) + "\n" for name in classes)
    texts = {
        PurePosixPath("data.yaml"): yaml.safe_dump(config, allow_unicode=True, sort_keys=False),
        PurePosixPath("train.txt"): "".join(f"images/train/{row.path}\n" for row in rows),
        **{file.with_name("classes.txt"): listed for file in files},
    }
    for file, row in zip(files, rows, strict=True):
        texts[file] = "".join(_yolo_line(found, row.size, classes) for found in row.objects)
    return {file: text.encode(errors="surrogateescape") for file, text in texts.items()}


def yolo_files(photos: Iterable[PurePosixPath]) -> list[PurePosixPath]:
    """Each photo's own. A name that leads out of the folder loses its folders."""
    files = []
    for photo in photos:
        is_outside = photo.is_absolute() or ".." in photo.parts or "\\" in str(photo)
        folder = YOLO_LABELS if is_outside else YOLO_LABELS / photo.parent
        files.append(folder / (photo.stem.rpartition("\\")[2] + ".txt"))
    for file, count in Counter(files).items():
        if count > 1 or file.name == "classes.txt":
            raise InputError(
                f"YOLO names a file after its photo, and would need {file.name} twice. Rename "
                "that photo, or write COCO."
            )
    return files


def as_csv(rows: Sequence[Findings], file: Path, decimal_comma: bool) -> bytes:
    """A photo with no object has a row with no box. Paths count from the file's folder."""
    delimiter, number = (";", WithDecimalComma) if decimal_comma else (",", float)
    text = io.StringIO(newline="")
    has_promise = any(found.sure is not None for row in rows for found in row.objects)
    columns = (*_COLUMNS, "sure") if has_promise else _COLUMNS
    text.write(delimiter.join(columns) + "\r\n")
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        path = path_from(file.parent.resolve(), str(row.path))
        for found in row.objects:
            edges = (number(round(edge, 2)) for edge in found.box)
            confidence = number(round(found.confidence, _PLACES))
            sure = ["true" if found.sure else "false"] if has_promise else []
            writer.writerow([path, guarded(found.label), *edges, confidence, *sure])
        if not row.objects:
            writer.writerow([path, *[""] * (len(columns) - 1)])
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _with_unknown(classes: Sequence[str], rows: Sequence[Findings]) -> list[str]:
    return list(dict.fromkeys([*classes, *(label for row in rows for label in row.counts)]))


def _yolo_line(found: Found, size: tuple[int, int], classes: Sequence[str]) -> str:
    left, top, right, bottom = (edge / side for edge, side in zip(found.box, size * 2, strict=True))
    place = ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)
    return f"{classes.index(found.label)} {' '.join(f'{part:.6f}' for part in place)}\n"
