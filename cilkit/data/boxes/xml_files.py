"""Pascal VOC, with a file for each photo, and CVAT's own XML, with one for all."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cilkit.data.boxes.entries import (
    Drawn,
    Entry,
    around,
    around_rotated,
    as_number,
    from_corners,
    is_set,
    numbers,
    reading,
    stated_size,
)

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read(file: Path) -> list[Entry]:
    """Nothing, for XML of another kind."""
    with reading(file, "XML"):
        root = ElementTree.fromstring(file.read_bytes().lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # without its namespace
    if root.tag == "annotation":
        with reading(file, "Pascal VOC"):
            return [_voc(file, root)]
    with reading(file, "CVAT's XML"):
        return [_cvat(file, image) for image in root.iterfind("image[@name]")]


def _voc(file: Path, root: Element) -> Entry:
    objects = root.findall("object")  # and not their parts, such as a person's head
    places = [f"{file}, object {number}" for number in range(1, len(objects) + 1)]
    written = []
    for where, element in zip(places, objects, strict=True):
        with reading(where, "Pascal VOC"):
            written.append(numbers(_text(element, f"bndbox/{edge}") for edge in _EDGES))
    start, end = _first_indices(root, [edge for box in written for edge in box])
    boxes = []
    for where, element, (left, top, right, bottom) in zip(places, objects, written, strict=True):
        # To the letter of VOC, a box from 5 to 5 is a pixel wide. It is a stray click.
        start_here = start if left < right and top < bottom else end
        corners = left - start_here, top - start_here, right - end, bottom - end
        rotation = element.findtext("attributes/attribute[name='rotation']/value") or 0
        corners = around_rotated(corners, as_number(rotation))
        is_difficult = is_set(element.findtext("difficult"))
        boxes.append(Drawn(where, element.findtext("name"), corners, is_difficult=is_difficult))
    size = stated_size(*(root.findtext(f"size/{side}", "").strip() for side in ("width", "height")))
    return Entry(file, root.findtext("filename", "").strip(), boxes, size, is_own_file=True)


def _text(element: Element, path: str) -> str:
    if (text := element.findtext(path)) is None:
        raise KeyError(path)
    return text


def _first_indices(root: Element, edges: list[float]) -> tuple[int, int]:
    """What to take from `xmin` and from `xmax`.

    VOC numbers pixels from 1, and a box includes its last. Roboflow adds 1 to all four edges.
    labelImg, CVAT and Label Studio write edges from 0, and are known by their `database`.
    """
    database = root.findtext("source/database", "").strip()
    if database.startswith("roboflow"):
        return 1, 1
    is_no_pixel = any(edge < 1 or not edge.is_integer() for edge in edges)
    return (0, 0) if is_no_pixel or database in ("Unknown", "MyDatabase") else (1, 0)


def _cvat(file: Path, image: Element) -> Entry:
    name = image.attrib["name"]
    boxes: list[Drawn] = []
    for shape in image:
        if shape.tag == "box":
            corners = from_corners(*numbers(shape.attrib[e] for e in ("xtl", "ytl", "xbr", "ybr")))
            corners = around_rotated(corners, as_number(shape.get("rotation", 0)))
        elif shape.tag == "polygon":
            corners = around(numbers(re.split("[,;]", shape.attrib["points"])))
        elif shape.tag in ("ellipse", "mask"):
            raise ValueError(f"{name} has a shape of the kind {shape.tag}, and not a box")
        else:
            continue
        marks = {mark.get("name"): is_set(mark.text) for mark in shape.iterfind("attribute")}
        boxes.append(
            Drawn(
                f"{file}, box {len(boxes) + 1} of {name}",
                shape.get("label"),
                corners,
                is_difficult=marks.get("difficult", False),
                is_crowd=marks.get("is_crowd", False),
            )
        )
    size = stated_size(image.get("width"), image.get("height"))
    return Entry(file, name, boxes, size, subset=image.get("subset"))
