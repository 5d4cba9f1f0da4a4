"""Datumaro's own format, and its ImageNet lists. CVAT writes both too."""

import re
from pathlib import Path

from cilkit.data.exports.items import Item, load_json, name_at

_CLASS_LIST = "synsets.txt"
_LISTED_IMAGE = re.compile(r'\s*(?:"(.*)")?(.*?)((?:\s+\d+)*)\s*')


def read(file: Path) -> list[Item]:
    """`annotations/SUBSET.json`, beside `images/SUBSET/`."""
    export = load_json(file)
    classes = [label["name"] for label in export["categories"].get("label", {}).get("labels", [])]
    root = file.parent.parent if file.parent.name else file.parent / ".."
    folders = [root / "images" / file.stem, root / "images"]
    items = []
    for item in export["items"]:
        tags = [found for found in item.get("annotations", []) if found["type"] == "label"]
        labels = [name_at(classes, tag["label_id"]) for tag in tags if tag["label_id"] is not None]
        image = (item.get("image") or {}).get("path") or item["id"]
        items.append(Item(image, {"label": tuple(labels)}, file.stem, folders))
    return items


def is_image_list(file: Path) -> bool:
    """Whether its first row is an image with class numbers, for which there is a list of names."""
    if file.suffix != ".txt" or file.name == _CLASS_LIST:
        return False
    if not file.with_name(_CLASS_LIST).is_file():
        return False
    with file.open("rb") as stream:
        return bool(re.fullmatch(rb".+\.\w{3,4}( \d+)*\s*|.+( \d+)+\s*", stream.readline(4096)))


def read_image_list(file: Path) -> list[Item]:
    """`SUBSET.txt`, with an image and the numbers of its classes in each row."""
    names = file.with_name(_CLASS_LIST).read_text(encoding="utf-8-sig")
    classes = [name.strip() for name in names.splitlines()]
    items = []
    for row in file.read_text(encoding="utf-8-sig").splitlines():
        if row.strip() and (match := _LISTED_IMAGE.fullmatch(row)):
            quoted, rest, numbers = match.groups("")
            labels = tuple(name_at(classes, int(number)) for number in numbers.split())
            items.append(
                Item(quoted + rest, {"label": labels}, file.stem, [file.parent / "images"])
            )
    return items
