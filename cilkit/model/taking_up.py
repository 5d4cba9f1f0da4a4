"""Two versions of a model as one, with what either added, and without what either took out."""

from dataclasses import replace

from cilkit.errors import InputError
from cilkit.model import merging
from cilkit.model.history.lineage import descends_from, marks_of, steps_that_count
from cilkit.model.overlap import Member
from cilkit.model.state import State, calibrated
from cilkit.storage.inheritance import names_today


def taken_up(ours: Member, theirs: Member, is_rewritten: bool, was_there: bool) -> State:
    """One of the two states itself, if that holds all of the other. No step may be open.

    Steps do not show every change: not a swap of two names, nor sealing. So where they are the
    same, theirs wins if it `is_rewritten` since this model was last in that folder. If it
    `was_there` just as it is now, their names are the later ones.
    """
    if _past_of(ours.state).isdisjoint(_past_of(theirs.state)):
        raise InputError(f"{theirs.name} did not grow out of {ours.name}, nor from its past.")
    we_hold_all = holds_all_of(ours.state, theirs.state)
    they_hold_all = (_has_steps_of if was_there else holds_all_of)(theirs.state, ours.state)
    if they_hold_all and (is_rewritten or not we_hold_all):
        return theirs.state
    if we_hold_all:
        return ours.state

    _check_shared_steps_can_be_told_apart(ours, theirs)
    pairs = [(ours, theirs), (theirs, ours)]
    merged = merging.merge([Member(a.name, _reviving_nothing(a.state, b.state)) for a, b in pairs])
    classes, undone = set(merged.classes), merged.data.undone
    data = replace(
        merged.data,
        undone={key: n or theirs.state.data.undone.get(key, 0) for key, n in undone.items()},
        keeps_history=ours.state.data.keeps_history and theirs.state.data.keeps_history,
        former_names={old: new for old, new in merged.data.former_names.items() if new in classes},
    )
    return calibrated(replace(merged, data=data))


def holds_all_of(state: State, other: State) -> bool:
    has_names = other.data.former_names.keys() <= state.data.former_names.keys()
    return has_names and _has_steps_of(state, other)


def _has_steps_of(state: State, other: State) -> bool:
    if not descends_from(state.lineage, other.lineage):
        return False
    if state.history.is_blank:
        return True
    history = _reviving_nothing(other, state).history
    repeats = {claim.step for group in history.groups for claim in group.claims}
    repeats.intersection_update(history.repeats)
    return repeats <= {*state.history.repeats, *_past_of(state)}


def _past_of(state: State) -> set[str]:
    return {*marks_of(state.steps), *state.data.undone}


def _reviving_nothing(state: State, other: State) -> State:
    """A lesson that brought nothing new must not bring back what the other has taken out."""
    history = state.history
    if not history.repeats:
        return state
    shared_steps = _past_of(other)
    shared_photos = history.find(other.history.ids)
    # Any other label may be that of a class which the other has removed.
    labels = {claim.label for group in history.groups for claim in group.claims}
    own = {name for s in state.steps if s.record.id not in shared_steps for name in s.taught}
    living = own.union(other.classes, names_today(other.data, other.classes, labels))
    groups = []
    for group in history.groups:
        is_partly_gone = len(shared_photos.get(group, ())) < len(group.ids)
        is_taken_out = group.holder.step in shared_steps and is_partly_gone
        claims = tuple(
            claim
            for claim in group.claims
            if claim.step not in history.repeats or (claim.label in living and not is_taken_out)
        )
        groups.append(group if claims == group.claims else replace(group, claims=claims))
    return replace(state, past=replace(history, groups=groups))


def _check_shared_steps_can_be_told_apart(ours: Member, theirs: Member) -> None:
    """`merge` only warns of this, since a person has asked for it and reads the warning."""
    one, other = ours.state, theirs.state
    counting = steps_that_count([one.lineage, other.lineage])
    our_marks, their_marks = map(marks_of, counting)
    sealed = marks_of([step for steps in counting for step in steps if not step.record.undoable])
    if our_marks & their_marks & sealed:
        raise InputError(
            f"{ours.name} and {theirs.name} have each changed, and no history holds the steps "
            "that they share, so they cannot be joined exactly."
        )
