"""What a model says of the objects in a photo."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from cilkit.data.boxes import Corners


@dataclass(frozen=True, slots=True)
class Found:
    """One object. Its box is left, top, right and bottom, in the upright photo's pixels."""

    label: str
    confidence: float
    box: Corners
    sure: bool | None = None  # whether it needs no person; None unless `calibrate` has set a line


@dataclass(frozen=True)
class Findings:
    """The objects in one photo, and how many there are of each class."""

    path: str | int  # a position, for a photo that has no file of its own
    size: tuple[int, int]  # the upright photo's width and height
    objects: list[Found]
    counts: dict[str, int]  # without the classes that have none

    @classmethod
    def of(cls, path: str | int, size: tuple[int, int], objects: Iterable[Found]) -> Findings:
        listed = list(objects)
        counts = Counter(found.label for found in listed)
        return cls(path, size, listed, dict(counts.most_common()))

    def as_json(self) -> dict[str, Any]:
        """As `cilkit predict --json` prints it, where only a promise brings the key `sure`."""
        row = asdict(self)
        for found in row["objects"]:
            if found["sure"] is None:
                del found["sure"]
        return row
