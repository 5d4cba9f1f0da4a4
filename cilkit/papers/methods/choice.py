"""Which method made a model, and which one `increment` uses when none is named."""

import logging

from cilkit.papers.methods import METHODS
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.first_step import FIRST_STEP, FirstStepMethod
from cilkit.settings.methods import WuSettings
from cilkit.settings.schemas import Values, keys
from cilkit.storage.artifact import Artifact

log = logging.getLogger(__name__)


def maker_of(classifier: Artifact) -> type[Method]:
    """The method of a trained classifier's last step."""
    name = classifier.model.steps[-1].method
    return FirstStepMethod if name == FIRST_STEP else METHODS.get(name, Method)


def default_method(
    parent: Artifact, remembered: set[str], has_replay: bool, preset: str, overrides: Values
) -> str:
    """`anchor`, unless the request is for the paper's method or the model lacks the statistics.

    `remembered` names the classes of which the parent holds exemplars.
    """
    anchor_can = maker_of(parent).measures_every_class and parent.data.sound_scatter
    has_wus_settings = any(key in overrides for key in keys(WuSettings))
    asks_for_the_paper = has_replay or has_wus_settings or preset == "paper"
    if anchor_can and not asks_for_the_paper:
        log.info("Using --method anchor, the best that these inputs allow.")
        return "anchor"

    can_rehearse = has_replay or remembered == set(parent.classes)
    method = "wu" if can_rehearse else "lwf"
    if anchor_can:
        log.info("Using --method %s for these options. anchor usually scores higher.", method)
    else:
        log.info("Using --method %s, the best that these inputs allow.", method)
    return method


def method_for_few_images(parent: Artifact) -> str:
    """For `learn`: `anchor` wherever it can, since it alone is safe with five photos a class."""
    counts = maker_of(parent).stored_statistics(parent).counts
    return "anchor" if counts.all() else "lwf"
