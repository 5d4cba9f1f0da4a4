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
from cilkit.server.batching import Batcher
from cilkit.server.teaching import key_of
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
        self, origin: Path, out: Path | None, load: Callable[[Path], api.Model] = api.load
    ) -> None:
        self.origin = origin
        self.out = out
        self.version = 0  # it rises whenever the model may have changed
        self._load = load
        self._changes: Batcher[Change, Any] = Batcher(self._commit, _CHANGES_A_SAVE)
        self._lock = threading.Lock()  # for changing the model; reading it needs none
        self._watched_origin = Watched(origin)
        self._watched_out = Watched(out or origin)
        self._refusal: str | None = None  # why `--out`, as it is now, cannot be taken up
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._keep_looking, name="watcher", daemon=True)
        given = load(origin)
        self.given_steps = set(map(key_of, given.history()))
        self.model = self._opened(given)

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
                self.origin,
                out,
            )
            self.out = None
            return model
        if out.exists() and any(out.iterdir()):
            model = self._resumed(out)
        if not model.keeps_history:
            log.warning(
                "%s keeps no history. So after a restart no earlier answer can be undone, and the "
                "inbox shows labelled photos again, which would count twice.",
                self.origin,
            )
        if not model.is_saved_in(out):
            model.save(out, force=True)
        return model

    def _resumed(self, out: Path) -> api.Model:
        model = self._load(out)
        try:
            model.take_up(self.origin)
        except api.InputError as error:
            raise api.InputError(
                f"{error} Choose a new --out. To go on from {out} instead, give it as --model."
            ) from None
        log.info("Going on from %s, with all that it has learnt.", out)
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
        if has_origin_changed:
            self._refusal_of(self.origin)
        return has_out_changed or has_origin_changed

    def _refusal_of(self, folder: Path) -> str | None:
        """Take up the model in this folder, or say why not."""
        if self.model.is_saved_in(folder):
            return None
        model = self.model.copy()
        try:
            if model.take_up(folder):
                log.info("Took up what another program has written to %s.", folder)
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
                if not model.is_saved_in(out):
                    model.save(out, force=True)  # which refuses a version that it has not seen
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
        self.version += 1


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
