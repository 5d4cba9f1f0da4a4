"""The changes that a request can ask for. `Keeper.change` gives each a model, and saves it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from cilkit import api
from cilkit.server.messages import Taught

FROM_INBOX = "serve: inbox"
FROM_UPLOAD = "serve: upload"
_LONGEST_LABEL = 200
StepKey = tuple[int, str, str]


def key_of(step: Mapping[str, Any]) -> StepKey:
    """Two versions of a model may each have a step of one number."""
    return step["step"], step["date"], step["source"]


def checked_label(model: api.Model, typed: str) -> str:
    """Raises if nothing can be taught under this name, before any photo is read."""
    if typed in model.classes:
        return typed
    label = typed.strip()
    if len(label) > _LONGEST_LABEL or any(ord(each) < 32 for each in label):
        raise api.InputError(f"A label is one line of at most {_LONGEST_LABEL} characters.")
    return model.class_for(label)


def teach(
    model: api.Model,
    *,
    label: str,
    photos: Sequence[api.Embeddings],
    names: Sequence[str],
    source: str,
    relearn: bool,
    text: str | None = None,
) -> Taught:
    label = model.class_for(label)
    lesson = model.teach(photos, label, move=True, relearn=relearn, paths=names)
    if text is not None:
        model.describe({label: text})
    step = model.end_step(source)
    health = model.health([] if step is None else [label])
    return Taught(label, **asdict(lesson), step=step, health=health)


def undo(model: api.Model, *, step: int | None, given: Collection[StepKey]) -> int:
    """`given` has the key of each step that came with the model."""
    steps = model.history()
    if step is None:
        step = _last_taught(model, given)
    if [each["step"] for each in steps] == [step]:
        raise api.InputError(f"Step {step} is all that the model knows. Teach it more first.")
    model.undo(step)
    return step


def redo(model: api.Model) -> int:
    before = {each["step"] for each in model.history()}
    model.redo()
    return min({each["step"] for each in model.history()} - before)


def _last_taught(model: api.Model, given: Collection[StepKey]) -> int:
    """Never a step that came with the model, whose photos may be gone."""
    for each in reversed(model.history()):
        is_from_service = each["source"] in (FROM_INBOX, FROM_UPLOAD)
        if is_from_service and key_of(each) not in given:
            return each["step"]
    raise api.InputError("This service has taught nothing. To undo an earlier step, name it.")
