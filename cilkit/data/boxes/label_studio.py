"""Label Studio's JSON, JSON-MIN and CSV. Its boxes are in percent of the upright photo."""

from pathlib import Path
from typing import Any

from cilkit.data.boxes.entries import Drawn, Entry, around, around_rotated, from_corner, numbers
from cilkit.data.exports.label_studio import image_field

_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")


def entries(file: Path, records: list[dict[str, Any]]) -> list[Entry]:
    """One for each time that a photo was annotated. None, unless some record has a box."""
    annotated = [pair for record in records for pair in _annotations(record)]
    if not any(shapes for _, shapes in annotated):
        return []
    found = []
    for fields, shapes in annotated:
        image = fields[image_field(fields)]
        boxes = [_box(f"{file}, box {n} of {image}", shape) for n, shape in enumerate(shapes, 1)]
        found.append(Entry(file, image, boxes))
    return found


def _annotations(record: dict[str, Any]) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """The task's fields with the shapes of each annotation. A skipped task has none."""
    if isinstance(record.get("data"), dict) and "annotations" in record:
        return [
            (record["data"], _shapes(annotation["result"]))
            for annotation in record["annotations"]
            if not annotation.get("was_cancelled")
        ]
    if "annotation_id" in record and not record["annotation_id"]:
        return []
    listed = [item for value in record.values() if isinstance(value, list) for item in value]
    return [(record, list(filter(_is_shape, listed)))]


def _shapes(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A box and its label may be two results of one id."""
    by_id: dict[object, dict[str, Any]] = {}
    for number, result in enumerate(results):
        by_id.setdefault(result.get("id", number), {}).update(result | result.get("value", {}))
    return list(filter(_is_shape, by_id.values()))


def _is_shape(item: object) -> bool:
    return isinstance(item, dict) and ("points" in item or {"x", "y", "height"} <= item.keys())


def _box(where: str, shape: dict[str, Any]) -> Drawn:
    if "points" in shape:
        corners = around(numbers(part for point in shape["points"] for part in point))
    else:
        corners = from_corner(*numbers(shape[key] for key in ("x", "y", "width", "height")))
    aspect = 1.0
    if rotation := shape.get("rotation"):  # about the top left corner, and in pixels
        aspect = shape["original_width"] / shape["original_height"]
        corners = corners[0] * aspect, corners[1], corners[2] * aspect, corners[3]
        corners = around_rotated(corners, rotation, corners[:2])
    left, top, right, bottom = (edge / 100 for edge in corners)
    labels = next((shape[key] for key in _LABEL_KEYS if shape.get(key)), [None])
    if len(labels) > 1:
        raise ValueError(f"a box has several labels: {labels}")
    return Drawn(where, labels[0], (left / aspect, top, right / aspect, bottom), in_fractions=True)
