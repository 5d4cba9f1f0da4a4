"""The order in which a person's answers teach the model most: the inbox as contact sheets.

Each sheet asks one question, "what are these?", so one answer labels many photos.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from cilkit import api
from cilkit.server.messages import Sheet, SheetKind, SheetPhoto

PHOTOS_A_SHEET = 48  # no answer covers more photos than a person looks at
_SURE = 0.8
_SUGGESTIONS = 4


@dataclass(frozen=True)
class Waiting:
    """A photo of the inbox that has no label yet."""

    id: str
    name: str
    prediction: api.Prediction
    ruled_out: Collection[str]  # the classes on whose sheets it was unticked

    @property
    def candidates(self) -> list[api.Candidate]:
        return [each for each in self.prediction.top if each.label not in self.ruled_out]

    @property
    def is_unknown(self) -> bool:
        return self.prediction.rejected or not self.candidates

    @property
    def confidence(self) -> float:
        return self.candidates[0].confidence


def arrange(photos: Sequence[Waiting], group: Callable[[list[Waiting]], list[int]]) -> list[Sheet]:
    """Groups of unknown photos, then the least sure answers, then the rest by class."""
    unknown = [photo for photo in photos if photo.is_unknown]
    groups = defaultdict(list)
    for photo, number in zip(unknown, group(unknown) if unknown else [], strict=True):
        groups[number].append(photo)

    unsure: dict[str, list[Waiting]] = defaultdict(list)
    sure: dict[str, list[Waiting]] = defaultdict(list)
    known = [photo for photo in photos if not photo.is_unknown]
    for photo in sorted(known, key=lambda photo: photo.confidence):
        by_class = sure if photo.confidence >= _SURE else unsure
        by_class[photo.candidates[0].label].append(photo)

    sheets: list[Sheet] = []
    for number in sorted(groups):
        sheets += _sheets("strangers", None, groups[number])
    for label in sorted(unsure, key=lambda label: -_doubt(unsure[label])):
        sheets += _sheets("unsure", label, unsure[label])
    for label in sorted(sure, key=str.casefold):
        sheets += _sheets("sure", label, sure[label])
    return sheets


def _doubt(photos: list[Waiting]) -> float:
    """How many of these answers the model itself expects to be wrong."""
    return sum(1 - photo.confidence for photo in photos)


def _sheets(kind: SheetKind, label: str | None, photos: list[Waiting]) -> Iterator[Sheet]:
    for start in range(0, len(photos), PHOTOS_A_SHEET):
        shown = photos[start : start + PHOTOS_A_SHEET]
        yield Sheet(kind, label, _suggestions(shown), [_shown(photo) for photo in shown])


def _suggestions(photos: list[Waiting]) -> list[str]:
    votes: Counter[str] = Counter()
    for photo in photos:
        votes.update({each.label: each.confidence for each in photo.candidates})
    return [label for label, _ in votes.most_common(_SUGGESTIONS)]


def _shown(photo: Waiting) -> SheetPhoto:
    confidence = None if photo.is_unknown else round(photo.confidence, 3)
    return SheetPhoto(photo.id, photo.name, confidence)
