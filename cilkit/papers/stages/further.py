"""How `learn` adds photos to a model whose network must be trained."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cilkit.data.catalog import Catalog
from cilkit.jobs.data_choice import DataChoice
from cilkit.model import health
from cilkit.model.history import files
from cilkit.model.history.groups import SEALED, Claim
from cilkit.model.history.history import History
from cilkit.model.history.undone import Photo
from cilkit.model.recent import Recent
from cilkit.networks.runtime import gpu_settings
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.methods.choice import method_for_few_images
from cilkit.papers.stages.increment import increment
from cilkit.papers.stages.slda_stream import slda_stream
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract_all
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content

log = logging.getLogger(__name__)


@gpu_settings.restored()
def train_further(
    parent: Artifact,
    data: DataChoice,
    job: RunOptions,
    photos: Sequence[Photo],
    history: History | None,
) -> tuple[Path, health.Health | None]:
    """The result's folder and its health, which is None if `--resume` found it finished.

    `photos` are those of `data`. The result keeps `history` with them added, or none at all.
    """
    found = None

    def review(learner: Learner, catalog: Catalog, runtime: Runtime) -> dict[str, Content]:
        nonlocal found
        images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
        features = extract_all(extractor_for(learner, runtime), images, "Checking the health")
        ids = [photo.id for photo in photos]
        clips = None if images.clips is None else images.clips.numpy()
        recent = Recent.of(ids, features.numpy(), catalog.origins(), clips)
        exact = learner.head.exact_statistics
        found = health.check_up_other_head(
            None if exact is None else exact.in_numpy(),
            recent.labelled(images.labels.numpy()),
            learner.classes,
            set(catalog.present()),
            set(parent.classes),
        )
        if history is None:
            return {}
        claims = {photo.id: (Claim(SEALED, photo.label),) for photo in photos}
        longer = history.with_claims(claims, None).tidied()
        return files.contents(longer, files.laid_out(longer, []), learner.classes)

    job = replace(job, overrides={})
    if parent.kind == "stream":
        log.info("Adding to %s as slda-stream does, which trains its network.", parent.path)
        return slda_stream(data, job, parent.path, review=review), found
    method = method_for_few_images(parent)
    log.info("Adding to %s as increment --method %s does.", parent.path, method)
    return increment(parent.path, data, job, method, review=review), found
