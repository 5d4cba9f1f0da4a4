"""The corrections of `cilkit undo`. Each is exact, or raises before it changes anything."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from cilkit.errors import InputError, listing, unknown
from cilkit.model.history.contributions import Embed, Photo
from cilkit.model.history.following import follow
from cilkit.model.history.history import History
from cilkit.papers.learner import Learner, Step

_WITHOUT_HISTORY = (
    "is not in its history: it came before history was kept, from another command than "
    "learn, or with --no-history, or the history was sealed."
)
_OTHER_WAYS = "Go back to an earlier version, or drop a whole class with classes --remove."


def check_can_undo(learner: Learner) -> None:
    if not learner.head.can_undo:
        raise InputError(
            f"What this model learnt is mixed into its {learner.head.name} head or its trained "
            f"network, so no photo can be taken out exactly. {_OTHER_WAYS}"
        )


def no_history() -> InputError:
    return InputError(f"What the model learnt {_WITHOUT_HISTORY} {_OTHER_WAYS}")


def undoable_step(steps: Sequence[Step], undone: Collection[int], number: int) -> Step:
    """The step with this number. `undone` has the numbers of those that are gone."""
    by_number = {step.record.number: step for step in steps}
    if number in undone and number not in by_number:  # a merge can bring a sealed one back
        raise InputError(f"Step {number} has been undone already. See cilkit history.")
    if number not in by_number:
        raise InputError(
            f"The model has no step {number}. Its last is {max(by_number, default=0)}: see cilkit "
            "history."
        )
    if not by_number[number].record.undoable:
        raise InputError(f"Step {number} {_WITHOUT_HISTORY} {_OTHER_WAYS}")
    return by_number[number]


def undo_step(learner: Learner, history: History, step: Step) -> History:
    return follow(learner, history.without_step(step.record.id))


def undo_classes(
    learner: Learner, history: History, step: Step, names: Sequence[str], new_name: str | None
) -> History:
    """Give the step's photos and words of these classes a new label, or with None take them out."""
    contribution = history.steps[step.record.id]
    number = step.record.number
    if strangers := [name for name in names if name not in contribution.classes()]:
        raise unknown(f"class of step {number}", strangers[0], contribution.classes())
    if new_name in names:
        raise InputError(f"Those photos are called {new_name!r} already. Give another --as.")

    if new_name is not None:
        corrected = contribution.relabelled(dict.fromkeys(names, new_name))
    else:
        corrected = contribution.without_classes(names)
        if corrected.removed_freedom > contribution.removed_freedom:
            raise InputError(
                f"Step {number} was so large that its history keeps one spread for all its "
                "classes, so one class cannot leave it exactly. Undo the whole step, give the "
                "photos as --data, or move them with --as."
            )
    moved = sorted(i for group in contribution.groups if group.label in names for i in group.ids)
    _mark(learner, {step.record.id: [moved, new_name, corrected.classes()]})
    return follow(learner, history.replacing(step.record.id, corrected))


def check_photos_were_learnt(history: History, photos: Mapping[Photo, object]) -> None:
    """`photos` says what to call each in a message."""
    learnt = history.labels_by_photo()
    never = [name for photo, name in photos.items() if photo.id not in learnt]
    if never:
        is_sealed = any(not group.ids for group in history.groups)
        or_sealed = ", or not while it kept a history" if is_sealed else ""
        raise InputError(
            f"The model never learnt {listing(never, 5)}{or_sealed}. It knows a photo by its "
            "exact content, so give only the very files that it learnt. Nothing was changed."
        )
    elsewhere = [photo for photo in photos if photo.label not in learnt[photo.id]]
    if elsewhere:
        first, *others = elsewhere
        also = f" Likewise {listing((photos[photo] for photo in others), 5)}." if others else ""
        raise InputError(
            f"The model learnt {listing([photos[first]])} as {listing(learnt[first.id])}, and "
            f"never as {first.label!r}.{also} Give each photo under the label that it was learnt "
            "with. Nothing was changed."
        )


def undo_photos(
    learner: Learner, history: History, photos: Collection[Photo], embed: Embed
) -> History:
    """Take out photos that have passed `check_photos_were_learnt`."""
    corrected = history.without_photos(photos, embed)
    removed = {}
    for step_id, step in history.steps.items():
        if gone := [photo.id for group in step.groups for photo in group.photos if photo in photos]:
            removed[step_id] = sorted(gone)
    _mark(learner, removed)
    return follow(learner, corrected)


def _mark(learner: Learner, corrections: Mapping[str, object]) -> None:
    """Note on each step, by its id, how it was corrected."""
    learner.steps = [
        replace(step, record=step.record.corrected(corrections[step.record.id]))
        if step.record.id in corrections
        else step
        for step in learner.steps
    ]
