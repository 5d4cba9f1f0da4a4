"""How an exported graph's answers differ from the model's, on photos that the user gives."""

import logging
from dataclasses import dataclass

import numpy as np

from cilkit.data.pixels import MAX_PIXELS
from cilkit.features.engine import open_session
from cilkit.features.graphs.framing import WHOLE_PHOTOS
from cilkit.features.inputs import Inputs
from cilkit.jobs.exporting.sure import SURE
from cilkit.model.model import Model
from cilkit.model.predictions import softmax, sure_answers

log = logging.getLogger(__name__)
_MOST_CHANGED = 0.02


@dataclass(frozen=True)
class Check:
    images: int
    changed: list[str | int]  # the photos that get another class
    changed_rejections: int  # those that one side rejects, and the other does not
    largest_confidence_change: float
    changed_sure: int | None  # those that are sure on one side only, if the model has a promise


def check_on_photos(graph: bytes, model: Model, inputs: Inputs) -> Check:
    session = open_session(graph)
    input_name = session.get_inputs()[0].name
    confidence = model.state.head.confidence
    threshold = confidence.threshold if confidence else -np.inf
    changed = []
    changed_rejections = changed_sure = 0
    promise = model.state.promise
    names = ["probabilities", "familiarity", *([SURE] if promise else [])]
    largest_change = 0.0
    for batch, _, ours in model.answers(inputs, "Comparing"):
        is_sure = sure_answers(ours, promise) if promise else None
        for position, expected in enumerate(softmax(ours.logits)):
            given = _input(model, batch, batch.rows[position], input_name == WHOLE_PHOTOS)
            outputs = session.run(names, {input_name: given[None]})
            probabilities, familiarity, *sure = (output[0] for output in outputs)
            if is_sure is not None:
                changed_sure += int(sure[0] != is_sure[position])
            if probabilities.argmax() != expected.argmax():
                changed.append(batch.paths[position])
            changed_rejections += (familiarity < threshold) != (
                ours.familiarity[position] < threshold
            )
            largest_change = max(largest_change, np.abs(probabilities - expected).max())
    figures = (changed, int(changed_rejections), float(largest_change))
    check = Check(len(inputs), *figures, changed_sure if promise else None)
    _announce(check)
    return check


def _input(model: Model, inputs: Inputs, row: int, is_whole: bool) -> np.ndarray:
    """One image, as a client would give it."""
    if inputs.ready is not None:
        return inputs.ready.features[row]
    image = inputs.image(row, model.extractor)
    if not is_whole:
        return model.extractor.frame(image)
    assert model.extractor.preprocessing is not None
    assert not isinstance(image, np.ndarray)
    return np.asarray(model.extractor.preprocessing.decode(image, MAX_PIXELS))


def _announce(check: Check) -> None:
    log.info(
        "Of your %d images, %d get another class and %d change sides of the threshold. No "
        "confidence moves by more than %.3f.",
        check.images,
        len(check.changed),
        check.changed_rejections,
        check.largest_confidence_change,
    )
    if check.changed_sure is not None:
        is_many = check.changed_sure > _MOST_CHANGED * check.images
        log.log(
            logging.WARNING if is_many else logging.INFO,
            "%d are sure on one side only. The promise was measured on the model, not the file.",
            check.changed_sure,
        )
    if len(check.changed) > _MOST_CHANGED * check.images:
        log.warning(
            "The file answers otherwise than the model for %.0f%% of them. Look at the `changed` "
            "ones in --json before you rely on it.",
            100 * len(check.changed) / check.images,
        )
