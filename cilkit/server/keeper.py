"""The served model, and the rule that a change is on disk before it is acknowledged.

`--out` is always a whole model, with every acknowledged change in it. Changes that arrive during
one save share the next, and each is still a step of its own.
"""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from cilkit import api
from cilkit.data.names import UNKNOWN, checked_name
from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.features.engine import recorded_fingerprint
from cilkit.model.backbone_rules import mixing_refusal
from cilkit.server.batching import Batcher
from cilkit.server.messages import Taught
from cilkit.server.resuming import check_goes_on_from
from cilkit.storage.artifact import MANIFEST, MODEL_KINDS, Artifact
from cilkit.storage.destination import Destination
from cilkit.storage.files import recover, sha256

log = logging.getLogger(__name__)
FROM_INBOX = "serve: inbox"
FROM_UPLOAD = "serve: upload"
_LONGEST_LABEL = 200
_CHANGES_A_SAVE = 64


class Keeper:
    def __init__(self, origin: Path, out: Path | None, loading: Mapping[str, Any]) -> None:
        """`loading` has the keywords of `api.load`."""
        self.origin = origin
        self.out = out
        self.version = 0  # it rises whenever the model may have changed
        self._loading = loading
        self._changes: Batcher[Callable[[], Any], Any] = Batcher(self._commit, _CHANGES_A_SAVE)
        self._stored = Artifact.read(origin)
        self._stored.check_kind(MODEL_KINDS)
        self._given_steps = {step.record.number for step in self._stored.model.steps}
        if self._stored.model.preprocessing is None:
            raise InputError(f"{origin} takes ready vectors. Give a model of photos.")
        self.pixel_range = Preprocessing.from_json(self._stored.model.preprocessing).pixel_range
        self.model = self._opened()

    @property
    def can_reject(self) -> bool:
        return self._stored.model.confidence is not None

    @property
    def knows_its_photos(self) -> bool:
        return self._stored.data.keeps_history

    def checked_label(self, typed: str) -> str:
        """Raises if nothing can be taught under this name, before any photo is read."""
        self._check_learns()
        if typed in self._stored.manifest.classes:
            return typed
        label = checked_name(typed.strip())
        if len(label) > _LONGEST_LABEL or any(ord(each) < 32 for each in label):
            raise InputError(f"A label is one line of at most {_LONGEST_LABEL} characters.")
        if label == UNKNOWN and label not in self._stored.manifest.classes:
            raise InputError(f"{UNKNOWN!r} is the answer for rejected photos. Choose another name.")
        return label

    async def teach(self, photos: list[api.Embeddings], label: str, source: str) -> Taught:
        """`photos` has a row for each."""
        return await self._changes(partial(self._teach, photos, label, source))

    async def undo(self, step: int | None) -> int:
        self._check_learns()
        return await self._changes(partial(self._undo, step))

    def _opened(self) -> api.Model:
        out = self.out
        if out is None:
            log.info("Without --out, the service only predicts.")
            return api.load(self.origin, **self._loading)
        if out.resolve().is_relative_to(self.origin.resolve()):
            raise InputError(f"The service never changes {self.origin}. Choose another --out.")
        recover(out.resolve())
        is_restart = (out / MANIFEST).exists()
        Destination.claim(out, "serve", force=is_restart)
        if is_restart:
            check_goes_on_from(Artifact.read(out), self._stored)
            self._stored = Artifact.read(out)
            log.info("Going on from %s, with all that it has learnt.", out)

        model = api.load(self._stored.path, **self._loading)
        if not model.can_learn and recorded_fingerprint(self._stored.model):
            raise mixing_refusal(str(self._stored.path))
        if not model.can_learn:
            log.warning(
                "%s cannot learn live, so the service only predicts, and writes nothing to %s. "
                "Add photos with cilkit learn instead.",
                self.origin,
                out,
            )
            self.out = None
            return model
        if not self.knows_its_photos:
            log.warning(
                "%s keeps no history. So after a restart no earlier answer can be undone, and the "
                "inbox shows labelled photos again, which would count twice.",
                self.origin,
            )
        if not is_restart:
            self._stored = Artifact.read(model.save(out))
        return model

    def _check_learns(self) -> None:
        if self.out is None and self.model.can_learn:
            raise HTTPException(409, "This service only predicts. Start it with --out to teach it.")
        if self.out is None:
            raise HTTPException(409, "This model cannot learn live. Use cilkit learn instead.")

    def _teach(self, photos: list[api.Embeddings], label: str, source: str) -> Taught:
        model = self.model
        misnamed = [
            (photo, earlier)
            for photo, earlier in zip(photos, model.learnt_as(photos), strict=True)
            if earlier not in (None, label)
        ]
        if misnamed:
            model.forget([photo for photo, _ in misnamed], [earlier for _, earlier in misnamed])
        moved = len({tuple(photo.photos or ()) for photo, _ in misnamed})
        added = model.learn(photos, label)
        return Taught(
            label=model.learnt_as(photos[0])[0] or label,  # a former name leads to today's
            learnt=added - moved,
            moved=moved,
            skipped=len(photos) - added,
            step=model.end_step(source),
        )

    def _undo(self, step: int | None) -> int:
        steps = self.model.history()
        if step is None:  # never a step that came with the model, whose photos may be gone
            taught = [each["step"] for each in steps if each["source"] in (FROM_INBOX, FROM_UPLOAD)]
            step = max(set(taught) - self._given_steps, default=None)
        if step is None:
            raise InputError("This service has taught nothing. To undo an earlier step, name it.")
        if [each["step"] for each in steps] == [step]:
            raise InputError(f"Step {step} is all that the model knows. Teach it more first.")
        self.model.undo(step)
        return step

    def _commit(self, changes: list[Callable[[], Any]]) -> list[Any]:
        assert self.out is not None
        self._check_untouched(self.out)
        outcomes = []
        try:
            for change in changes:
                try:
                    outcomes.append(change())
                except InputError as error:  # it has changed nothing
                    outcomes.append(error)
            if any(map(_changed_the_model, outcomes)):
                self._stored = Artifact.read(self.model.save(self.out, force=True))
        except Exception as error:
            log.error("Nothing was saved, so the model is as it was: %s", error)
            self._stored = Artifact.read(self.out)
            self.model = api.load(self.out, **self._loading)
            if isinstance(error, OSError):
                raise HTTPException(507, f"This was not learnt. {error}") from None
            raise
        finally:
            self.version += 1
        return outcomes

    def _check_untouched(self, out: Path) -> None:
        """Saving would silently drop what another command or service has written there."""
        manifest = out / MANIFEST
        if not manifest.exists() or sha256(manifest) != self._stored.digest:
            raise HTTPException(
                409,
                f"Another program has changed or removed {out.name}, so this was not learnt. "
                "Start the service again, to go on from what is there now.",
            )


def _changed_the_model(outcome: object) -> bool:
    if isinstance(outcome, Taught):
        return outcome.step is not None
    return not isinstance(outcome, InputError)
