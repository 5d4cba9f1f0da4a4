"""How `learn` adds to a model that another command started."""

import logging
from pathlib import Path

from cilkit.data.catalog import Catalog
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.job import Job
from cilkit.jobs.past import photos_in
from cilkit.model.history.history import History
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.methods.choice import method_for_few_images
from cilkit.papers.stages.check_up import check_up_other_head
from cilkit.papers.stages.increment import increment
from cilkit.papers.stages.slda_stream import slda_stream
from cilkit.papers.training.extractors import SharedFeatures, extractor_for
from cilkit.papers.training.health import Health
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract_all
from cilkit.storage.artifact import Artifact

log = logging.getLogger(__name__)


def add_to_other_model(
    parent: Artifact, data: DataChoice, job: Job, history: History | None
) -> tuple[Path, Health | None]:
    """The result's folder and its health, which is None if `--resume` found it finished.

    The result keeps `history` with this step added, or no history at all.
    """
    shared = SharedFeatures()  # so that a stream's images go through the backbone only once
    health = None

    def review(learner: Learner, catalog: Catalog, runtime: Runtime) -> History | None:
        nonlocal health
        images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
        extractor = extractor_for(learner, runtime, shared)
        features = extract_all(extractor, images, "Checking the health")
        health = check_up_other_head(learner, catalog, images, features)
        if history is None:
            return None
        return history.with_step(learner.steps[-1].record.id, photos_in(catalog), features)

    if parent.kind == "stream":
        log.info(
            "Adding to %s as slda-stream does, with its head %s.",
            parent.path,
            parent.model.head_name,
        )
        path = slda_stream(data, job, parent.path, shared=shared, review=review)
    else:
        method = method_for_few_images(parent)
        log.info("Adding to %s as increment --method %s does.", parent.path, method)
        path = increment(parent.path, data, job, method, review=review)
    return path, health
