"""`--eval-every`: a stream's scores while it learns."""

import logging
import time
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from cilkit.errors import InputError
from cilkit.jobs.data_choice import DataChoice
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import SharedFeatures
from cilkit.papers.training.images import ImageSet, images_of
from cilkit.papers.training.scoring import score
from cilkit.storage.artifact import Artifact

log = logging.getLogger(__name__)


def curve_images(
    data: DataChoice,
    parent: Artifact | None,
    learner: Learner,
    eval_data: str | None,
    split: str | None,
) -> ImageSet:
    """The images to score: those of `eval_data`, or else the test split of the data."""
    choice = replace(data, classes=None, names=())
    if eval_data:
        choice = replace(choice, data=eval_data, holdout=0)
    test = choice.testing(parent, learner.classes, split)
    if test.split == "train" and not eval_data:
        raise InputError(f"{data.data} has no test split. Add --eval-data or --holdout.")
    backbone = learner.backbone
    if test.catalog.vector_width != (None if backbone.preprocessing else backbone.width):
        raise InputError(f"{eval_data} holds another kind of input than {data.data}.")
    return images_of(
        choice.check(test.catalog, test.split), learner.classes, backbone.preprocessing
    )


class StreamCurve:
    """Collects the points, and keeps their cost out of the stream's recorded time."""

    def __init__(
        self,
        learner: Learner,
        tests: ImageSet | None,
        runtime: Runtime,
        shared: SharedFeatures | None,
    ) -> None:
        self.points: list[dict[str, Any]] = []
        self._learner = learner
        self._tests = tests
        self._runtime = runtime
        self._shared = shared
        self._saved_at_start = self._seconds_saved()
        self._seconds_scoring = 0.0

    def add_point(self, labels_so_far: Tensor) -> None:
        """Score the test images of the old classes, and of those that this stream has met."""
        if not self._tests:
            return
        learner = self._learner
        is_seen = torch.arange(len(learner.classes)) < learner.old_count
        is_seen[labels_so_far] = True
        tests = self._tests[is_seen[self._tests.labels]]
        if not tests:
            return

        start = self._clock()
        summary = score(learner, tests, self._runtime, self._shared).summary(learner.classes)
        self._seconds_scoring += self._clock() - start
        del summary["per_class"], summary["ece"]
        samples = len(labels_so_far)
        log.info("After %d images: top-1 %.1f%%.", samples, 100 * summary["top1"])
        self.points.append({"samples": samples, "classes": int(is_seen.sum()), **summary})

    def seconds_to_correct(self) -> float:
        """A stream is charged for the backbone's time that sharing saved, and not for scoring."""
        return self._seconds_saved() - self._saved_at_start - self._seconds_scoring

    def _seconds_saved(self) -> float:
        return self._shared.seconds_saved if self._shared else 0.0

    def _clock(self) -> float:
        return time.perf_counter() + self._seconds_saved()
