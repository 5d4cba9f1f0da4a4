"""A model's state to and from an artifact. docs/artifacts.md describes the files."""

from __future__ import annotations

import copy
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np

from cilkit import plugins
from cilkit.errors import InputError
from cilkit.features.extractor import Extractor
from cilkit.model.cosine.head import Cosine
from cilkit.model.head import Head
from cilkit.model.history import damage, files
from cilkit.model.history.files import VectorFile
from cilkit.model.history.history import History
from cilkit.model.promise import Pledge, Promise
from cilkit.model.recent import Recent
from cilkit.model.regions import storing as finder_files
from cilkit.model.state import State
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MANIFEST, Artifact
from cilkit.storage.destination import Content, Destination
from cilkit.storage.files import sha256
from cilkit.storage.inheritance import data_with_imageless, run_after_adjusting
from cilkit.storage.manifest import DataRecord, Manifest, ModelRecord, RunRecord
from cilkit.storage.steps import Step, sealed
from cilkit.storage.withdrawing import withdraw

BACKBONE = "backbone"
_IMPORTED_HEAD = "cilkit.networks.imported.head:Imported.load"
_OTHER_HEADS = "cilkit.papers.head_adapter:TorchHead.load"


def load_head(artifact: Artifact) -> Head:
    name = artifact.model.head_name
    if name == Cosine.name:
        return Cosine.load(artifact)
    loader = _IMPORTED_HEAD if name == "imported" else _OTHER_HEADS
    return plugins.with_torch(loader, f"The head of {artifact.path}, {name},")(artifact)


def new_state(head: Head, width: int, data: DataRecord, steps: Sequence[Step] = ()) -> State:
    """For a head that has no history."""
    classes = [name for step in steps for name in step.classes]
    history = cache(lambda: History.starting_from(head, classes))
    return State(head, steps, data, history, Recent.of([], np.zeros((0, width), np.float32), []))


class Store:
    """Where one model came from and has gone: so it shares files, and overwrites nobody's work."""

    def __init__(self) -> None:
        self.parents: list[Artifact] = []  # what the next version is made from
        self._seen: dict[Path, Artifact] = {}  # the last that it read or wrote in each folder
        self._backbone: Content | None = None
        self._vector_files: list[VectorFile] = []

    def load(self, artifact: Artifact) -> State:
        head = load_head(artifact)
        state = new_state(head, artifact.model.width, artifact.data, damage.steps_of(artifact))
        if promise := artifact.model.promise:
            state = replace(state, pledge=Pledge.of(Promise.from_json(promise), state))
        elif artifact.model.promise_lapsed:
            state = replace(state, pledge=Pledge())
        self.note(artifact)
        if artifact.has(files.INDEX):
            state = replace(state, past=self._history_reader(artifact, state))
        return _with_finder(state, artifact) if artifact.has(finder_files.FINDER) else state

    def note(self, artifact: Artifact) -> None:
        """The model now holds all that this one does."""
        self.parents.append(artifact.closed())
        self._seen = {**self._seen, artifact.folder: self.parents[-1]}  # a copy shares the old one

    def copy(self) -> Store:
        twin = copy.copy(self)
        twin.parents = list(self.parents)
        return twin

    def has_been_in(self, folder: Path) -> bool:
        return folder.resolve() in self._seen

    def has_seen_all_in(self, folder: Path) -> bool:
        """Whether the folder is as it last read or wrote it."""
        seen = self._seen.get(folder.resolve())
        try:
            return seen is not None and seen.digest == sha256(folder / MANIFEST)
        except OSError:
            return False

    def withdraw(self, folder: Path) -> None:
        if not self.has_been_in(folder):
            raise InputError(f"The model was never saved in {folder}, so that stays.")
        withdraw(self._seen[folder.resolve()])
        self._seen = {path: seen for path, seen in self._seen.items() if path != folder.resolve()}

    def run_record(self, extractor: Extractor, head: Head, seed: int) -> RunRecord:
        """For a save that no command asked for."""
        run = RunRecord(
            stage="learn",
            preset=RunOptions.preset,
            settings={"head": head.name},
            metrics={},
            seed=seed,
            device=extractor.identity.device,
            precision=extractor.identity.precision,
            request=secrets.token_hex(5),
        )
        return run_after_adjusting(self.parents[0].manifest.run, run) if self.parents else run

    def write(
        self,
        state: State,
        extractor: Extractor,
        destination: Destination,
        run: RunRecord,
        *,
        has_embedded: bool,
        is_sealed: bool,
        is_removal: bool,
    ) -> Artifact:
        """`has_embedded` says that it has learnt photos through this extractor."""
        history = state.history
        has_history = state.data.keeps_history and not is_sealed and not history.is_blank
        head = state.head.stored(with_photo_ids=has_history)
        contents = {BACKBONE: self._backbone or extractor.weights(), **head.files}
        vector_files = files.laid_out(history, self._vector_files) if has_history else []
        if has_history:
            contents |= files.contents(history, vector_files, state.classes)
        contents |= finder_files.contents(
            history.scenes if has_history else history.scenes.sealed()
        )

        identity = asdict(extractor.identity) if has_embedded or not self.parents else None
        model = ModelRecord(
            steps=list(state.steps if has_history else map(sealed, state.steps)),
            backbone=extractor.spec,
            head={"name": state.head.name, **state.head.settings()},
            preprocessing=extractor.preprocessing.to_json() if extractor.preprocessing else None,
            confidence=head.confidence,
            parameters=extractor.parameters,
            extractor=identity or self.parents[0].model.extractor,
            constants=head.constants,
            promise=asdict(state.promise) if state.promise else None,
            promise_lapsed=bool(state.pledge and not state.promise),
        )
        data = data_with_imageless(state.data, _imageless(state))
        if is_sealed or not data.keeps_history:
            data = replace(data, skipped=[])  # which are the names of files
        manifest = Manifest(head.kind, state.classes, run, data, model, head.holds_real_images)
        replaced = self._seen.get(destination.path.resolve())
        parents = [
            *self.parents,
            *([replaced] if replaced and replaced not in self.parents else []),
        ]
        written = destination.write(
            manifest.as_json(), contents, None, parents, is_removal=is_removal
        )

        self.parents = []
        self.note(written)
        self._backbone = written.file(BACKBONE)
        self._vector_files = [
            replace(file, content=written.file(f"{files.INDEX}-{number}"))
            for number, file in enumerate(vector_files, 1)
        ]
        return written

    def _history_reader(self, artifact: Artifact, state: State) -> Callable[[], History]:
        own_files, manifest = files.files_in(artifact), artifact.manifest

        @cache
        def history() -> History:
            stored = files.read(own_files, manifest)
            self._vector_files = stored.files
            return damage.repaired(stored, state.head, state.classes)

        return history


def _with_finder(state: State, artifact: Artifact) -> State:
    own_files = finder_files.files_in(artifact)

    @cache
    def history() -> History:
        undoable = {step.record.id for step in state.steps if step.record.undoable}
        scenes = finder_files.read(own_files, undoable.union(state.history.repeats))
        return replace(state.history, scenes=scenes)

    return replace(state, past=history)


def _imageless(state: State) -> list[str]:
    counts = state.head.counts
    if counts is None or state.head.judge is None:
        return []
    return [name for name, count in zip(state.classes, counts.tolist(), strict=True) if not count]
