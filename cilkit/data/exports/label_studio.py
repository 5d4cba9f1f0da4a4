"""Label Studio's JSON and JSON-MIN. They hold no photos, and name each by an address."""

from pathlib import Path
from typing import Any

from cilkit.data.exports.items import Item, load_json
from cilkit.data.folders import is_image
from cilkit.data.label_cells import names_in
from cilkit.data.table_columns import LABEL_STUDIO_COLUMNS


def read_json(file: Path) -> list[Item]:
    """Where annotators disagree, a photo has several labels."""
    items = []
    for task in load_json(file):
        labels: dict[str, tuple[str, ...]] = {}
        for annotation in task["annotations"]:
            for result in () if annotation.get("was_cancelled") else annotation["result"]:
                is_of_a_region = "x" in result.get("value", {})
                if result.get("type") in ("choices", "taxonomy") and not is_of_a_region:
                    field = result["from_name"]
                    labels[field] = labels.get(field, ()) + names_in(result["value"])
        items.append(Item(task["data"][image_field(task["data"])], labels))
    return items


def read_short_json(file: Path) -> list[Item]:
    return [_item(record) for record in load_json(file)]


def _item(record: dict[str, Any]) -> Item:
    image = image_field(record)
    labels = {
        field: names_in(value)
        for field, value in record.items()
        if field not in LABEL_STUDIO_COLUMNS and field != image
    }
    return Item(record[image], labels)


def image_field(data: dict[str, Any]) -> str:
    if "image" in data:
        return "image"
    for field, value in data.items():
        if isinstance(value, str) and is_image(Path(value)):
            return field
    raise ValueError("a task names no image")
