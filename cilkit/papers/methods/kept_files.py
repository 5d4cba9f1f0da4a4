"""The tensor files that a classifier keeps beside its backbone and its head."""

from collections.abc import Iterator

import torch
from torch import Tensor

from cilkit.model.exposures import Exposure
from cilkit.networks.tensors import load_tensors
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.training.images import ImageSet
from cilkit.storage.artifact import Artifact

Tensors = dict[str, Tensor]
Files = dict[str, Tensors]  # by the file's name, without its suffix


class KeptFile:
    """Says what `cilkit classes` and `cilkit audit` must know of one file."""

    name: str

    def keep(self, tensors: Tensors, classes: Tensor) -> Tensors | None:
        """The file with only the classes of these labels, or None if it must go."""
        raise NotImplementedError

    def exposures(self, tensors: Tensors) -> Iterator[Exposure]:
        raise NotImplementedError


class _Statistics(KeptFile):
    name = "statistics"

    def keep(self, tensors: Tensors, classes: Tensor) -> Tensors:
        statistics = ClassStatistics.of(tensors)
        statistics.keep(classes)
        return statistics.tensors()

    def exposures(self, tensors: Tensors) -> Iterator[Exposure]:
        return ClassStatistics.of(tensors).exposures()


class _Exemplars(KeptFile):
    name = "exemplars"

    def keep(self, tensors: Tensors, classes: Tensor) -> Tensors | None:
        staying = torch.isin(tensors["labels"], classes)
        if not staying.any():
            return None
        labels = torch.searchsorted(classes, tensors["labels"][staying])
        return {"images": tensors["images"][staying], "labels": labels}

    def exposures(self, tensors: Tensors) -> Iterator[Exposure]:
        yield Exposure("exemplars", tensors["labels"])


STATISTICS = _Statistics()
EXEMPLARS = _Exemplars()


def load_exemplars(model: Artifact) -> ImageSet | None:
    if not model.has(EXEMPLARS.name):
        return None
    return ImageSet.of(**load_tensors(model, EXEMPLARS.name))


def remembered(model: Artifact, exemplars: ImageSet | None) -> set[str]:
    """The model's classes that are among its exemplars."""
    if exemplars is None:
        return set()
    classes = model.classes
    return {classes[label] for label in exemplars.labels.unique().tolist()}
