"""The label files of annotation tools and of the Hugging Face hub, read as tables."""

import re
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import ParseError

from cilkit.data.exports import cvat, datumaro, fiftyone, label_studio, parquet
from cilkit.data.exports.items import Item, table_of
from cilkit.data.reading import Reading
from cilkit.data.table_columns import Table
from cilkit.errors import InputError

SUFFIXES = (".json", ".xml", ".txt", ".parquet")
_OPENING_BYTES = 2**16

Reader = Callable[[Path], list[Item]]

# A file is known by its suffix and by how it begins, since users rename it.
_FORMATS: tuple[tuple[str, str, str, Reader], ...] = (
    ("CVAT", ".xml", r"<annotations>\s*<version>", cvat.read),
    ("Datumaro", ".json", r'"dm_format_version"|"categories":\s*\{\s*("label"|\})', datumaro.read),
    ("FiftyOne", ".json", r'^\s*\{\s*("classes":[^{]*)?"labels":\s*\{', fiftyone.read_labels),
    ("FiftyOne", ".json", r'^\s*\{\s*"samples":\s*\[.*"filepath"', fiftyone.read_samples),
    ("Label Studio", ".json", r'^\s*\[\s*\{.*"annotation_id"', label_studio.read_short_json),
    (
        "Label Studio",
        ".json",
        r'^\s*\[\s*\{(?=.*"annotations")(?=.*"data")',
        label_studio.read_json,
    ),
)


def _format_of(file: Path) -> tuple[str, Reader] | None:
    if datumaro.is_image_list(file):
        return "ImageNet", datumaro.read_image_list
    suffix = file.suffix.lower()
    if not (formats := [entry for entry in _FORMATS if entry[1] == suffix]):
        return None
    try:
        with file.open("rb") as stream:
            opening = stream.read(_OPENING_BYTES).decode("utf-8-sig", errors="replace")
    except OSError:
        return None
    return next(
        ((tool, read) for tool, _, sign, read in formats if re.search(sign, opening, re.S)), None
    )


def is_export(file: Path) -> bool:
    return file.suffix.lower() == ".parquet" or _format_of(file) is not None


def read_export(file: Path, reading: Reading) -> Table | None:
    """The rows of an export, or None for any other file."""
    if file.suffix.lower() == ".parquet":
        return parquet.read(file, reading)
    if not (found := _format_of(file)):
        return None
    tool, read = found
    try:
        return table_of(file, read(file), reading)
    # Whatever is missing or of another type than the tool writes ends in one of these.
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        ParseError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"Cannot read {file} as {tool} writes it ({cause}). Export it again."
        ) from None
