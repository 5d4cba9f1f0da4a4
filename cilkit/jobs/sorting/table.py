"""The table of `predict --csv`."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from cilkit.data.spreadsheet_text import guarded
from cilkit.model.predictions import Prediction

_HEADER = "path,label,confidence,runner_up,runner_up_confidence,familiarity,unknown_group"
_PLACES = 4


class WithDecimalComma(float):
    """Still a number to the CSV writer, which would quote text."""

    def __str__(self) -> str:
        return repr(self).replace(".", ",")


def as_csv(
    answers: Sequence[Prediction],
    groups: Mapping[int, str],
    file: Path,
    decimal_comma: bool = False,
) -> bytes:
    """`groups` names the group of each rejected answer, by its position."""
    delimiter, number = (";", WithDecimalComma) if decimal_comma else (",", float)
    has_promise = any(answer.sure is not None for answer in answers)
    header = f"{_HEADER},sure" if has_promise else _HEADER
    text = io.StringIO(header.replace(",", delimiter) + "\r\n", newline="")
    text.seek(0, os.SEEK_END)
    # Every name is quoted, because some spreadsheets also split cells at a semicolon.
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    folder = file.parent.resolve()
    for position, answer in enumerate(answers):
        others = answer.top if answer.rejected else answer.top[1:]
        writer.writerow(
            [
                answer.path if isinstance(answer.path, int) else path_from(folder, answer.path),
                guarded(answer.label),
                "" if answer.confidence is None else number(round(answer.confidence, _PLACES)),
                guarded(others[0].label) if others else "",
                number(round(others[0].confidence, _PLACES)) if others else "",
                number(round(answer.familiarity, _PLACES)),
                groups.get(position, ""),
                *(["true" if answer.sure else "false"] if has_promise else []),
            ]
        )
    # Without the byte order mark, Excel reads the file in the system's old encoding.
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def path_from(folder: Path, typed: str) -> str:
    """A table's paths count from its own folder."""
    photo = Path(typed).parent.resolve() / Path(typed).name
    if photo.drive != folder.drive:
        return photo.as_posix()
    path = Path(os.path.relpath(photo, folder)).as_posix()
    return path if guarded(path) == path else f"./{path}"
