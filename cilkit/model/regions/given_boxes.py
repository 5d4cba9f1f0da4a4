"""Naming the boxes that a person or another detector drew. Any model can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cilkit.data.boxes import Scene
from cilkit.model.predictions import Question
from cilkit.model.regions.found import Findings, Found

if TYPE_CHECKING:
    from cilkit.model.model import Model


def named(model: Model, scenes: Sequence[Scene], question: Question) -> Iterator[Findings]:
    """A row for each scene, with its boxes as they are. A rejected one has no confidence: 0."""
    answers = model.predictions([region for scene in scenes for region in scene.regions], question)
    for position, scene in enumerate(scenes):
        objects = [
            Found(answer.label, answer.confidence or 0.0, marked.box, answer.sure)
            for marked, (answer, _) in zip(scene.objects, answers, strict=False)
        ]
        path = str(scene.photo) if isinstance(scene.photo, Path) else position
        yield Findings.of(path, scene.size, objects)
    next(answers, None)  # which ends the pass, and its progress bar
