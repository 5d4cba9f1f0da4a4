"""How many labels a table's cell holds. `cat,dog` is two, and `Bolt, M6` is one."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from cilkit.data.names import means_no_label, plain_number
from cilkit.data.reading import Reading

# No name is written with these, so one part that is a class by itself gives the cell away.
_LIST_SEPARATORS = re.compile(r"\s*[;|]\s*|,(?!\s)")
# These occur in names too, so every part must be a class by itself.
_OTHER_SEPARATORS = tuple(map(re.compile, (r"\s*[,;|]\s*", r"\s*[/+&]\s*", r"\s+")))
_DECIMAL = re.compile(r"-?\d+,\d+")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def labels_of_cells(cells: Collection[str], reading: Reading) -> dict[str, tuple[str, ...]]:
    """The labels in each of a column's different cells."""
    labels = {cell: (cell,) if reading.vouches_for(cell) else _listed(cell) for cell in cells}
    alone = {names[0] for names in labels.values() if len(names) == 1} | reading.known_classes
    for cell, names in labels.items():
        if names == (cell,) and not reading.vouches_for(cell):
            labels[cell] = _parts(cell, alone)
    if any(len(names) > 1 and "," in cell for cell, names in labels.items()):
        # This column does list labels with commas, so one known part is enough.
        for cell, names in labels.items():
            parts = tuple(_OTHER_SEPARATORS[0].split(cell))
            if names == (cell,) and not reading.vouches_for(cell) and not alone.isdisjoint(parts):
                labels[cell] = parts
    return labels


def _parts(cell: str, alone: set[str]) -> tuple[str, ...]:
    if means_no_label(cell):
        return (cell,)
    parts = _LIST_SEPARATORS.split(cell)
    if len(parts) > 1 and not _DECIMAL.fullmatch(cell) and not alone.isdisjoint(parts):
        return tuple(dict.fromkeys(filter(None, parts)))
    for separator in _OTHER_SEPARATORS:
        parts = separator.split(cell)
        if len(set(parts)) > 1 and alone.issuperset(parts):
            return tuple(dict.fromkeys(parts))
    return (cell,)


def _listed(cell: str) -> tuple[str, ...]:
    """The items of a list as JSON, Python or NumPy write it. Any other text is one item."""
    if not re.fullmatch(r"\[.*\]|\{.*\}|\(\s*['\"].*\)", cell):
        return (cell,) if cell else ()
    with suppress(ValueError, RecursionError):
        value = json.loads(cell)
        if names := names_in(value):
            return names
        return () if isinstance(value, list) else (cell,)
    if quoted := _QUOTED.findall(cell):
        return tuple(single or double for single, double in quoted)
    items = re.split(r"\s*,\s*|(?<=\d)\s+(?=\d)", cell[1:-1].strip())
    return tuple(items) if len(items) > 1 else (cell,)


def names_in(value: object) -> tuple[str, ...]:
    """The labels in a value of JSON, as the export tools nest them."""
    if isinstance(value, list):
        return tuple(dict.fromkeys(name for item in value for name in names_in(item)))
    if isinstance(value, dict):
        if "taxonomy" in value:  # the way down a tree to each label
            return names_in([way[-1] for way in value["taxonomy"] if isinstance(way, list) and way])
        return names_in([value.get(key) for key in ("choices", "label", "classifications")])
    text = "" if value is None else str(value).strip()
    return (plain_number(text) if isinstance(value, float) else text,) if text else ()
