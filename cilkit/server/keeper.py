"""The served model, and the rule that a change is on disk before it is acknowledged.

A change is made on a copy, which is served once it is saved. So a prediction never waits for one,
and a failed save has changed nothing. Changes that arrive during one save share the next.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fastapi import HTTPException

from cilkit import api
from cilkit.server import teaching
from cilkit.server.batching import Batcher
from cilkit.server.watching import Watched

log = logging.getLogger(__name__)
Outcome = TypeVar("Outcome")
Change = Callable[[api.Model], Any]
_CHANGES_A_SAVE = 64
_MOST_RACES = 10
_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_AFTER_FAILURE = 30


class Keeper:
    def __init__(
        self,
        origin: Path | None,
        out: Path | None,
        load: Callable[[Path], api.Model] = api.load,
        new: Callable[[], api.Model] = api.new,
    ) -> None:
        """With no `origin`, it goes on from `out`, or else starts with a `new` model."""
        self.origin = origin
        self.out = out
        self.version = 0  # it rises whenever the model may have changed
        self.taken_up = 0  # how often another program has changed it
        self._load = load
        self._changes: Batcher[Change, Any] = Batcher(self._commit, _CHANGES_A_SAVE)
        self._lock = threading.Lock()  # for changing the model; reading it needs none
        self._watched_origin = Watched(origin)
        self._watched_out = Watched(out)
        self._refusal: str | None = None  # why `--out`, as it is now, cannot be taken up
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._keep_looking, name="watcher", daemon=True)
        if origin:
            given = load(origin)
            self._given_steps = _steps_of(given)
        else:
            given = load(out) if out and _holds_anything(out) else new()
            self._given_steps = set()
        self._serve(self._opened(given))

    def start(self) -> None:
        self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()

    def check_learns(self) -> None:
        if self.out is None and self.model.can_learn:
            raise HTTPException(409, "This service only predicts. Start it with --out to teach it.")
        if self.out is None:
            raise HTTPException(409, "This model cannot learn live. Use cilkit learn instead.")

    async def change(self, change: Callable[[api.Model], Outcome]) -> Outcome:
        """What it returns, once the model is saved. After a race it is called again, on a copy."""
        self.check_learns()
        return await self._changes(change)

    def undo_step(self, model: api.Model, step: int | None) -> int:
        """A change. Only a model that the service started may be undone down to nothing."""
        return teaching.undo(model, step, self._given_steps, may_empty=self.origin is None)

    def catch_up(self) -> None:
        """Take up what other programs have written. If they have not, it only lists two folders."""
        with self._lock:
            if self._take_up() and self.out and not self._refusal:
                self._save([], self.out)

    def _opened(self, model: api.Model) -> api.Model:
        out = self.out
        if out is None:
            log.info("Without --out, the service only predicts.")
            return model
        if not model.can_learn:
            log.warning(
                "%s cannot learn live, so the service only predicts, and writes nothing to %s. "
                "Add photos with cilkit learn instead.",
                self.origin or out,
                out,
            )
            self.out = None
            return model
        if not model.classes:
            log.info("Starting from nothing: the first name that you give makes %s.", out)
            return model
        if _holds_anything(out):
            model = self._resumed(self.origin, out) if self.origin else model
            log.info("Going on from %s, with all that it has learnt.", out)
        if not model.keeps_history:
            log.warning(
                "%s keeps no history. So after a restart no earlier answer can be undone, and the "
                "inbox shows labelled photos again, which would count twice.",
                self.origin or out,
            )
        if not model.is_saved_in(out):
            model.save(out, force=True)
        return model

    def _resumed(self, origin: Path, out: Path) -> api.Model:
        model = self._load(out)
        try:
            model.take_up(origin)
        except api.InputError as error:
            raise api.InputError(
                f"{error} Choose a new --out. To go on from {out} instead, give it as --model."
            ) from None
        return model

    def _keep_looking(self) -> None:
        pause = _SECONDS_BETWEEN_LOOKS
        is_last_look = False
        while not is_last_look:
            is_last_look = self._closing.wait(pause)
            try:
                self.catch_up()
                pause = _SECONDS_BETWEEN_LOOKS
            except Exception as error:  # such as a full disk, which may have room later
                log.error("Cannot take up another program's change yet: %s", error)
                self._look_again()
                pause = _SECONDS_AFTER_FAILURE

    def _look_again(self) -> None:
        self._watched_out.forget()
        self._watched_origin.forget()

    def _take_up(self) -> bool:
        """Whether either folder has been written since the last look."""
        has_out_changed = self.out is not None and self._watched_out.has_changed()
        if self.out and has_out_changed:
            self._refusal = self._refusal_of(self.out)
        has_origin_changed = self._watched_origin.has_changed()
        if self.origin and has_origin_changed:
            self._refusal_of(self.origin)
        return has_out_changed or has_origin_changed

    def _refusal_of(self, folder: Path) -> str | None:
        """Take up the model in this folder, or say why not."""
        if _is_stored(self.model, folder):
            return None
        model = self.model.copy()
        try:
            if model.take_up(folder):
                log.info("Took up what another program has written to %s.", folder)
                self.taken_up += 1
            # With no lessons of its own to keep, it answers as it would after a restart.
            if self.out is None and not model.is_saved_in(folder):
                model = self._load(folder)
        except api.InputError as error:
            log.warning("Leaving %s alone: %s", folder, error)
            return str(error)
        self._serve(model)
        return None

    def _commit(self, changes: list[Change]) -> list[Any]:
        assert self.out is not None
        with self._lock:
            try:
                self._take_up()
                return self._save(changes, self.out)
            except OSError as error:
                log.error("Nothing was saved, so the model is as it was: %s", error)
                self._look_again()
                raise HTTPException(507, f"This was not learnt. {error}") from None

    def _save(self, changes: Sequence[Change], out: Path) -> list[Any]:
        """Each change's outcome, or the error by which it has changed nothing."""
        for _ in range(_MOST_RACES):
            if self._refusal:
                break
            model, outcomes = _changed(self.model, changes)
            try:
                if not _is_stored(model, out):
                    _store(model, out)
                    self._serve(model)
                return outcomes
            except api.InputError:
                if not self._take_up():
                    raise
        raise HTTPException(
            409,
            f"Another program has changed or removed {out.name}, so this was not learnt. "
            "Start the service again, to go on from what is there now.",
        )

    def _serve(self, model: api.Model) -> None:
        self.model = model
        self.steps = _steps_of(model)
        self.version += 1


def _steps_of(model: api.Model) -> set[teaching.StepKey]:
    return set(map(teaching.key_of, model.history()))


def _holds_anything(folder: Path) -> bool:
    return folder.exists() and any(folder.iterdir())


def _is_stored(model: api.Model, folder: Path) -> bool:
    """A model that knows no class is stored as no folder."""
    return model.is_saved_in(folder) if model.classes else not _holds_anything(folder)


def _store(model: api.Model, out: Path) -> None:
    """Either way refuses a version that the model has not seen."""
    if model.classes:
        model.save(out, force=True)
    else:
        model.unsave(out)


def _changed(model: api.Model, changes: Sequence[Change]) -> tuple[api.Model, list[Any]]:
    outcomes = []
    for change in changes:
        draft = model.copy()
        try:
            outcomes.append(change(draft))
            model = draft
        except api.InputError as error:
            outcomes.append(error)
    return model, outcomes
