"""How an exported graph's answers differ from the model's, on photos that the user gives."""

import logging
from dataclasses import dataclass

import numpy as np

from cilkit.data.pixels import MAX_PIXELS
from cilkit.features.graphs.framing import WHOLE_PHOTOS
from cilkit.features.inputs import Inputs
from cilkit.networks.exporting.onnx_graph import open_session
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.passes import extract

log = logging.getLogger(__name__)
_MOST_CHANGED = 0.02


@dataclass(frozen=True)
class Check:
    images: int
    changed: list[str | int]  # the photos that get another class
    changed_rejections: int  # those that one side rejects, and the other does not
    largest_confidence_change: float


def check_on_photos(graph: bytes, learner: Learner, inputs: Inputs, runtime: Runtime) -> Check:
    session = open_session(graph)
    input_name = session.get_inputs()[0].name
    line = learner.confidence.threshold if learner.confidence else -np.inf
    changed = []
    changed_rejections = 0
    largest_change = 0.0
    for batch in extract(extractor_for(learner, runtime), inputs.images, "Comparing"):
        ours = learner.answer(batch.features)
        for row, position in enumerate(range(len(inputs.images))[batch.positions]):
            given = {input_name: _input(learner, inputs, position, input_name == WHOLE_PHOTOS)}
            probabilities, familiarity = session.run(["probabilities", "familiarity"], given)
            expected = ours.logits[row].softmax(0).numpy()
            if probabilities[0].argmax() != expected.argmax():
                changed.append(inputs.names[position])
            changed_rejections += (familiarity[0] < line) != bool(ours.familiarity[row] < line)
            largest_change = max(largest_change, np.abs(probabilities[0] - expected).max())
    check = Check(len(inputs.images), changed, int(changed_rejections), float(largest_change))
    _announce(check)
    return check


def _input(learner: Learner, inputs: Inputs, position: int, is_whole: bool) -> np.ndarray:
    """A batch of one, as a client would give it."""
    image = inputs.images[position : position + 1]
    preprocessing = learner.backbone.preprocessing
    if preprocessing is None:
        return image.load().numpy()
    if not is_whole:
        return image.load().permute(0, 2, 3, 1).contiguous().numpy()
    assert image.files is not None
    return np.asarray(preprocessing.decode(image.files[int(image.rows)], MAX_PIXELS))[None]


def _announce(check: Check) -> None:
    log.info(
        "Of your %d images, %d get another class and %d change sides of the reject line. No "
        "confidence moves by more than %.3f.",
        check.images,
        len(check.changed),
        check.changed_rejections,
        check.largest_confidence_change,
    )
    if len(check.changed) > _MOST_CHANGED * check.images:
        log.warning(
            "The file answers otherwise than the model for %.0f%% of them. Look at the `changed` "
            "ones in --json before you rely on it.",
            100 * len(check.changed) / check.images,
        )
