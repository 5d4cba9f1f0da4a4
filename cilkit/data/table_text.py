"""From the text of a CSV or JSON Lines file to a header and numbered rows."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cilkit.errors import InputError, listing

_DELIMITERS = ",;\t|"


class UnknownColumnsError(InputError):
    """The file may be a sound table, but nothing says which columns hold paths and labels."""


@dataclass(frozen=True)
class Grid:
    header: list[str]
    rows: dict[int, list[str]]  # by line number, each as long as the header


def read_grid(file: Path, is_header: Callable[[list[str]], bool]) -> Grid:
    """The rows below the first line that `is_header` accepts, which settles the delimiter too."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    lines = io.StringIO(text).readlines()
    if file.suffix.lower() == ".jsonl":
        return _json_grid(file, lines)

    first_lines = []
    # Titles and names hold spaces too, so those separate cells only where nothing else does.
    last = text.rstrip().rpartition("\n")[2]
    has_delimiter = any(delimiter in re.sub('"[^"]*"', "", last) for delimiter in _DELIMITERS)
    for delimiter in _DELIMITERS if has_delimiter else _DELIMITERS + " ":
        records = _records(file, lines, delimiter)
        for position, record in enumerate(records):
            if is_header(record.cells):
                rows = {
                    row.line: _checked(file, row, len(record.cells), delimiter) for row in records
                }
                return Grid(record.cells, rows)
            if position == 0:
                first_lines.append(record.cells)
    raise unknown_columns(file, max(first_lines, key=len, default=[]))


def unknown_columns(file: Path, header: list[str]) -> UnknownColumnsError:
    found = f" It has {listing(name[:40] for name in header)}." if header else ""
    return UnknownColumnsError(
        f"{file} has no header with the columns of paths and labels that were expected.{found} "
        "Call them path and label, or name them with --path-column and --label-column."
    )


@dataclass(frozen=True)
class _Record:
    line: int  # where it starts
    cells: list[str]
    swallows_rows: bool


def _records(file: Path, lines: list[str], delimiter: str) -> Iterator[_Record]:
    """The records that are not empty."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                swallows_rows = _swallows_rows(lines[start : reader.line_num], cells, delimiter)
                yield _Record(start + 1, [cell.strip() for cell in cells], swallows_rows)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{file}, line {start + 1} is not readable: {error}. Check its quotes."
        ) from None


def _swallows_rows(lines: list[str], cells: list[str], delimiter: str) -> bool:
    """A quoted note may run over several lines. A stray quote takes whole rows with it."""
    if len(lines) == 1 and lines[0].count('"') % 2 == 0:
        return False
    tidy = [re.sub('" +', '"', line) for line in lines]  # a space after a closing quote is harmless
    try:
        next(csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # Two stray quotes can pair up. Then every line still has the delimiters of a whole row.
    whole_rows = all(line.count(delimiter) == len(cells) - 1 for line in lines)
    return whole_rows and len(lines) > 1 and len(cells) > 1


def _checked(file: Path, record: _Record, width: int, delimiter: str) -> list[str]:
    where = f"{file}, line {record.line}"
    if record.swallows_rows:
        raise InputError(
            f"{where} opens a quote that takes in all that follows. Close it, or remove it."
        )
    if any(record.cells[width:]) and delimiter == " ":
        raise InputError(
            f"{where} has more cells than the header, as spaces separate this table's cells. "
            "Quote those that hold a space, or separate the cells with commas."
        )
    if any(record.cells[width:]):
        raise InputError(f"{where} has more cells than the header. Quote cells with a delimiter.")
    return record.cells[:width] + [""] * (width - len(record.cells))


def _json_grid(file: Path, lines: list[str]) -> Grid:
    objects = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            objects[number] = json.loads(line)
        except (ValueError, RecursionError):
            objects[number] = None
        if not isinstance(objects[number], dict):
            raise InputError(f"{file}, line {number} is not a JSON object. Mend it, or remove it.")
    return grid_of_records(objects)


def grid_of_records(objects: dict[int, dict[str, object]]) -> Grid:
    """From each row's number and its values by column."""
    header = list(dict.fromkeys(key for row in objects.values() for key in row))
    rows = {number: [_as_cell(row.get(key)) for key in header] for number, row in objects.items()}
    return Grid(header, rows)


def _as_cell(value: object) -> str:
    """A list stays one, so that several labels are never taken for a name."""
    if isinstance(value, list) and len(value) == 1:
        return _as_cell(value[0])
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value).strip()
