"""The Hugging Face hub's Parquet files: those that hold the images, and `metadata.parquet`."""

import errno
import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any

from cilkit.data.archives import MOST_BYTES_AT_ONCE, MOST_ENTRIES, Archive, Place
from cilkit.data.exports.items import chosen_field, name_at
from cilkit.data.label_cells import names_in
from cilkit.data.names import nfc, split_of
from cilkit.data.reading import Reading
from cilkit.data.table_columns import Row, Table, rows_of_grid
from cilkit.data.table_text import UnknownColumnsError, grid_of_records
from cilkit.errors import InputError, listing

_NO_LABEL = "-1"  # in a column of class numbers
_SHARD = re.compile(r"(.+?)-\d{5}-of-\d{5}.*")


def read(file: Path, reading: Reading) -> Table:
    if find_spec("pyarrow") is None:
        raise UnknownColumnsError(
            f"{file} is a Parquet file, which needs pyarrow. Install cilkit's extra `parquet`, "
            "or run: pip install pyarrow"
        )
    try:
        with _opened(file) as parquet:
            column = _image_column(file, parquet.schema_arrow, reading)
            if limit := _limit_passed(parquet.metadata):
                # One without images may be about something else, and is then passed over.
                kind = InputError if column else UnknownColumnsError
                raise kind(f"{file} is over the limit of {limit}. Save it in smaller parts.")
            if column is None:
                return _without_images(file, parquet, reading)
            return _with_images(file, parquet, column, reading)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"Cannot read {file} as Parquet ({error}). Fetch it again.") from None


@contextmanager
def _opened(file: Path, **options: Any) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with file.open("rb") as stream:
            yield parquet.ParquetFile(stream, **options)
    except ArrowException as error:
        raise OSError(errno.EIO, str(error)) from None


def _limit_passed(metadata: Any) -> str | None:
    if metadata.num_rows > MOST_ENTRIES:
        return f"{MOST_ENTRIES:,} rows"
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    is_too_large = any(group.total_byte_size > MOST_BYTES_AT_ONCE for group in groups)
    return "1 GiB a row group" if is_too_large else None


def _image_column(file: Path, schema: Any, reading: Reading) -> str | None:
    """The column of files, as bytes or as the hub's pair of bytes and a name."""
    kinds = {field.name: str(field.type) for field in schema}
    found = [
        name for name, kind in kinds.items() if re.match(r"(struct<.*bytes: )?\w*binary", kind)
    ]
    for name in (reading.asked.path_column, reading.inherited.path_column, "image", "img"):
        if name in found:
            return name
    if len(found) > 1:
        raise InputError(
            f"The images of {file} may be in {listing(found)}. Name one with --path-column."
        )
    return found[0] if found else None


def _class_names(schema: Any) -> dict[str, list[str]]:
    """For each column of class numbers, the names that the hub keeps in the file."""
    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names = {}
    for column, feature in stored.get("info", {}).get("features", {}).items():
        single = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if single.get("_type") == "ClassLabel":
            names[column] = single["names"]
    return names


def _labels(value: object, classes: list[str] | None) -> tuple[str, ...]:
    labels = names_in(value)
    if classes is not None:
        labels = tuple(name_at(classes, int(number)) for number in labels if number != _NO_LABEL)
    return tuple(map(nfc, labels))


def _without_images(file: Path, parquet: Any, reading: Reading) -> Table:
    """It is a label table like any other."""
    records = parquet.read().to_pylist()
    for column, classes in _class_names(parquet.schema_arrow).items():
        for record in records:
            record[column] = list(_labels(record[column], classes))
    return rows_of_grid(file, grid_of_records(dict(enumerate(records, 1))), reading)


def _with_images(file: Path, parquet: Any, images: str, reading: Reading) -> Table:
    class_names = _class_names(parquet.schema_arrow)
    others = [name for name in parquet.schema_arrow.names if name != images]
    split = _split_of_file(file)
    try:
        column = chosen_field(file, others, list(class_names), reading)
    except InputError as error:
        # A contest's test split has no labels, and must not stop the training.
        raise (UnknownColumnsError if split == "test" else InputError)(str(error)) from None
    if not parquet.metadata.num_rows:
        raise UnknownColumnsError(f"{file} has no rows. Fetch it again.")
    values = parquet.read([column]).column(column).to_pylist()
    splits = parquet.read(["split"]).column(0).to_pylist() if "split" in others else None

    folder = _as_folder(file, parquet.metadata, images)
    rows = []
    for number, value in enumerate(values):
        labels = _labels(value, class_names.get(column))
        own_split = (splits and split_of(str(splits[number]))) or split
        image = folder / f"row-{number}"
        rows.append(Row(file, number, image.name, labels, own_split, file=image, unit="row"))
    return Table(rows, part=file.stem)


def _split_of_file(file: Path) -> str | None:
    """For `train-00000-of-00002.parquet` and `train/0000.parquet`."""
    shard = _SHARD.fullmatch(file.stem)
    return split_of(shard[1] if shard else file.stem) or split_of(file.parent.name)


def _as_folder(file: Path, metadata: Any, column: str) -> Path:
    """A folder with a file for each row, which is read from the Parquet file when it is opened."""
    counts = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
    starts = [0, *accumulate(counts)]
    status = file.stat()
    version = (status.st_size, status.st_mtime_ns)

    def read_image(place: Place) -> bytes:
        row = int(place[0].removeprefix("row-"))
        group = bisect_right(starts, row) - 1
        image = _row_group(file, column, group, version)[row - starts[group]].as_py()
        if isinstance(image, dict) and image["bytes"] is None and image.get("path"):
            return (file.parent / image["path"]).read_bytes()
        return (image["bytes"] if isinstance(image, dict) else image) or b""

    # A size is known only once the image is read.
    sizes: dict[Place, int] = {(f"row-{row}",): 0 for row in range(starts[-1])}
    return Archive(file, sizes, read_image).as_folder()


@lru_cache(2)
def _row_group(file: Path, column: str, group: int, version: object) -> Any:
    # As a dictionary, an image that many rows repeat is in memory once, as the limit counts it.
    with _opened(file) as parquet:
        leaves = [leaf.path for leaf in parquet.schema if leaf.path in (column, f"{column}.bytes")]
    with _opened(file, read_dictionary=leaves) as parquet:
        return parquet.read_row_group(group, [column]).column(column)
