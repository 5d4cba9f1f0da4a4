"""A photo, and what has been marked in it."""

from __future__ import annotations

from dataclasses import dataclass

from cilkit.data.decoding import Source
from cilkit.data.regions import Region, whole_pixels

# Left, top, right and bottom, in the upright photo's pixels. Its top left corner is (0, 0), and
# a box around all of it is (0, 0, width, height).
Corners = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Marked:
    """A box that was drawn around an object."""

    label: str
    box: Corners
    is_crowd: bool = False  # around many objects, of which none has a box of its own


@dataclass(frozen=True)
class Scene:
    """A photo with a box around each object. One with none shows the background.

    What is `ignored` is neither object nor background: finding it is not right and not wrong.
    """

    photo: Source
    size: tuple[int, int]  # the upright photo's width and height
    objects: tuple[Marked, ...] = ()
    ignored: tuple[Marked, ...] = ()  # marked as difficult, or as a crowd

    @property
    def regions(self) -> list[Region]:
        """Each of the `objects` as an image that a model takes."""
        return [Region(self.photo, whole_pixels(marked.box)) for marked in self.objects]

    @property
    def labels(self) -> list[str]:
        return [marked.label for marked in self.objects]
