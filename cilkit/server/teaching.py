"""The changes that a request can ask for. `Keeper.change` gives each a model, and saves it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cilkit import api
from cilkit.server.messages import Boxes, ClassEdit, Taught

FROM_INBOX = "serve: inbox"
FROM_UPLOAD = "serve: upload"
FROM_BURST = "serve: camera burst"
FROM_EDITOR = "serve: boxes"
_OWN_SOURCES = (FROM_INBOX, FROM_UPLOAD, FROM_BURST, FROM_EDITOR)
_LONGEST_LABEL = 200
StepKey = tuple[int, str, str]


def key_of(step: Mapping[str, Any]) -> StepKey:
    """Two versions of a model may each have a step of one number."""
    return step["step"], step["date"], step["source"]


def counted(photos: int) -> str:
    return "1 photo" if photos == 1 else f"{photos:,} photos"


def name_today(model: api.Model, label: str) -> str:
    """For a label that was once accepted."""
    try:
        return model.class_for(label)
    except api.InputError:  # a class such as "unknown", which has been removed since
        return label


def checked_label(model: api.Model, typed: str) -> str:
    """Raises if nothing can be taught under this name, before any photo is read."""
    if typed in model.classes:
        return typed
    return model.class_for(_one_line(typed))


def teach(
    model: api.Model,
    *,
    label: str,
    photos: Sequence[api.Embeddings],
    names: Sequence[str],
    source: str,
    relearn: bool,
    text: str | None = None,
    others: Sequence[api.Embeddings] = (),
) -> Taught:
    """`others` are photos that are not of this class."""
    label = model.class_for(label)
    is_burst = source == FROM_BURST
    lesson = model.teach(photos, label, move=True, relearn=relearn, paths=names, burst=is_burst)
    if others and model.can_learn_unknown and label in model.classes:
        learnt = model.learnt_as(others)  # another tab may have named some meanwhile
        model.learn_not([row for row, name in zip(others, learnt, strict=True) if not name], label)
    if text is not None:
        model.describe({label: text})
    step = model.end_step(source)
    health = model.health([] if step is None else [label])
    return Taught(label, **asdict(lesson), step=step, health=health)


def rule_out(
    model: api.Model, *, label: str | None, photos: Sequence[api.Embeddings], source: str
) -> Taught:
    """Teach that these photos are not of this class, or with no label, of none."""
    if not model.classes:
        raise api.InputError("The model has no class yet for these to differ from. Name one first.")
    learnt = model.learn_unknown(photos) if label is None else model.learn_not(photos, label)
    step = model.end_step(source)
    return Taught(label or "unknown", learnt, skipped=len(photos) - learnt, step=step)


def teach_scene(model: api.Model, *, photo: Path | bytes, name: str, boxes: Boxes) -> int:
    """The step that it makes. A person has looked for the objects of every class."""
    if not (boxes.objects or model.classes):
        raise api.InputError("The model has no class yet. Start with a photo that has a box.")
    objects = [api.Marked(checked_label(model, each.label), each.box) for each in boxes.objects]
    scene = api.scene_of(photo, objects)
    if any(model.has_learnt(scene)):  # a correction would be no step for the page to undo
        raise api.InputError(
            f"The model has learnt {name} with boxes already. To change them, undo that step first."
        )
    model.learn_scenes(scene, complete=True, relearn=True)
    step = model.end_step(FROM_EDITOR)
    if step is None:
        raise api.InputError(f"The model has learnt the boxes of {name} already.")
    return step


def edit_classes(model: api.Model, edit: ClassEdit) -> None:
    """Unlike the command, it gives no class a name that leads to another."""
    if edit.remove or edit.join:
        model.edit_classes(remove=edit.remove, join=edit.join)
    for old, typed in edit.rename.items():
        new = model.class_for(_one_line(typed))
        if new == old:  # another spelling of its name, or a former one
            new = _one_line(typed)
        elif new in model.classes:
            raise api.InputError(
                f"{typed!r} leads to the class {new!r}. Choose another name, or join the two."
            )
        model.edit_classes(rename={old: new})


def undo(model: api.Model, step: int | None, given: Collection[StepKey], may_empty: bool) -> int:
    """`given` has the key of each step that came with the model."""
    steps = model.history()
    if step is None:
        step = _last_taught(model, given)
    is_own = any(each["step"] == step and each["source"] in _OWN_SOURCES for each in steps)
    teaching = [each["step"] for each in steps if each["images"] != 0 or each["described"]]
    if teaching == [step] and not (may_empty and is_own):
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
        if each["source"] in _OWN_SOURCES and key_of(each) not in given:
            return each["step"]
    raise api.InputError("This service has taught nothing. To undo an earlier step, name it.")


def _one_line(typed: str) -> str:
    label = typed.strip()
    if len(label) > _LONGEST_LABEL or any(ord(each) < 32 for each in label):
        raise api.InputError(f"A label is one line of at most {_LONGEST_LABEL} characters.")
    return label
