"""Steers a class-conditional generator towards images that a classifier recognises."""

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.papers.learner import Learner
from cilkit.papers.training.augment import augment
from cilkit.settings.schemas import Recipe

# A pattern that fools the classifier at one exact position is no image of the class.
_RANDOM_SHIFT = Recipe(shift=1 / 8, flip=False)


class Guide:
    """A frozen classifier, and those of its classes that the generator is to draw."""

    def __init__(self, classifier: Learner, classes: list[str]) -> None:
        self.classes = len(classes)
        self._classifier = classifier.eval().requires_grad_(False)
        rows = {name: row for row, name in enumerate(classifier.classes)}
        self._rows = torch.tensor(
            [rows[name] for name in classes], device=next(classifier.parameters()).device
        )

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        """The classifier's cross-entropy on images in −1..1."""
        classifier = self._classifier
        preprocessing = classifier.backbone.preprocessing
        assert preprocessing is not None
        pixels = (images.float() + 1) * 127.5
        pixels = functional.interpolate(pixels, preprocessing.size, mode="bilinear")
        features = classifier.backbone(augment(pixels, _RANDOM_SHIFT)).float()
        with torch.autocast(images.device.type, enabled=False):
            scores = classifier.with_beta(classifier.head(features))
            return functional.cross_entropy(scores, self._rows[labels])
