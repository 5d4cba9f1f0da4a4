"""The answers "none of these" and "not this class", and what later lessons and edits do to them."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cilkit.errors import InputError, listing, unknown
from cilkit.model.history.counterexamples import Counterexample
from cilkit.model.lessons import Photos, with_open_step
from cilkit.model.state import OPEN, State, following
from cilkit.storage.files import digest

log = logging.getLogger(__name__)


def check_can_rule_out(state: State, label: str | None, model_name: str) -> None:
    if not state.head.takes_counterexamples:
        raise InputError(
            f"Only a model that cilkit learn started can learn what to reject, and {model_name} is "
            "not one. Teach such photos as a class of their own instead."
        )
    if label is not None and label not in state.classes:
        raise unknown("class", label, state.classes)


def rule_out(state: State, given: Photos, label: str | None) -> tuple[State, int]:
    """The state whose open step says that these photos are not of this class, and how many are new.

    With no label, they are of no class that it has now.
    """
    history = state.history
    classes = frozenset(state.classes if label is None else [label])
    paths = {photo.id: path for photo, path in zip(given.photos, given.paths, strict=True)}
    learnt = history.real_names_of(paths)
    if clashes := [photo for photo, name in learnt.items() if name in classes]:
        raise InputError(
            f"The model has learnt {listing((paths[photo] for photo in clashes), 5)} as "
            f"{listing(sorted({learnt[photo] for photo in clashes}))}. If that is wrong, forget "
            "those first, or undo their step. Nothing was changed."
        )
    said = {
        example.photo
        for example in history.counterexamples
        if classes <= example.classes and (example.is_unknown or label is not None)
    }
    ids = [photo for photo in paths if photo not in said and photo not in learnt]
    if skipped := len(paths) - len(ids):
        log.info("Skipping %d of which the model knows as much already.", skipped)
    if not ids:
        return state, 0

    rows = given.features_of(ids)(ids)[0].astype(np.float32)
    new = [
        Counterexample(OPEN, photo, row, classes, label is None)
        for photo, row in zip(ids, rows, strict=True)
    ]
    history = replace(history, counterexamples=[*history.counterexamples, *new])
    taught = following(state, history, with_open_step(state, []))
    checksum = sum(ids) * (int(digest("not", label), 16) | 1)
    before = state.before_step if state.has_open_step else (state.head, state.classes)
    return replace(taught, open_checksum=state.open_checksum + checksum, before_step=before), len(
        ids
    )


def before_joining(state: State, new_names: Mapping[str, str]) -> State:
    """A photo that is no Gala may well be an apple, once Gala and Fuji are one class.

    So it no longer rules out a class that is joined to the likeliest of those that it may be of.
    """
    history = state.history
    members = defaultdict(set)
    for old, new in new_names.items():
        members[new].add(old)
    if not history.counterexamples or len(members) == len(new_names):
        return state
    features = np.stack([example.features for example in history.counterexamples])
    examples = []
    for example, logits in zip(
        history.counterexamples, state.head.answer(features).logits, strict=True
    ):
        likeliest = _likeliest_left(example, logits, state.classes)
        joined = members[new_names[likeliest]] if likeliest in new_names else set()
        examples.append(replace(example, classes=example.classes - joined))
    return following(state, replace(history, counterexamples=examples))


def _likeliest_left(example: Counterexample, logits: np.ndarray, classes: Sequence[str]) -> str:
    ranked = (classes[label] for label in np.argsort(-logits, kind="stable").tolist())
    return next((name for name in ranked if name not in example.classes), "")
