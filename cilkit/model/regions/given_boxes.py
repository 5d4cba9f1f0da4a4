"""Naming the boxes that a person or another detector drew. Any model can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cilkit.data.boxes import Scene
from cilkit.model.predictions import Question
from cilkit.model.regions.found import Findings, Found

if TYPE_CHECKING:
    from cilkit.model.model import Model


def named(
    model: Model, scenes: Sequence[Scene], question: Question, skip_bad: bool = False
) -> Iterator[Findings]:
    """A row for each scene, with its boxes as they are, under the model's labels."""
    by_scene = [scene.regions for scene in scenes]
    inputs = model.read([region for regions in by_scene for region in regions], skip_bad)
    readable = set(inputs.rows)
    answers = model.predictions(inputs, replace(question, top=1))
    row = 0
    for position, scene in enumerate(scenes):
        if not scene.objects or row in readable:
            objects = []
            for marked, (answer, _) in zip(scene.objects, answers, strict=False):
                objects.append(Found(answer.label, answer.confidence, marked.box, answer.sure))
            yield Findings.of(str(scene.photo) if isinstance(scene.photo, Path) else position, objects)
        row += len(scene.objects)
    next(answers, None)  # which ends the pass, and its progress bar
