"""What a model says of the objects in a photo."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cilkit.data.boxes import Corners


@dataclass(frozen=True, slots=True)
class Found:
    """One object. Its box is left, top, right and bottom, in the upright photo's pixels."""

    label: str
    confidence: float
    box: Corners


@dataclass(frozen=True)
class Findings:
    """The objects in one photo, and how many there are of each class."""

    path: str | int  # a position, for a photo that has no file of its own
    objects: list[Found]
    counts: dict[str, int]  # without the classes that have none

    @classmethod
    def of(cls, path: str | int, objects: Iterable[Found]) -> Findings:
        listed = list(objects)
        return cls(path, listed, dict(Counter(found.label for found in listed).most_common()))
