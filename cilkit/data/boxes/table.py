"""A CSV with a row for each box. Its header says whether those are corners or centres."""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cilkit.data.boxes import label_studio
from cilkit.data.boxes.entries import (
    Drawn,
    Entry,
    from_centre,
    from_corner,
    from_corners,
    is_set,
    numbers,
    reading,
    stated_size,
)
from cilkit.data.boxes.scene import Corners
from cilkit.data.folders import is_image
from cilkit.data.reading import Layout
from cilkit.data.spreadsheet_text import unguarded
from cilkit.data.table_text import Grid, UnknownColumnsError, read_grid
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)

# Names of columns, in lower case, without spaces and punctuation, and without "bbox" or "box".
_PATHS = "path filename file filepath imagepath imagename imagefile image photo img imageid"
_LABELS = "label class classname labelname category categoryname name"
_SIZES = ["imagewidth imageheight", "imgwidth imgheight", "width height"]
_FORMS: dict[str, Callable[..., Corners]] = {
    "xmin ymin xmax ymax": from_corners,
    "x1 y1 x2 y2": from_corners,
    "x0 y0 x1 y1": from_corners,
    "left top right bottom": from_corners,
    "xtl ytl xbr ybr": from_corners,
    **{
        f"{place} {size}": form
        for places, form in (
            (["xcenter ycenter", "xcentre ycentre", "centerx centery", "cx cy"], from_centre),
            (["left top", "xmin ymin", "x y"], from_corner),
        )
        for place in places
        for size in ("boxwidth boxheight", "w h", "width height")
    },
}
_RETINANET = ["path", "x1", "y1", "x2", "y2", "label"]  # which has no header
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?,\d{3}")


def read(file: Path, layout: Layout) -> list[Entry]:
    """Nothing, for a table of another kind."""
    try:
        grid = read_grid(file, _is_first_row)
    except UnknownColumnsError:
        return []
    if _is_retinanet(grid.header):
        grid = Grid(_RETINANET, {1: grid.header} | grid.rows)
    header = list(map(_plain, grid.header))
    form = _form(header)
    if form is None:
        with reading(file, "Label Studio's CSV"):
            records = [
                dict(zip(grid.header, map(_cell, row), strict=True)) for row in grid.rows.values()
            ]
            return label_studio.entries(file, records)
    if form.startswith("x y") and "bbox" not in " ".join(grid.header).lower():
        log.warning(
            "Reading x and y in %s as a box's top left corner. If they are its centre, call them "
            "x_center and y_center.",
            file,
        )
    path = _column(file, grid, layout.path_column, _PATHS)
    label = _column(file, grid, layout.label_column, _LABELS)
    if path is None:
        raise InputError(f"{file} has no column of photos. Call it path, or give --path-column.")
    sizes = (pair.split() for pair in _SIZES)
    size = next((pair for pair in sizes if set(pair) <= set(header) - set(form.split())), [])

    entries: dict[str, Entry] = {}
    for line, row in grid.rows.items():
        where, cells = f"{file}, line {line}", dict(zip(header, row, strict=True))
        if row == grid.header:  # where two tables were joined
            continue
        with reading(where, "a box"):
            stated = stated_size(*(_decimal(cells[name]) for name in size)) if size else None
            subset = cells.get("split") or cells.get("subset")
            entry = entries.setdefault(
                cells[path], Entry(file, cells[path], [], stated, subset=subset)
            )
            edges = [cells[name] for name in form.split()]
            if any(edges) or cells.get(label or ""):  # else the row says that there is no object
                corners = _FORMS[form](*numbers(map(_decimal, edges)))
                is_difficult, is_crowd = (
                    is_set(cells.get("difficult")),
                    is_set(cells.get("iscrowd")),
                )
                name = unguarded(cells.get(label or "", ""))
                entry.boxes.append(Drawn(where, name, corners, False, is_difficult, is_crowd))
    return _in_their_unit(list(entries.values()))


def _in_their_unit(entries: list[Entry]) -> list[Entry]:
    """Boxes that all lie in the first pixel or two are in fractions."""
    if any(max(drawn.corners) >= 2 for entry in entries for drawn in entry.boxes):
        return entries
    return [
        replace(entry, boxes=[replace(drawn, in_fractions=True) for drawn in entry.boxes])
        for entry in entries
    ]


def _plain(name: str) -> str:
    plain = re.sub(r"[\W_]+", "", name.lower())
    return re.sub("^b?box(?=width|height)", "box", re.sub("^b?box(?!width|height)", "", plain))


def _form(header: list[str]) -> str | None:
    return next((form for form in _FORMS if set(form.split()) <= set(header)), None)


def _is_first_row(cells: list[str]) -> bool:
    is_label_studio = "annotation_id" in cells
    return is_label_studio or _is_retinanet(cells) or _form(list(map(_plain, cells))) is not None


def _is_retinanet(cells: list[str]) -> bool:
    if len(cells) != len(_RETINANET) or not is_image(Path(cells[0])):
        return False
    is_box = all(map(_NUMBER.fullmatch, cells[1:5])) and not _NUMBER.fullmatch(cells[5])
    return is_box or not any(cells[1:])


def _column(file: Path, grid: Grid, asked: str | None, usual: str) -> str | None:
    header = list(map(_plain, grid.header))
    if asked and _plain(asked) not in header:
        raise InputError(f"{file} has no column {asked!r}. Choose from {listing(grid.header)}.")
    return _plain(asked) if asked else next((n for n in usual.split() if n in header), None)


def _decimal(cell: str) -> str:
    if _MAYBE_THOUSANDS.fullmatch(cell):
        raise ValueError(f"the comma in {cell!r} may mark decimals or thousands")
    return cell.replace(",", ".")


def _cell(text: str) -> object:
    return json.loads(text) if text.startswith("[{") else text
