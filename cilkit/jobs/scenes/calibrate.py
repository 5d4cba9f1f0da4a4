"""The promise for `predict --find`. It is measured apart, since a found box can be false."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cilkit.data.boxes import Scene
from cilkit.errors import InputError
from cilkit.model.bounds import STRANGER, Checks, Limits, promise_for
from cilkit.model.model import Model
from cilkit.model.promise import Promise
from cilkit.model.regions.outcomes import outcomes_of

log = logging.getLogger(__name__)


def promise_of_found(
    model: Model, scenes: Sequence[Scene], bursts: np.ndarray, limits: Limits
) -> Promise | None:
    """A false box is a wrong answer. Nothing is promised of the objects that it misses."""
    rows = model.find([scene.photo for scene in scenes])
    label_of: dict[str | None, int] = {name: label for label, name in enumerate(model.classes)}
    answers = [
        (label_of.get(one.label, STRANGER), label_of[one.predicted], one.confidence, burst)
        for scene, row, burst in zip(scenes, rows, bursts, strict=True)
        for one in outcomes_of(scene, row.objects, known=())
    ]
    try:
        if not answers:
            raise InputError("It finds nothing in these scenes.")
        labels, predicted, confidences, each = map(np.array, zip(*answers, strict=True))
        checks = Checks(labels, predicted, confidences, confidences, each, each)
        promise = promise_for(checks, limits, model.classes, None)
    except InputError as refusal:
        log.warning("No object of --find will be sure, since false boxes count too. %s", refusal)
        return None
    log.info("Of the objects that --find gives, %.0f%% are sure.", 100 * promise.sure_share)
    # Those that `--min-confidence` lets in besides were not checked.
    return replace(promise, lines=[max(line, model.min_confidence) for line in promise.lines])
