"""What is measured once a classifier is trained: its confidence, and that it learnt at all."""

import logging
from collections.abc import Sequence

import torch

from cilkit.model import calibration
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import Probed, Scored, calibration_of
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import extract, extract_all

log = logging.getLogger(__name__)
_MOST_CLASSES_CHECKED = 100
_MOST_IMAGES_CHECKED = 200


def calibrate(learner: Learner, probes: ImageSet | None, runtime: Runtime) -> None:
    """Set the learner's confidence from images that it was not trained on, if there are any."""
    if not probes:
        return
    batches = list(extract(extractor_for(learner, runtime), probes, "Calibrating"))
    scored = Scored.joined(learner.probe(batch.features, batch.labels) for batch in batches)
    features = torch.cat([batch.features for batch in batches])
    learner.confidence = calibration_of([Probed(learner.head, features, probes.labels, scored)])


def warn_if_probes_at_chance(probed: Sequence[Probed], images: ImageSet) -> None:
    """Warn if a stream's folds got no more right than guessing among their own classes would."""
    if probed:
        hits = torch.cat([part.scored.hits.cpu() for part in probed]).numpy()
        labels = torch.cat([part.labels for part in probed]).numpy()
        clips = None if images.clips is None else images.clips.numpy()
        calibration.warn_if_probes_at_chance(hits, labels, clips)


def warn_if_at_chance(learner: Learner, images: ImageSet, runtime: Runtime) -> bool:
    """Warn, and return True, if the learner cannot tell these images' classes from one another."""
    groups = list(images.by_class().values())[:_MOST_CLASSES_CHECKED]
    if len(groups) < 2:
        return False
    each = _MOST_IMAGES_CHECKED // len(groups)
    sample = images[torch.cat([members[:each] for members in groups])]
    features = extract_all(extractor_for(learner, runtime), sample, "Checking the result")

    # Among these classes alone, so that a bias towards old classes is not taken for chance.
    classes, truth = sample.labels.unique(return_inverse=True)
    answers = learner.scores(features.to(runtime.device)).cpu()[:, classes].argmax(1)
    accuracy = calibration.mean_over_classes((answers == truth).numpy(), truth.numpy())
    if not calibration.is_chance(accuracy, len(classes), len(sample)):
        return False
    log.warning(
        "Training ended at chance: the model gets %.0f%% right among %d of this step's classes, "
        "where guessing gets %.0f%%. Keep your images. Check their labels, train for more "
        "--epochs or at another --lr, or use a pretrained backbone.",
        100 * accuracy,
        len(classes),
        100 / len(classes),
    )
    return True
