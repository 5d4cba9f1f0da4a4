"""`predict --csv` and `--sort-into`: answers in a form that a person corrects and `learn` reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cilkit.data.sorted_folders import UNSURE, folder_names, group_name
from cilkit.errors import InputError
from cilkit.jobs.sorting import folders, table
from cilkit.model.drift import watched
from cilkit.model.model import Model
from cilkit.model.predictions import Prediction, Question
from cilkit.runtime import ranks
from cilkit.storage.files import check_new_file, write_file


@dataclass(frozen=True)
class Sorting:
    """Where the answers go, beside stdout."""

    csv: Path | None
    folder: Path | None
    force: bool
    decimal_comma: bool = False

    @classmethod
    def checked(
        cls,
        inputs: Sequence[Path],
        csv: Path | None,
        folder: Path | None,
        force: bool,
        decimal_comma: bool = False,
    ) -> Sorting:
        if csv:
            check_new_file(csv, ".csv", force, "--csv")
        if folder:
            if any(path.suffix.lower() == ".npz" for path in inputs):
                raise InputError("An .npz file holds no photos to sort. Use --csv instead.")
            folders.check(folder, inputs)
        return cls(csv, folder, force, decimal_comma)

    def predict(
        self,
        model: Model,
        inputs: Sequence[Path],
        question: Question,
        skip_bad: bool,
        show: Callable[[Prediction, np.ndarray], None] | None = None,
    ) -> Iterator[Prediction]:
        """Yield the predictions as they come, and then write the table and the folders.

        `show` first gets each of them, with its features.
        """
        is_kept = self.csv is not None or self.folder is not None
        with_runner_up = replace(question, top=max(question.top, 2))
        answers = []
        unknown = bytearray()  # their features; a list of rows would be copied to be joined
        found = model.predictions(inputs, with_runner_up, skip_bad)
        for answer, features in watched(model.state.head, found):
            if show:
                show(answer, features)
            if is_kept:
                answers.append(replace(answer, top=answer.top[:2]))
                unknown += features.tobytes() if answer.rejected else b""
            yield replace(answer, top=answer.top[: question.top])
        if ranks.leads():
            self._write(answers, self._groups(model, answers, unknown), model.classes)

    def _groups(
        self, model: Model, answers: list[Prediction], unknown: bytearray
    ) -> dict[int, str]:
        """The name of each rejected answer's group, by its position."""
        positions = [position for position, answer in enumerate(answers) if answer.rejected]
        if not positions:
            return {}
        features = np.frombuffer(unknown, np.float32).reshape(len(positions), -1)
        first = folders.next_group_number(self.folder) if self.folder else 1
        groups = model.group_features(features)
        return {at: group_name(first + group) for at, group in zip(positions, groups, strict=True)}

    def _write(self, answers: list[Prediction], groups: dict[int, str], classes: list[str]) -> None:
        if self.csv:
            write_file(
                self.csv,
                table.as_csv(answers, groups, self.csv, self.decimal_comma),
                replace=self.force,
            )
        if self.folder:
            folder_of = folder_names(classes)
            places = {}
            for position, answer in enumerate(answers):
                within = f"{UNSURE}/" if answer.sure is False else ""
                place = groups.get(position) or within + folder_of[answer.label]
                places[Path(str(answer.path))] = place
            folders.fill(self.folder, places)
