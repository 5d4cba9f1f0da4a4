"""A step of guesses gives each class a second mean, its *hedge*, which has no photo of its own.

It is made of all the step's guessed photos, and so must follow what becomes of them.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from cilkit.model.history.groups import Claim
from cilkit.model.history.history import History


def with_hedges_following(before: History, after: History) -> History:
    """A hedge counts as the photos that still have that guess, and goes with the last of its class.

    No photo can be taken out of one. So if any has left the model, its step's hedges all go.
    """
    if not after.has_guesses:
        return after
    guessed_for = _guesses_in(before) | _guesses_in(after)
    gone = before.find(np.setdiff1d(before.ids, after.ids))
    spoilt = {claim.step for group in gone for claim in group.claims if claim.is_guess}
    with_photos = [group for group in after.groups if len(group.ids)]
    left: Counter[Claim] = Counter()
    for group in with_photos:
        left[group.holder] += group.count
    classes = {group.label for group in with_photos}

    groups = []
    for group in after.groups:
        claim = group.holder
        if len(group.ids) or claim not in guessed_for:
            groups.append(group)
        elif claim.step not in spoilt and claim.label in classes:
            count = max(left[claim], 1)
            groups.append(group if count == group.count else replace(group, count=count))
    return replace(after, groups=groups)


def _guesses_in(history: History) -> set[Claim]:
    """A class that was carried over by a map has a mean alone too, but no such claim on photos."""
    claims = (claim for group in history.groups if len(group.ids) for claim in group.claims)
    return {claim for claim in claims if claim.is_guess}
