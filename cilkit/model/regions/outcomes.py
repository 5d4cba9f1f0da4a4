"""What became of each object and each guess, at the confidence at which a model answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cilkit.data.boxes import Corners, Scene
from cilkit.model.regions.found import Found
from cilkit.model.regions.scoring import FALSE, IGNORED, matches

Kind = Literal["right", "missed", "false", "misnamed"]
_MISTAKES: tuple[Kind, ...] = ("missed", "false", "misnamed")


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    label: str | None  # the object's, unless there is none
    predicted: str | None
    confidence: float | None
    box: Corners  # the guess's, unless there is none

    @property
    def is_mistake(self) -> bool:
        return self.kind in _MISTAKES


def outcomes_of(scene: Scene, found: Sequence[Found], known: Collection[str]) -> list[Outcome]:
    """An object of a class that is not `known` cannot be missed, but a guess at it is misnamed."""
    matched = matches(found, scene.objects, scene.ignored)
    outcomes = []
    for guess, match in zip(found, matched, strict=True):
        if match == FALSE:
            outcomes.append(Outcome("false", None, guess.label, guess.confidence, guess.box))
        elif match != IGNORED:
            label = scene.objects[match].label
            kind: Kind = "right" if label == guess.label else "misnamed"
            outcomes.append(Outcome(kind, label, guess.label, guess.confidence, guess.box))
    return outcomes + [
        Outcome("missed", marked.label, None, None, marked.box)
        for number, marked in enumerate(scene.objects)
        if number not in matched and marked.label in known
    ]


def tally(
    scenes: Sequence[Scene], outcomes: Sequence[Sequence[Outcome]], known: Sequence[str]
) -> dict[str, Any]:
    """The mistakes of each kind, and by how many objects the counts are off in the mean scene."""
    true = [Counter(label for label in scene.labels if label in known) for scene in scenes]
    counted = [Counter(one.predicted for one in own if one.predicted) for own in outcomes]
    pairs = list(zip(true, counted, strict=True))
    present = set().union(*true, *counted)
    kinds = Counter(outcome.kind for own in outcomes for outcome in own)
    return {
        "top1": kinds["right"] / sum(own.total() for own in true),
        "count_error": sum(abs(a.total() - b.total()) for a, b in pairs) / len(pairs),
        "counts": {
            name: {
                "objects": sum(own[name] for own in true),
                "counted": sum(own[name] for own in counted),
                "error": sum(abs(a[name] - b[name]) for a, b in pairs) / len(pairs),
            }
            for name in known
            if name in present
        },
        "scenes": len(scenes),
        "objects": sum(own.total() for own in true),
        **{kind: kinds[kind] for kind in _MISTAKES},
    }
