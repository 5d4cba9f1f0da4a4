"""COCO, a detector's results in COCO's form, Create ML, Label Studio, and `predict --json`."""

import json
from pathlib import Path
from typing import Any

from cilkit.data.boxes import label_studio
from cilkit.data.boxes.entries import (
    Drawn,
    Entry,
    around,
    around_rotated,
    as_number,
    from_centre,
    from_corner,
    from_corners,
    is_set,
    numbers,
    reading,
    stated_size,
)
from cilkit.errors import InputError


def read(file: Path) -> list[Entry]:
    """Nothing, for JSON of another kind."""
    with reading(file, "JSON"):
        content = _parsed(file.read_bytes())
    if isinstance(content, dict) and "images" in content and "annotations" in content:
        with reading(file, "COCO"):
            return _coco(file, content)
    records = content if isinstance(content, list) else [content]
    if not records or not all(isinstance(record, dict) for record in records):
        return []
    with reading(file, "a list of boxes"):
        if "bbox" in records[0] and "image_id" in records[0]:
            return _coco_results(file, records)
        if "objects" in records[0] and "path" in records[0]:
            return [_own(file, record) for record in records]
        if "image" in records[0] and "annotations" in records[0]:
            return [_create_ml(file, record) for record in records]
        return label_studio.entries(file, records)


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return [json.loads(line) for line in content.splitlines() if line.strip()]


def _coco(file: Path, content: dict[str, Any]) -> list[Entry]:
    names = {str(kind["id"]): kind["name"] for kind in content.get("categories") or ()}
    # It states the size of the stored pixels, though it draws on the upright photo.
    is_label_studio = "Label Studio" in str(content.get("info"))
    entries: dict[str, Entry] = {}
    for image in content["images"]:
        size = stated_size(image.get("width"), image.get("height"))
        entry = Entry(file, image["file_name"], [], size, is_upright=is_label_studio)
        if entries.setdefault(str(image["id"]), entry).image != entry.image:
            raise ValueError(f"two images have the id {image['id']}")
    for number, annotation in enumerate(content["annotations"], 1):
        where = f"{file}, annotation {number}"
        with reading(where, "COCO"):
            if (owner := entries.get(str(annotation["image_id"]))) is None:
                raise ValueError(f"no image has the id {annotation['image_id']}")
            label = names.get(str(annotation.get("category_id")))
            owner.boxes.append(_coco_box(f"{where} (of {owner.image})", label, annotation))
    return list(entries.values())


def _coco_box(where: str, label: str | None, annotation: dict[str, Any]) -> Drawn:
    if not annotation.get("bbox") and isinstance(annotation.get("segmentation"), list):
        corners = around(numbers(edge for part in annotation["segmentation"] for edge in part))
    elif len(annotation["bbox"]) == 4:
        corners = from_corner(*numbers(annotation["bbox"]))
    else:
        raise InputError(f"{where}: a bbox is left, top, width and height. Give those four.")
    attributes = annotation.get("attributes") or {}  # CVAT's
    return Drawn(
        where,
        label,
        around_rotated(corners, as_number(attributes.get("rotation", 0))),
        is_difficult=is_set(annotation.get("ignore")) or is_set(attributes.get("difficult")),
        is_crowd=is_set(annotation.get("iscrowd")),
    )


def _coco_results(file: Path, records: list[dict[str, Any]]) -> list[Entry]:
    """They name no file, so an image's id has to be its name without the extension."""
    entries: dict[str, Entry] = {}
    for number, record in enumerate(records, 1):
        image = str(record.get("file_name") or record["image_id"])
        box = _coco_box(f"{file}, result {number}", record.get("category_name"), record)
        entries.setdefault(image, Entry(file, image)).boxes.append(box)
    return list(entries.values())


def _own(file: Path, row: dict[str, Any]) -> Entry:
    where = f"{file}, a box of {row['path']}"
    boxes = [
        Drawn(where, found.get("label"), from_corners(*numbers(found["box"])))
        for found in row["objects"]
    ]
    return Entry(file, str(row["path"]), boxes)


def _create_ml(file: Path, record: dict[str, Any]) -> Entry:
    boxes: list[Drawn] = []
    for shape in record["annotations"]:
        place = numbers(shape["coordinates"][key] for key in ("x", "y", "width", "height"))
        where = f"{file}, box {len(boxes) + 1} of {record['image']}"
        boxes.append(Drawn(where, shape["label"], from_centre(*place)))
    return Entry(file, record["image"], boxes)
