"""The order in which a person's answers teach the model most: the inbox as contact sheets.

Each sheet asks one question, "what are these?", so one answer labels many photos. A naming and an
untick are each an action, and the sheet that teaches most for its expected actions comes first.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from cilkit import api
from cilkit.server.messages import Sheet, SheetKind, SheetPhoto

PHOTOS_A_SHEET = 48  # no answer covers more photos than a person looks at
_SURE = 0.8
_SUGGESTIONS = 4

# These were fitted on folds of the training photos of three domains.
GROUP_DISTANCE = 1.4  # just short of that between two unrelated photos
_TRUST = 0.92  # in a confidence, since a new class may pass for a known one
_TRUST_IF_REJECTED = 0.7  # as a share of that
_ODD_IF_DISPUTED = 0.8  # of the photos that the model takes for another class than their group's
_ODD_IF_UNSURE = 0.15  # of those that it cannot name
_WORTH_OF_A_SHEET = 1.6  # in unticks, of which some never come, as the model learns meanwhile
_WORTH_IF_SURE = 0.1  # what such a photo still teaches, beside one that the model gets wrong


@dataclass(frozen=True)
class Waiting:
    """A photo of the inbox that has no label yet."""

    id: str
    name: str
    prediction: api.Prediction
    ruled_out: Collection[str]  # the classes on whose sheets it was unticked

    @cached_property
    def chances(self) -> dict[str, float]:
        """Of the classes that it may be of."""
        trust = _TRUST_IF_REJECTED if self.prediction.rejected else 1
        candidates = (each for each in self.prediction.top if each.label not in self.ruled_out)
        return {each.label: trust * each.confidence for each in candidates}

    @property
    def is_unknown(self) -> bool:
        """A rejection as the class that it was unticked from says nothing of the others."""
        if not self.chances:
            return True
        return self.prediction.rejected and self.prediction.top[0].label not in self.ruled_out

    @property
    def doubt(self) -> float:
        return 1 - max(self.chances.values(), default=0)

    def is_surely_not(self, label: str) -> bool:
        rivals = (chance for name, chance in self.chances.items() if name != label)
        return label in self.ruled_out or max(rivals, default=0) >= _SURE

    def confidence(self, label: str | None) -> float:
        return next((each.confidence for each in self.prediction.top if each.label == label), 0)


Costs = list[tuple[Waiting, float]]  # photos, each with the chance that it must be unticked


def arrange(photos: Sequence[Waiting], group: Callable[[list[Waiting]], list[int]]) -> list[Sheet]:
    """A group of look-alikes joins its class's sheet, unless that would risk too many unticks.

    On a sheet of its own, a wrong guess costs nothing: the person types the right name.
    """
    groups = defaultdict(list)
    for photo, number in zip(photos, group(list(photos)) if photos else [], strict=True):
        groups[number].append(photo)

    apart: list[tuple[str | None, Costs]] = []
    by_class: dict[str | None, Costs] = defaultdict(list)
    for label, members in (part for number in sorted(groups) for part in _guessed(groups[number])):
        size = len(members)
        chance = max(_votes(members).values(), default=0) / size
        disputed = 1 - fmean(photo.doubt for photo in members) - chance
        odd = _ODD_IF_DISPUTED * disputed + _ODD_IF_UNSURE * (1 - chance) * (1 - 1 / size)
        wrong = 1 - _TRUST * chance
        if label is not None and size * (wrong - odd) < _WORTH_OF_A_SHEET:
            by_class[label] += [(photo, wrong) for photo in members]
        else:
            apart.append((label, [(photo, odd) for photo in members]))

    sheets = [each for question in (*apart, *by_class.items()) for each in _sheets(*question)]
    return [sheet for _, sheet in sorted(sheets, key=lambda each: -each[0])]


def _guessed(photos: list[Waiting]) -> Iterator[tuple[str | None, list[Waiting]]]:
    """A group under its likeliest class, or under none. Those that cannot be so go apart."""
    label: str | None
    while photos:
        if 2 * sum(photo.is_unknown for photo in photos) > len(photos):
            label, rest = None, _clearly_known(photos)
        else:
            firsts = [next(iter(photo.chances)) for photo in photos if photo.chances]
            label = max(firsts, key=_votes(photos).__getitem__)
            rest = [photo for photo in photos if photo.is_surely_not(label)]
        gone = {photo.id for photo in rest}
        yield label, [photo for photo in photos if photo.id not in gone]
        photos = rest


def _clearly_known(photos: list[Waiting]) -> list[Waiting]:
    """The accepted ones, if their lead in familiarity is more than the others' whole range."""
    known = [photo for photo in photos if not photo.is_unknown]
    others = [photo.prediction.familiarity for photo in photos if photo.is_unknown]
    least = min((photo.prediction.familiarity for photo in known), default=0)
    return known if least - max(others) > max(others) - min(others) else []


def _sheets(label: str | None, costs: Costs) -> Iterator[tuple[float, Sheet]]:
    """Each with what it teaches for an action. The least sure photos come first."""
    costs = sorted(costs, key=lambda each: each[0].chances.get(label or "", 0))
    for start in range(0, len(costs), PHOTOS_A_SHEET):
        photos, unticks = zip(*costs[start : start + PHOTOS_A_SHEET], strict=True)
        worth = sum((1 if label is None else photo.doubt) + _WORTH_IF_SURE for photo in photos)
        is_sure = fmean(photo.confidence(label) for photo in photos) >= _SURE
        kind: SheetKind = "strangers" if label is None else "sure" if is_sure else "unsure"
        shown = [_shown(photo, label) for photo in photos]
        yield worth / (1 + sum(unticks)), Sheet(kind, label, _suggestions(photos), shown)


def _votes(photos: Sequence[Waiting]) -> Counter[str]:
    votes: Counter[str] = Counter()
    for photo in photos:
        votes.update(photo.chances)
    return votes


def _suggestions(photos: Sequence[Waiting]) -> list[str]:
    return [label for label, _ in _votes(photos).most_common(_SUGGESTIONS)]


def _shown(photo: Waiting, label: str | None) -> SheetPhoto:
    confidence = None if label is None else round(photo.confidence(label), 3)
    return SheetPhoto(photo.id, photo.name, confidence)
