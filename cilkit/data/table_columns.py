"""What the columns of a label table mean."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cilkit.data.label_cells import labels_of_cells
from cilkit.data.names import UNKNOWN, nfc, plain_number, split_of
from cilkit.data.reading import Doubt, Reading
from cilkit.data.spreadsheet_text import guarded, unguarded
from cilkit.data.table_text import Grid, UnknownColumnsError, read_grid, unknown_columns
from cilkit.errors import InputError

# In order of preference. A wrong guess does no harm, since its files would not be found.
_PATH_COLUMNS = (
    *("path", "file_name", "filename", "filepath", "file_path", "image_path", "file"),
    *("image", "image_name", "image_id", "id"),
)
_LABEL_COLUMNS = ("label", "labels", "ground_truth.label")  # the last is FiftyOne's
LABEL_STUDIO_COLUMNS = (
    *("annotation_id", "id", "annotator", "agreement", "history"),
    *("created_at", "updated_at", "lead_time"),
)
_ROBOFLOW_TABLE = "_classes.csv"
_MARKS = {"1": True, "true": True, "0": False, "false": False, "": False}


@dataclass(frozen=True, slots=True)
class Row:
    table: Path
    line: int
    image: str  # as the table writes it
    labels: tuple[str, ...]  # a sound row has exactly one
    split: str | None
    instance: str | None = None
    frame: float = 0
    file: Path | None = None  # where an export keeps the image
    unit: str = "line"  # what `line` counts

    @property
    def where(self) -> str:
        return f"{self.table}, {self.unit} {self.line}"


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    doubts: tuple[Doubt, ...] = ()
    part: str | None = None  # its name, if it is one of an export's several files


def read_rows(file: Path, reading: Reading) -> Table:
    """Read a label table, without looking for its images."""
    path_names, label_names = _column_names(reading)

    def has_paths(header: list[str]) -> bool:
        return len(header) > 1 and _position(header, path_names) is not None

    def has_both(header: list[str]) -> bool:
        return has_paths(header) and _position(header, label_names) is not None

    try:
        grid = read_grid(file, has_both)
    except UnknownColumnsError:  # it may have a column for each class instead
        grid = read_grid(file, has_paths)
    return rows_of_grid(file, grid, reading)


def _column_names(reading: Reading) -> tuple[list[str], list[str]]:
    """What the columns of paths and of labels may be called, in order of preference."""
    asked, inherited = reading.asked, reading.inherited
    return (
        _preferred(asked.path_column, inherited.path_column, *_PATH_COLUMNS),
        _preferred(asked.label_column, inherited.label_column, *_LABEL_COLUMNS),
    )


def rows_of_grid(file: Path, grid: Grid, reading: Reading) -> Table:
    path_names, label_names = _column_names(reading)
    if len(grid.header) < 2 or _position(grid.header, path_names) is None:
        raise unknown_columns(file, grid.header)
    if not grid.rows:
        raise InputError(f"{file} has no rows below its header. Add a row for each image.")
    columns = _Columns(file, grid)
    images = columns.take(path_names, required=True)
    instances = columns.take(["instance"], required=True)
    frames = columns.take(["frame"], required=True)
    names = columns.take(label_names)
    splits = columns.take_splits()
    if not names and not reading.asked.label_column:
        names = columns.take_label_studio_choices()
    labels: dict[int, tuple[str, ...]]
    if names:
        names = _as_class_names(names, reading.known_classes)
        in_cell = labels_of_cells(set(names.values()), reading)
        labels = {line: in_cell[name] for line, name in names.items()}
        # `predict` rejected these, even if the model has a class that is called the same.
        for line, group in columns.take(["unknown_group"]).items():
            if group and names[line] == UNKNOWN:
                labels[line] = ()
    elif reading.asked.label_column:
        raise unknown_columns(file, grid.header)
    else:
        labels = columns.one_hot_labels()

    rows = []
    for line in grid.rows:
        frame = _frame(frames[line], f"{file}, line {line}") if frames and instances else line
        split = splits.get(line)
        rows.append(Row(file, line, images[line], labels[line], split, instances.get(line), frame))
    return Table(rows, tuple(columns.doubts))


def _as_class_names(cells: dict[int, str], classes: frozenset[str]) -> dict[int, str]:
    """A cell may have gained an apostrophe, or lost the space at the end of a class's name."""
    meant = {guarded(name).strip(): name for name in sorted(classes)}
    meant |= {name: name for name in classes}
    return {line: nfc(meant.get(cell) or unguarded(cell)) for line, cell in cells.items()}


def _preferred(asked: str | None, inherited: str | None, *usual: str) -> list[str]:
    if asked:
        return [asked]
    return [inherited, *usual] if inherited else list(usual)


def _plain(column: str) -> str:
    return re.sub(r"[\s_-]+", "_", nfc(column).strip().lower())


def _position(header: list[str], names: list[str]) -> int | None:
    """The place of the first of these names that the header has."""
    plain = [_plain(column) for column in header]
    for name in map(_plain, names):
        if name in plain:
            return plain.index(name)
    return None


class _Columns:
    """Hands out each column once, as cells by line number, and knows which are left."""

    def __init__(self, file: Path, grid: Grid) -> None:
        self._file = file
        self._grid = grid
        self._left = [position for position, name in enumerate(grid.header) if name]
        self.doubts: list[Doubt] = []

    def _cells(self, position: int) -> dict[int, str]:
        return {line: cells[position] for line, cells in self._grid.rows.items()}

    def take(self, names: list[str], required: bool = False) -> dict[int, str]:
        """Empty if there is no such column. `required` allows no empty cell in it."""
        header = self._grid.header
        position = _position(header, names)
        if position is None:
            return {}
        name = _plain(header[position])
        if [_plain(column) for column in header].count(name) > 1:
            raise InputError(f"The header of {self._file} names a column twice. Remove one.")
        self._left = [other for other in self._left if other != position]
        cells = self._cells(position)
        for line, cell in cells.items():
            where = f"{self._file}, line {line}"
            if required and not cell:
                raise InputError(f"{where} has no {name}. Fill it in, or remove the row.")
            if "\n" in cell:
                raise InputError(
                    f"{where}: the {name} has several lines or values. Check its quotes, "
                    "and give one."
                )
        return cells

    def take_label_studio_choices(self) -> dict[int, str]:
        """Its column of labels is named by the project, and is the one that is not its own."""
        left = [_plain(self._grid.header[position]) for position in self._left]
        others = [name for name in left if name not in LABEL_STUDIO_COLUMNS]
        if "annotation_id" not in left:
            return {}
        return self.take(others if len(others) == 1 else ["choice"])

    def take_splits(self) -> dict[int, str | None]:
        """From the column `split`, else from any that holds only names of several splits."""
        cells = self.take(["split"]) or self._take_unnamed_splits()
        meaning = {cell: split_of(cell) for cell in set(cells.values())}
        if any(meaning) and not any(meaning.values()):
            message = (
                f"The split column of {self._file} holds none of train, test and val. "
                "Write those names in it, or rename the column."
            )
            self.doubts.append(Doubt(message, "every row"))
        if not any(meaning.values()):
            return {}
        for line, cell in cells.items():
            if meaning[cell] is None:
                raise InputError(
                    f"{self._file}, line {line}: the split cannot be {cell!r}. "
                    "Write train, test or val."
                )
        return {line: meaning[cell] for line, cell in cells.items()}

    def _take_unnamed_splits(self) -> dict[int, str]:
        for position in self._left:
            values = set(self._cells(position).values()) - {""}
            if all(map(split_of, values)) and len(set(map(split_of, values))) > 1:
                return self.take([self._grid.header[position]])
        return {}

    def one_hot_labels(self) -> dict[int, tuple[str, ...]]:
        """Each column that is left is a class, and a 1 marks the rows that belong to it."""
        header = self._grid.header
        is_roboflow = self._file.name.lower() == _ROBOFLOW_TABLE
        labels: dict[int, tuple[str, ...]] = dict.fromkeys(self._grid.rows, ())
        for position in self._left:
            name = nfc(header[position])
            cells = self._cells(position)
            meaning = {cell: _MARKS.get(plain_number(cell).lower()) for cell in set(cells.values())}
            if None in meaning.values() and not is_roboflow:
                raise unknown_columns(self._file, header)
            is_note = all(mark is None for cell, mark in meaning.items() if cell)
            if is_note:
                continue
            for line, cell in cells.items():
                if meaning[cell] is None:
                    raise InputError(
                        f"{self._file}, line {line}: {name!r} cannot be {cell!r}. Write 0 or 1."
                    )
                if meaning[cell]:
                    labels[line] += (name,)

        # Columns of yes and no are classes only if they exclude one another.
        sound = sum(len(names) == 1 for names in labels.values())
        if not is_roboflow and (len(self._left) < 2 or sound < 0.9 * len(labels)):
            raise unknown_columns(self._file, header)
        return labels


def _frame(text: str, where: str) -> float:
    with suppress(ValueError):
        frame = float(text)
        if math.isfinite(frame):
            return frame
    raise InputError(f"{where}: the frame {text!r} is not a number. Write digits.")
