"""`predict --csv` and `--sort-into`: answers in a form that a person corrects and `learn` reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from cilkit.data.sorted_folders import folder_names, group_name
from cilkit.errors import InputError
from cilkit.jobs.predict import Predictor
from cilkit.jobs.sorting import folders, table
from cilkit.model.predictions import Prediction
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
        predictor: Predictor,
        inputs: Sequence[Path],
        top: int,
        reject: bool,
        threshold: float | None,
        skip_bad: bool,
    ) -> Iterator[Prediction]:
        """Yield the predictions as they come, and then write the table and the folders."""
        if self.csv is None and self.folder is None:
            yield from predictor.predict(inputs, top, reject, threshold, skip_bad)
            return
        answers = []
        strangers = bytearray()  # their features; a list of rows would be copied to be joined
        for answer, features in predictor.with_features(
            inputs, max(top, 2), reject, threshold, skip_bad
        ):
            answers.append(replace(answer, top=answer.top[:2]))
            if answer.rejected:
                strangers += features.float().cpu().numpy().tobytes()
            yield replace(answer, top=answer.top[:top])
        if ranks.leads():
            self._write(answers, self._groups(predictor, answers, strangers), predictor)

    def _groups(
        self, predictor: Predictor, answers: list[Prediction], strangers: bytearray
    ) -> dict[int, str]:
        """The name of each rejected answer's group, by its position."""
        positions = [position for position, answer in enumerate(answers) if answer.rejected]
        if not positions:
            return {}
        features = np.frombuffer(strangers, np.float32).reshape(len(positions), -1)
        first = folders.next_group_number(self.folder) if self.folder else 1
        names = [group_name(first + group) for group in predictor.group(torch.from_numpy(features))]
        return dict(zip(positions, names, strict=True))

    def _write(
        self, answers: list[Prediction], groups: dict[int, str], predictor: Predictor
    ) -> None:
        if self.csv:
            write_file(
                self.csv,
                table.as_csv(answers, groups, self.csv, self.decimal_comma),
                replace=self.force,
            )
        if self.folder:
            folder_of = folder_names(predictor.learner.classes)
            places = {
                Path(str(answer.path)): groups.get(position) or folder_of[answer.label]
                for position, answer in enumerate(answers)
            }
            folders.fill(self.folder, places)
