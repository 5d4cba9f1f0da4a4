"""CVAT for images: `annotations.xml` beside `images/`. A photo's class is its tag."""

from pathlib import Path
from xml.etree import ElementTree

from cilkit.data.exports.items import Item


def read(file: Path) -> list[Item]:
    images = file.parent / "images"
    # A project names each image's subset. Datumaro writes a file for each subset instead.
    own_subset = None if file.stem == "annotations" else file.stem
    items = []
    for image in ElementTree.fromstring(file.read_bytes()).findall("image"):
        subset = image.get("subset") or own_subset
        tags = tuple(tag.attrib["label"] for tag in image.findall("tag"))
        folders = [images / (subset or "default"), images, file.parent]
        items.append(Item(image.attrib["name"], {"label": tags}, subset, folders))
    return items
