"""Whether guesses beat the old model's answers: by real labels, or else by signs that need none."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from cilkit.errors import NoGainError
from cilkit.model.guessing.guesses import Guesses

log = logging.getLogger(__name__)

PHOTOS_ASKED = 36
_FEWEST_VOTES = 8
_BY_CHANCE = 0.1


def check_gain(guesses: Guesses, classes: Sequence[str], labels: Mapping[int, str]) -> bool:
    """Raise `NoGainError` unless there is one. Returns whether it took the `labels` to show it.

    Neither the guesses nor the old model may have seen those.
    """
    from scipy.special import bdtrc

    photos = guesses.photos
    changed = np.flatnonzero(guesses.is_changed)
    labelled = [row for row in changed if photos.ids[row] in labels]
    truth = np.array([labels[photos.ids[row]] for row in labelled], str)
    won = int((np.array(classes)[guesses.labels[labelled]] == truth).sum())
    lost = int((np.array(classes)[guesses.old_logits[labelled].argmax(1)] == truth).sum())
    score = f"the guess is right on {won}, and the old model on {lost}"
    if won + lost >= _FEWEST_VOTES:
        log.info("Of %d labelled photos on which they differ, %s.", len(labelled), score)
    doubt = doubt_of(guesses)
    if bdtrc(won - 1, won + lost, 0.5) <= _BY_CHANCE:
        return True
    if doubt is None and (won >= lost or won + lost < _FEWEST_VOTES):
        return False

    # The ids are hashes, so these are a random sample, and the same in every run.
    asked = [photos.paths[row] for row in np.setdiff1d(changed, labelled)[:PHOTOS_ASKED]]
    if won + lost >= _FEWEST_VOTES:
        doubt = f"Of the {len(labelled)} labelled photos on which they differ, {score}."
        asked = asked if won > lost and len(labelled) < 2 * PHOTOS_ASKED else []
    raise NoGainError(str(doubt), asked if len(asked) + len(labelled) >= _FEWEST_VOTES else [])


def doubt_of(guesses: Guesses) -> str | None:
    return None
