"""What the readers of all exports give, and how that becomes a table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cilkit.data.names import nfc, split_of
from cilkit.data.reading import Reading
from cilkit.data.table_columns import Row, Table
from cilkit.data.table_text import UnknownColumnsError
from cilkit.errors import InputError, listing

_USUAL_FIELDS = ("label", "labels", "ground_truth", "choice")


@dataclass(frozen=True)
class Item:
    image: str  # as the export writes it
    labels: dict[str, tuple[str, ...]]  # by field, since a project may ask several questions
    subset: str | None = None
    folders: Sequence[Path] = ()  # where the tool puts the image. Else it is looked for by name


def load_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def name_at(classes: Sequence[str], number: int) -> str:
    if not 0 <= number < len(classes):
        raise ValueError(f"the label {number} is not among its {len(classes)} classes")
    return classes[number]


def chosen_field(
    file: Path, fields: Sequence[str], of_classes: Sequence[str], reading: Reading
) -> str:
    """The one that was asked for, else a usual one, else the only one that holds classes."""
    asked = reading.asked.label_column
    wanted = [asked] if asked else [reading.inherited.label_column, *_USUAL_FIELDS]
    by_spelling = {field.lower(): field for field in fields}
    for name in wanted:
        if name and name.lower() in by_spelling:
            return by_spelling[name.lower()]
    if len(of_classes) == 1 and not asked:
        return of_classes[0]
    if not fields:
        raise UnknownColumnsError(
            f"{file} has no label for a whole image. Tag each with its class, and export it again."
        )
    raise InputError(
        f"The labels of {file} may be in {listing(fields)}. Name one with --label-column."
    )


def table_of(file: Path, items: list[Item], reading: Reading) -> Table:
    fields = list({field: 0 for item in items for field, names in item.labels.items() if names})
    field = chosen_field(file, fields, fields, reading)
    rows = []
    for number, item in enumerate(items, 1):
        labels = tuple(dict.fromkeys(map(nfc, item.labels.get(field, ()))))
        split = item.subset and (split_of(item.subset) or "train")
        places = (folder / item.image for folder in item.folders)
        found = next((place for place in places if place.is_file()), None)
        rows.append(Row(file, number, item.image, labels, split, file=found, unit="image"))
    subsets = {item.subset for item in items}
    return Table(rows, part=subsets.pop() if len(subsets) == 1 else None)
