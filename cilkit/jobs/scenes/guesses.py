"""A model's objects as the files that a labelling tool opens, and that `learn --boxes` reads."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from cilkit.data.spreadsheet_text import guarded
from cilkit.jobs.sorting.table import WithDecimalComma, path_from
from cilkit.model.regions.found import Found

YOLO_LABELS = PurePosixPath("labels/train")  # where CVAT and Ultralytics look
_PLACES = 4


@dataclass(frozen=True)
class Guessed:
    photo: Path
    name: PurePosixPath  # its path from the folder that holds all the photos
    size: tuple[int, int]
    objects: list[Found]


def as_coco(guessed: Sequence[Guessed], classes: Sequence[str]) -> bytes:
    ids = {name: number for number, name in enumerate(classes, 1)}
    images, annotations = [], list[dict[str, Any]]()
    for image_id, scene in enumerate(guessed, 1):
        width, height = scene.size
        images.append({"id": image_id, "file_name": str(scene.name), "width": width, "height": height})
        for found in scene.objects:
            left, top, right, bottom = found.box
            box = [round(part, 2) for part in (left, top, right - left, bottom - top)]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": ids[found.label],
                    "bbox": box,
                    "area": round(box[2] * box[3], 2),
                    "iscrowd": 0,
                    "segmentation": [],
                    "score": found.confidence or 0.0,
                }
            )
    categories = [{"id": id_, "name": name, "supercategory": ""} for name, id_ in ids.items()]
    content = {"images": images, "annotations": annotations, "categories": categories}
    return json.dumps({"info": {"description": "cilkit's guesses"}, "licenses": []} | content).encode()


def yolo_file_of(name: PurePosixPath) -> PurePosixPath:
    return YOLO_LABELS / name.with_suffix(".txt")


def yolo_lists(names: Sequence[PurePosixPath], classes: Sequence[str]) -> dict[PurePosixPath, str]:
    """data.yaml and train.txt for CVAT, and the classes.txt that labelImg wants in each folder."""
    config = {"path": ".", "train": "train.txt", "names": dict(enumerate(classes))}
    listed = "".join(" ".join(name.splitlines()) + "\n" for name in classes)
    return {
        PurePosixPath("data.yaml"): yaml.safe_dump(config, allow_unicode=True, sort_keys=False),
        PurePosixPath("train.txt"): "".join(f"images/train/{name}\n" for name in names),
        **{yolo_file_of(name).with_name("classes.txt"): listed for name in names},
    }


def as_yolo(scene: Guessed, classes: Sequence[str]) -> str:
    width, height = scene.size
    lines = []
    for found in scene.objects:
        left, top, right, bottom = found.box
        centre = f"{(left + right) / 2 / width:.6f} {(top + bottom) / 2 / height:.6f}"
        size = f"{(right - left) / width:.6f} {(bottom - top) / height:.6f}"
        lines.append(f"{classes.index(found.label)} {centre} {size}\n")
    return "".join(lines)


def as_csv(guessed: Sequence[Guessed], file: Path, decimal_comma: bool) -> bytes:
    """A photo with no object has a row with no box."""
    delimiter, number = (";", WithDecimalComma) if decimal_comma else (",", float)
    text = io.StringIO(newline="")
    text.write(delimiter.join(["path", "label", "left", "top", "right", "bottom", "confidence\r\n"]))
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    for scene in guessed:
        path = path_from(file.parent.resolve(), str(scene.photo))
        for found in scene.objects:
            edges = (number(round(edge, 2)) for edge in found.box)
            confidence = "" if found.confidence is None else number(round(found.confidence, _PLACES))
            writer.writerow([path, guarded(found.label), *edges, confidence])
        if not scene.objects:
            writer.writerow([path, *[""] * 6])
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")
