"""Undoing. Each correction gives the model that there would be without the mistake, or raises."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cilkit.data.checking import warn_of_lookalikes
from cilkit.data.names import UNKNOWN, checked_name, nfc
from cilkit.errors import InputError, listing, unknown
from cilkit.model.history.groups import Claim
from cilkit.model.history.history import History
from cilkit.model.history.undone import PICKED_OUT, Photo
from cilkit.model.lessons import Photos
from cilkit.model.state import OPEN, OTHER_WAYS, State, check_can_undo, following
from cilkit.storage.inheritance import data_after_correcting, names_today
from cilkit.storage.steps import Step

log = logging.getLogger(__name__)

_WITHOUT_HISTORY = (
    "is not in its history: it came before history was kept, from another command than "
    "learn, or with --no-history, or the history was sealed or damaged."
)


def check_has_history(state: State) -> None:
    check_can_undo(state)
    if state.history.is_blank:
        raise InputError(f"What the model learnt {_WITHOUT_HISTORY} {OTHER_WAYS}")


def undo_step(state: State, number: int) -> State:
    step_id = _undoable_step(state, number).record.id
    history = state.history.with_each_claim(lambda claim: None if claim.step == step_id else claim)
    return _corrected(state, _remembering(state.history, history, step_id, number), {})


def undo_classes(state: State, number: int, typed: Sequence[str], new_name: str | None) -> State:
    """Give the step's photos and words of these classes a new label, or with None take them out."""
    step_id = _undoable_step(state, number).record.id
    before = state.history
    claimed = before.claimed_by(step_id)
    own = list(dict.fromkeys([*(name for _, name in claimed), *before.words.get(step_id, ())]))
    names = [nfc(name) for name in typed]
    if others := [name for name in names if name not in own]:
        raise unknown(f"class of step {number}", others[0], own)
    target = None if new_name is None else _class_to_move_to(state, new_name)
    if target in names:
        raise InputError(f"Those photos are called {target!r} already. Give another --as.")

    def change(claim: Claim) -> Claim | None:
        if claim.step != step_id or claim.label not in names:
            return claim
        return None if target is None else claim._replace(label=target)

    history = before.with_each_claim(change)
    if any(pool is not before.pools[key] for key, pool in history.pools.items()):
        raise InputError(
            f"Step {number} is a large one from an earlier release, which kept one spread for all "
            "its classes, so one class cannot leave it exactly. Undo the whole step, give the "
            "photos as --data, or move them with --as."
        )
    history = _remembering(before, history, step_id, PICKED_OUT)
    repeated = [group for group, name in claimed if name in names]
    if repeated and all(group.holder.step != step_id for group in repeated):
        log.warning(
            "Another step holds those photos, so they stay as they are. See cilkit history."
        )
    ids = sorted(int(i) for group, name in claimed if name in names for i in group.ids)
    if target:
        moved = [Photo(*pair) for pair in history.names_of(ids).items() if pair[1] == target]
        history = replace(history, undone=history.undone.minus(moved))
    relabelled = dict.fromkeys(names, target) if target else {}
    return _corrected(state, history, {step_id: [ids, names, target]}, relabelled)


def forget(state: State, given: Photos) -> State:
    """Take these photos out, whichever steps brought them."""
    check_has_history(state)
    before = state.history
    ids = dict.fromkeys(photo.id for photo in given.photos)
    found = before.find(ids)
    labels = defaultdict(list)
    corrections: dict[str, list[int]] = defaultdict(list)
    for group, photos in found.items():
        for photo in photos:
            labels[photo].append(group.label)
        for claim in group.claims:
            corrections[claim.step] = sorted([*corrections[claim.step], *photos])
    for example in before.counterexamples:
        if example.photo in ids:
            labels[example.photo].append(UNKNOWN)
            corrections[example.step] = sorted([*corrections[example.step], example.photo])
    _check_were_learnt(before, labels, dict(zip(given.photos, given.paths, strict=True)))
    history = before.without_photos(ids, given.features_of(before.needs_features_of(ids)))
    history, _ = history.without_counterexamples(ids)
    # A photo that was moved must not come back under the label that it was moved from.
    picked = [
        Photo(photo, claim.label)
        for group, photos in found.items()
        for claim in group.claims
        if claim.moves or claim in (group.claims[0], group.holder)
        for photo in photos
    ]
    history = replace(history, undone=history.undone.plus(picked, PICKED_OUT))
    return _corrected(state, history, corrections)


def forget_scenes(state: State, history: History, ids: Mapping[str, list[int]]) -> State:
    """`history` lacks the scenes with these `ids`, which go by the steps that brought them."""
    return _corrected(state, history, {step: sorted(own) for step, own in ids.items()})


def redraw_scenes(state: State, history: History, ids: Mapping[str, list[int]]) -> State:
    """`history` has other boxes for these scenes, which go by the steps that brought them."""
    return _following(state, history, {step: ["redrawn", sorted(own)] for step, own in ids.items()})


def _undoable_step(state: State, number: int) -> Step:
    check_can_undo(state)
    by_number = {step.record.number: step for step in state.steps}
    if number in state.data.undone.values() and number not in by_number:
        raise InputError(f"Step {number} has been undone already. See cilkit history.")
    if number not in by_number:
        raise InputError(
            f"The model has no step {number}. Its last is {max(by_number, default=0)}: see cilkit "
            "history."
        )
    if not by_number[number].record.undoable:
        raise InputError(f"Step {number} {_WITHOUT_HISTORY} {OTHER_WAYS}")
    return by_number[number]


def _remembering(before: History, after: History, step_id: str, mark: int) -> History:
    """With the hashes of the photos that the step held, and that have now lost their label."""
    held = [group for group in before.groups if group.holder.step == step_id]
    now = after.names_of([int(photo) for group in held for photo in group.ids])
    photos = [Photo(int(photo), group.label) for group in held for photo in group.ids]
    gone = [photo for photo in photos if now.get(photo.id) != photo.label]
    return replace(after, undone=after.undone.plus(gone, mark))


def _corrected(
    state: State,
    history: History,
    corrections: Mapping[str, object],
    relabelled: Mapping[str, str] | None = None,
) -> State:
    after = _following(state, history, corrections, relabelled)
    _say_what_changed(state, after)
    return after


def _following(
    state: State,
    history: History,
    corrections: Mapping[str, object],
    relabelled: Mapping[str, str] | None = None,
) -> State:
    """`corrections` says, by a step's id, how that step was corrected. A merge goes by it."""
    steps = [
        replace(step, record=step.record.corrected(corrections[step.record.id]))
        if step.record.id in corrections
        else step
        for step in state.steps
    ]
    after = following(state, history.tidied(), steps)
    ended = [step for step in state.steps if step.record.id != OPEN]
    data = data_after_correcting(state.data, ended, after.steps, relabelled)
    lapsed = {k: name for k, name in state.data.former_names.items() if k not in data.former_names}
    history = replace(after.history, undone=after.history.undone.also_under(lapsed))
    checksum = after.open_checksum if after.has_open_step else 0
    changed = state.uncalibrated if _scores_alike(state, after) else max(1, len(state.recent))
    return replace(after, data=data, past=history, uncalibrated=changed, open_checksum=checksum)


def _scores_alike(before: State, after: State) -> bool:
    """Counterexamples take no part in calibration, so it stays as it is if only they go."""

    def learnt(history: History) -> list[object]:
        words = {step: list(rows) for step, rows in history.words.items()}
        return [words, *((group.vectors, group.label) for group in history.groups)]

    return bool(before.history.counterexamples) and learnt(before.history) == learnt(after.history)


def _class_to_move_to(state: State, typed: str) -> str:
    name = checked_name(typed)
    if today := names_today(state.data, state.classes, [name]).get(name):
        log.warning("%r was renamed or joined, so it stands for %r.", name, today)
        name = today
    if name not in state.classes:
        log.warning("The model has no class %r, so that becomes a new one.", name)
        warn_of_lookalikes([*state.classes, name], "classes")
    return name


def _check_were_learnt(
    history: History, labels: Mapping[int, list[str]], paths: Mapping[Photo, str | int]
) -> None:
    if never := [path for photo, path in paths.items() if photo.id not in labels]:
        is_sealed = any(len(group.ids) < group.count for group in history.groups)
        or_sealed = ", or not while it kept a history" if is_sealed else ""
        raise InputError(
            f"The model never learnt {listing(never, 5)}{or_sealed}. It knows a photo by its "
            "exact content, so give only the very files that it learnt. Nothing was changed."
        )
    rightly = {photo.id for photo in paths if photo.label in labels[photo.id]}
    if elsewhere := [photo for photo in paths if photo.id not in rightly]:
        first, *others = elsewhere
        also = f" Likewise {listing((paths[photo] for photo in others), 5)}." if others else ""
        raise InputError(
            f"The model learnt {listing([paths[first]])} as {listing(labels[first.id])}, and "
            f"never as {first.label!r}.{also} Give each photo under the label that it was learnt "
            "with. Nothing was changed."
        )


def _say_what_changed(before: State, after: State) -> None:
    now = {step.record.id: step.record for step in after.steps}
    earlier = Counter({step.record.id: step.record.images or 0 for step in before.steps})
    for record in (step.record for step in before.steps):
        if record.id not in now and not record.images and record.has_counterexamples:
            log.info("Step %d is gone, with what it taught the model to reject.", record.number)
        elif record.id not in now:
            log.info("Step %d is gone, with its %s photos.", record.number, record.images)
        elif (left := now[record.id].images or 0) < earlier[record.id]:
            log.info("Step %d keeps %s of its %s photos.", record.number, left, record.images)
    for record in now.values():
        if (gained := (record.images or 0) - earlier[record.id]) > 0:
            log.warning(
                "%d of them stay in the model, as step %d (%s) brought them too. To take them "
                "out for certain, use undo --data or classes --remove.",
                gained,
                record.number,
                record.source,
            )
    classes = set(after.classes)
    if gone := [name for name in before.classes if name not in classes]:
        log.info("Nothing is left of %s, so the model no longer knows them.", listing(gone))
