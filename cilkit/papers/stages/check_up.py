"""The health check of a model that has just learnt a step."""

from dataclasses import replace

import torch
from torch import Tensor

from cilkit.data.catalog import Catalog
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner
from cilkit.papers.training import health
from cilkit.papers.training.cluster_folds import HeldOut, score_held_out
from cilkit.papers.training.health import Health
from cilkit.papers.training.images import ImageSet


def check_up(
    head: Cosine,
    learner: Learner,
    taught: list[str],
    held_out: HeldOut | None,
    paths: list[str | int],
) -> Health:
    """What `head` finds in the learner's last step, which taught these classes."""
    classes = learner.classes
    label_of = {name: label for label, name in enumerate(classes)}
    labels = torch.tensor([label_of[name] for name in taught], device=head.words.device)
    return Health(
        suspect_labels=health.suspect_labels(held_out, paths, classes) if held_out else [],
        weak_classes=health.weak_classes(head, labels, classes),
        endangered_classes=health.endangered_classes(head, learner.old_count, classes),
    )


def check_up_other_head(
    learner: Learner, catalog: Catalog, images: ImageSet, features: Tensor
) -> Health:
    """The same by a cosine head on the learner's statistics, or else on the step's images alone."""
    statistics = learner.head.exact_statistics
    if statistics is not None:
        head = Cosine.of(statistics)
        held_out = score_held_out(head, features, images)
        return check_up(head, learner, catalog.present(), held_out, catalog.origins())

    statistics = ClassStatistics(features.shape[1])
    statistics.grow(len(learner.classes))
    statistics.add(features, images.labels)
    head = Cosine.of(statistics)
    held_out = score_held_out(head, features, images)
    # This head knows nothing of the old classes' earlier images, so it cannot judge those classes.
    found = check_up(head, learner, learner.steps[-1].classes, held_out, catalog.origins())
    return replace(found, endangered_classes=[])
