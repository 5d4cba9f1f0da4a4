"""Two histories as one, in which a photo that both have counts once wherever sums allow that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cilkit.errors import InputError
from cilkit.model.history import counterexamples
from cilkit.model.history.groups import SEALED, Group
from cilkit.model.history.history import Claims, History
from cilkit.storage.files import digest


def merged_history(ours: History, theirs: History, step_ids: Sequence[str]) -> History:
    """Each must have only the claims that count. `step_ids` gives the order of the steps."""
    position = {SEALED: -1} | {step: place for place, step in enumerate(step_ids)}
    # A group that lies within another is taken out of that one's sums, and gets both their claims.
    # What is left of the larger may then lie within a third.
    shared = -1
    while shared != (shared := len(np.intersect1d(ours.ids, theirs.ids))):
        ours, theirs = _without_contained(ours, theirs, position)
        theirs, ours = _without_contained(theirs, ours, position)
    theirs = _without_covered(theirs, ours, position)
    ours = _without_covered(ours, theirs, position)

    keys = {key: digest(key, sorted(ours.pools)) for key in theirs.pools}
    groups = [replace(group, pool=keys.get(group.pool)) for group in theirs.groups]  # type: ignore[arg-type]
    words: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    all_words = [*ours.words.items(), *theirs.words.items()]
    for step, rows in sorted(all_words, key=lambda entry: position[entry[0]]):
        words[step].update(rows)
    return History(
        ours.width,
        [*ours.groups, *groups],
        {**ours.pools, **{keys[key]: pool for key, pool in theirs.pools.items()}},
        dict(words),
        {**ours.repeats, **theirs.repeats},
        ours.undone.merged(theirs.undone),
        counterexamples.merged(ours.counterexamples, theirs.counterexamples),
        scenes=ours.scenes.merged(theirs.scenes, lambda claims: _in_order(claims, position)),
    )


def _without_contained(
    larger: History, smaller: History, position: Mapping[str, int]
) -> tuple[History, History]:
    parts = defaultdict(list)
    claims = {}
    for group, owners in _covered(smaller, larger).items():
        if len(owners) == 1 and not group.shares_spread:
            parts[owners[0]].append(group)
            claims[group] = _in_order(owners[0].claims + group.claims, position)
    groups = [
        replace(group, claims=claims[group]) if group in claims else group
        for group in smaller.groups
    ]
    return larger.without_parts(parts), replace(smaller, groups=groups)


def _without_covered(history: History, other: History, position: Mapping[str, int]) -> History:
    """Without the groups whose photos lie in several of the other's, which cannot be split."""
    covered = set()
    for group, owners in _covered(history, other).items():
        both = [
            replace(owner, claims=_in_order(owner.claims + group.claims, position))
            for owner in owners
        ]
        if all(joint.label == owner.label for joint, owner in zip(both, owners, strict=True)):
            covered.add(group)
        elif group.holder.moves:
            raise InputError(
                f"One model has moved photos to {group.label!r} that the other holds in several "
                "steps, so they cannot be merged exactly. Move them in the other model too."
            )
    gone = [group for group in covered if not group.shares_spread]
    return history.with_groups([group for group in history.groups if group not in gone])


def _covered(history: History, other: History) -> dict[Group, list[Group]]:
    """Each of its groups whose photos the other has all, with the other's groups that have them."""
    owner = {photo: group for group, photos in other.find(history.ids).items() for photo in photos}
    return {
        group: list(dict.fromkeys(owner[photo] for photo in photos))
        for group, photos in history.find(owner).items()
        if len(photos) == group.count
    }


def _in_order(claims: Claims, position: Mapping[str, int]) -> Claims:
    return tuple(sorted(dict.fromkeys(claims), key=lambda claim: position[claim.step]))
