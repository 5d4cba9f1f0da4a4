"""The labelled photos of the inbox that deserve a second look.

The health check names some as they are learnt. Others show only later, once the model knows their
real class: then it gives another answer even though it has learnt that very photo.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cilkit import api
from cilkit.server.answers import Naming
from cilkit.server.messages import SheetPhoto, Suspects
from cilkit.server.sheets import PHOTOS_A_SHEET
from cilkit.server.teaching import name_today

_LEAST_CONFIDENCE = 0.9  # in the other class. The health check leaves a label as little.


@dataclass(frozen=True)
class Labelled:
    id: str
    name: str
    label: str
    prediction: api.Prediction


def find(model: api.Model, photos: Iterable[Labelled], namings: Iterable[Naming]) -> list[Suspects]:
    """The largest group comes first."""
    when_learnt: dict[str, str] = {}
    for naming in namings:
        for id in naming.answer.photos:
            when_learnt.pop(id, None)  # it has been moved since
        when_learnt |= {id: name_today(model, name) for id, name in naming.suspects.items()}

    groups = defaultdict(list)
    classes = set(model.classes)
    for photo in photos:
        suggested = _suggested(photo, when_learnt)
        if suggested != photo.label and suggested in classes:
            groups[photo.label, suggested].append(SheetPhoto(photo.id, photo.name, None))
    ranked = sorted(groups, key=lambda pair: (-len(groups[pair]), pair))
    return [Suspects(*pair, groups[pair][:PHOTOS_A_SHEET]) for pair in ranked]


def _suggested(photo: Labelled, when_learnt: Mapping[str, str]) -> str:
    best = photo.prediction.top[0]
    if best.label != photo.label and best.confidence >= _LEAST_CONFIDENCE:
        return best.label
    return when_learnt.get(photo.id, photo.label)
