"""Adding photos and words to the open step, and ending that step."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cilkit.data.checking import warn_of_lookalikes
from cilkit.data.names import spelling_key, usual_spellings, visible
from cilkit.data.regions import Region
from cilkit.data.unnamed_outputs import check_not_numbered
from cilkit.errors import listing
from cilkit.features.embedded import Embedded
from cilkit.model.head import Head
from cilkit.model.history import counterexamples
from cilkit.model.history.groups import SEALED, Claim
from cilkit.model.history.history import Claims, Features, History
from cilkit.model.history.undone import PICKED_OUT, Photo
from cilkit.model.recent import Recent
from cilkit.model.state import (
    EARLIER_PROBES,
    OPEN,
    State,
    calibrated,
    check_can_undo,
    following,
    warn_if_at_chance,
)
from cilkit.storage.files import digest
from cilkit.storage.inheritance import StepData, data_with_step, names_today
from cilkit.storage.steps import Step, next_record

log = logging.getLogger(__name__)

LIVE_SOURCE = "live"
_SHOWN = 5
_PHOTOS_AT_ONCE = 512
_CHECKSUMS = 16**10


@dataclass(frozen=True)
class Lesson:
    """What became of some photos. Each of them counts under one of these."""

    learnt: int = 0
    moved: int = 0  # from another class
    skipped: int = 0  # the model has it already
    left_out: int = 0  # it was picked out and undone under this label


@dataclass(frozen=True)
class Photos:
    """Labelled photos, which are read only if the model needs their features."""

    photos: Sequence[Photo]
    paths: Sequence[str | int]
    embed: Callable[[Sequence[int]], Embedded]  # those at these positions
    clips: np.ndarray | None = None
    regions: Mapping[int, Region] = field(default_factory=dict)  # by their ids

    def features_of(self, ids: Collection[int]) -> Features:
        """Read these photos now, to look them up later."""
        first = {photo.id: at for at, photo in reversed(list(enumerate(self.photos)))}
        positions = sorted(first[photo] for photo in ids)
        embedded = self.embed(positions)
        row_of = {self.photos[position].id: row for row, position in enumerate(positions)}

        def features(ids: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
            rows = [row_of[photo] for photo in ids]
            return embedded.features[rows], [embedded.views[r] for r in rows if r in embedded.views]

        return features


@dataclass(frozen=True)
class Sorted:
    """A lesson's photos by what becomes of them, each as its position."""

    claims: dict[int, Claims]  # by the photo's id
    new: list[int]
    moved: list[int]
    left_out: list[int]


def as_spelt_before(state: State, typed: Sequence[str]) -> list[str]:
    """Names that differ from a class's, or from each other, only by case or unseen characters.

    A class's exact name is always that class. Of a former name only a hash is left, so the usual
    spellings of it are tried.
    """
    known = set(state.classes)
    if known.issuperset(typed):
        return list(typed)
    first = {spelling_key(name): name for name in reversed(state.classes)}
    spelt = {}
    for name in set(typed).difference(known):
        former = names_today(state.data, state.classes, usual_spellings(name))
        if name in former or (former and spelling_key(name) not in first):
            spelt[name] = next(iter(former))
    for name in dict.fromkeys(typed):
        if name not in known and name not in spelt:
            plain = visible(name)
            spelt[name] = plain if plain in known else first.setdefault(spelling_key(name), plain)
            if spelt[name] != name:
                log.info("%a is taken for %r.", name, spelt[name])
    return [spelt.get(name, name) for name in typed]


def under_todays_names(state: State, names: Sequence[str], what: str = "photos") -> list[str]:
    new_names = names_today(state.data, state.classes, dict.fromkeys(names))
    for old, new in new_names.items():
        log.info("%r was renamed or joined, so its %s go to %r.", old, what, new)
    return [new_names.get(name, name) for name in names]


def teach(
    state: State, given: Photos, move: bool, relearn: bool, burst: bool = False
) -> tuple[State, Lesson]:
    """The state with these photos in its open step. A burst must open that step."""
    photos = given.photos
    history = state.history
    found = sort_out(state, given, move, relearn)
    skipped = len(photos) - len(found.new) - len(found.moved) - len(found.left_out)
    lesson = Lesson(len(found.new), len(found.moved), skipped, len(found.left_out))
    if found.moved:
        check_can_undo(state)
    if not found.claims:
        return state, lesson

    new_ids = [photos[position].id for position in found.new]
    needed = history.needs_features_of(found.claims).union(new_ids)
    features = given.features_of(needed)
    learnt = [photos[position] for position in sorted([*found.new, *found.moved])]
    history = history.with_claims(found.claims, features)
    history = replace(history, undone=history.undone.minus(learnt))
    clips = None if given.clips is None else given.clips[found.new]
    paths = [given.paths[position] for position in found.new]
    recent = Recent.of(new_ids, features(new_ids)[0], paths, clips)
    examples = counterexamples.recognised(history.counterexamples, new_ids, recent.features)
    history = replace(history, counterexamples=examples)

    names = [photo.label for photo in learnt]
    steps = with_open_step(state, names)
    if burst:
        recent = recent.as_one_burst()
        steps[-1] = replace(steps[-1], record=replace(steps[-1].record, is_burst=True))
    if history.width:
        taught = following(state, history, steps)
        _warn_of_refuted_classes(state, taught)
    else:
        taught = replace(state, head=state.head.copy(), steps=steps, past=history)
        taught.head.add(recent.features, taught.labels(names))
    return replace(
        taught,
        recent=Recent.joined([state.recent, recent]),
        uncalibrated=state.uncalibrated + len(learnt),
        open_checksum=state.open_checksum + _checksum(photos),
        before_step=_before_step(state),
    ), lesson


def describe(state: State, words: Mapping[str, np.ndarray]) -> State:
    """The state with these classes' words in its open step, in the place of any that they had."""
    history = state.history
    own = {**history.words.get(OPEN, {}), **words}
    steps = with_open_step(state, list(words))
    taught = following(state, replace(history, words={**history.words, OPEN: own}), steps)
    content = digest({name: row.tolist() for name, row in words.items()})
    return replace(
        taught,
        uncalibrated=state.uncalibrated + 1,
        open_checksum=state.open_checksum + int(content, 16),
        before_step=_before_step(state),
    )


def with_scenes(state: State, history: History, checksum: int) -> State:
    """The state with this history, whose open step has gained scenes."""
    return replace(
        state,
        steps=with_open_step(state, []),
        past=history,
        open_checksum=state.open_checksum + checksum,
        before_step=_before_step(state),
    )


def end_step(state: State, source: str | StepData) -> tuple[State, int | None]:
    """The calibrated state with no open step, and the number of the step that this has made."""
    if not state.has_open_step:
        return calibrated(state), None
    *earlier, step = state.steps
    is_repeat = not (step.record.images or step.record.described or step.record.has_counterexamples)
    is_repeat &= OPEN not in state.history.scenes.holding_steps
    checksum = _text_of(state.open_checksum)
    if isinstance(source, str):
        source = StepData.of_lesson(state.data, source, checksum)
    made = next_record(earlier, state.data.undone, source.name, checksum)
    # Corrections made while it was open are no part of its past.
    record = replace(step.record, source=source.name, marks=made.marks)
    record = replace(record, score_before=_score_before(state), holdout=source.holdout)
    is_dropped = is_repeat and _repeats_a_step_exactly(state.history)

    def with_id(claim: Claim) -> Claim | None:
        if claim.step != OPEN:
            return claim
        return None if is_dropped else claim._replace(step=record.id)

    history = state.history.with_each_claim(with_id).tidied()
    data = state.data
    if is_repeat:
        steps = earlier
        if not is_dropped:
            history = replace(history, repeats={**history.repeats, record.id: record})
    else:
        steps = [*earlier, replace(step, record=record)]
        known = [name for earlier_step in earlier for name in earlier_step.classes]
        if record.images:
            data = data_with_step(data, known, list(record.per_class or ()), source)
    if [group.vectors for group in history.groups] != [g.vectors for g in state.history.groups]:
        state = following(state, history, steps) if history.width else state
    state = replace(state, open_checksum=0, before_step=None)
    ended = calibrated(replace(state, steps=steps, data=data, past=history))
    if not is_repeat:
        warn_if_at_chance(ended)
        ended = replace(ended, head=ended.head.copy())
        ended.head.end_step(ended.steps)
    recent = ended.recent.after_step(EARLIER_PROBES)
    return replace(ended, recent=recent), None if is_repeat else record.number


def sort_out(state: State, given: Photos, move: bool, relearn: bool) -> Sorted:
    """Which photos are new to the model, and which move. It says what the others are."""
    photos = given.photos
    history = state.history
    found = Sorted({}, [], [], [])
    if history.is_blank and _text_of(_checksum(photos)) in state.data.fingerprints:
        log.info("The model has learnt these very photos already.")
        return found
    undone = history.undone.steps_of(photos)
    label_of = history.real_names_of({photo.id for photo in photos})  # any guess will yield
    known = set(label_of)
    conflicts, copies = [], []
    for position, photo in enumerate(photos):
        label = label_of.get(photo.id)
        is_wanted = relearn or label == photo.label or (move and label is not None)
        if undone.get(photo) == PICKED_OUT and not is_wanted:
            found.left_out.append(position)
            continue
        if label is None or (move and label != photo.label):
            (found.new if label is None else found.moved).append(position)
            label_of[photo.id] = photo.label
        elif label != photo.label:
            conflicts.append(f"{given.paths[position]}: in {photo.label!r}, learnt as {label!r}")
        elif photo.id not in known:
            copies.append(given.paths[position])
        if history.width or label is None:
            claim = Claim(OPEN if history.width else SEALED, photo.label, move)
            if found.claims.get(photo.id, ())[-1:] != (claim,):
                found.claims[photo.id] = (*found.claims.get(photo.id, ()), claim)

    new = [photos[position] for position in found.new]
    if again := sum(photo.id in known for photo in photos) - len(found.moved):
        log.info("Skipping %d that the model has learnt already. New: %d.", again, len(new))
    if copies:
        log.warning("Leaving out exact copies of others of their class: %s.", listing(copies))
    if conflicts:
        _warn_of_conflicts(conflicts)
    if found.left_out:
        log.warning(
            "Leaving out %d that you picked out and undid: %s. To take them back, add --relearn.",
            len(found.left_out),
            listing((given.paths[position] for position in found.left_out), _SHOWN),
        )
    for step, count in Counter(undone[photo] for photo in new if undone.get(photo)).items():
        log.info("%d of these photos were undone with step %d, and are learnt again.", count, step)
    _warn_of_unrecorded(state, {photo.label for photo in new})
    return found


def unrecorded_classes(state: State) -> list[str]:
    """The classes that have learnt photos which the model would not know again."""
    recorded: dict[str, int] = defaultdict(int)
    for group in state.history.groups:
        recorded[group.label] += group.weight if group.is_guessed else len(group.ids)
    if state.head.counts is not None:
        counts = zip(state.classes, state.head.counts.tolist(), strict=True)
        return [name for name, count in counts if count > recorded[name]]
    learnt = sum((Counter(step.record.per_class) for step in state.steps), Counter())
    return [name for name in state.classes if not learnt[name] or learnt[name] > recorded[name]]


def _warn_of_unrecorded(state: State, names: set[str]) -> None:
    warned_of = state.steps[-1].taught if state.has_open_step else ()
    if at_risk := names.intersection(unrecorded_classes(state)).difference(warned_of):
        log.warning(
            "No history holds the photos that the model first learnt of %s. If any of those are "
            "among these, they will count twice.",
            listing(sorted(at_risk)),
        )


def _warn_of_refuted_classes(before: State, after: State) -> None:
    gone = set(before.classes).difference(after.classes)
    if gone and (guessed := gone & {g.label for g in before.history.groups if g.is_guessed}):
        log.warning(
            "Every photo that was guessed to be %s now has another label, so the model no longer "
            "knows them. Add photos of them.",
            listing(sorted(guessed)),
        )


def _warn_of_conflicts(conflicts: list[str]) -> None:
    shown = conflicts[:_SHOWN]
    if len(conflicts) > _SHOWN:
        shown.append(f"and {len(conflicts) - _SHOWN} more")
    heading = (
        "The model has learnt these photos under another label, which they keep. To change that, "
        "take them out with cilkit undo or forget them first:"
    )
    log.warning("%s", "\n  ".join([heading, *shown]))


def _before_step(state: State) -> tuple[Head, list[str]] | None:
    return state.before_step if state.has_open_step else (state.head, state.classes)


def _score_before(state: State) -> dict[str, float] | None:
    """How the model did on the open step's photos of known classes, before it learnt them."""
    if state.before_step is None or len(state.before_step[1]) < 2:
        return None
    head, classes = state.before_step
    new = state.recent[state.recent.is_new & ~state.recent.is_extra_frame]
    label_of = {name: label for label, name in enumerate(classes)}
    names = state.history.names_of(new.ids)
    labels = np.array([label_of.get(names.get(photo, ""), -1) for photo in new.ids.tolist()])
    rows = np.flatnonzero(labels >= 0)
    if not len(rows):
        return None
    right = 0
    for batch in np.array_split(rows, 1 + len(rows) // _PHOTOS_AT_ONCE):
        right += int((head.answer(new.features[batch]).logits.argmax(1) == labels[batch]).sum())
    return {"images": len(rows), "top1": round(right / len(rows), 4)}


def with_open_step(state: State, names: Sequence[str]) -> list[Step]:
    """The steps, of which the last is open and has gained a photo of each of these names."""
    steps = list(state.steps)
    if not state.has_open_step:
        record = next_record(steps, state.data.undone, LIVE_SOURCE, None)
        record = replace(record, marks=[OPEN], undoable=state.history.width > 0)
        steps.append(Step([], state.head.name, record=record))
    known = set(state.classes)
    new_classes = [name for name in dict.fromkeys(names) if name not in known]
    if new_classes:
        check_not_numbered(state.classes, new_classes)
        warn_of_lookalikes([*state.classes, *new_classes], "classes")
    step = steps.pop()
    record = step.record.with_counts(Counter(step.record.per_class) + Counter(names))
    return [*steps, replace(step, classes=[*step.classes, *new_classes], record=record)]


def _repeats_a_step_exactly(history: History) -> bool:
    """Such a step is the earlier one run again, as on a night with no new photo."""
    own = history.claimed_by(OPEN)
    group, label = own[0]
    earlier = [claim.step for claim in group.claims if claim.label == label and claim.step != OPEN]
    sizes = Counter(claim.step for group in history.groups for claim in group.claims)
    return any(sizes[step] == len(own) and history.claimed_by(step) == own for step in earlier)


def _checksum(photos: Iterable[Photo]) -> int:
    """It is a sum, so that it is the same whether the photos come at once or one by one."""
    factors: dict[str, int] = {}
    total = 0
    for photo_id, label in set(photos):
        if label not in factors:
            factors[label] = int(digest(label), 16) | 1
        total += photo_id * factors[label]
    return total


def _text_of(checksum: int) -> str:
    return f"{checksum % _CHECKSUMS:010x}"
