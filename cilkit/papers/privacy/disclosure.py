"""What a stored model holds of single images, in words."""

from collections.abc import Iterable
from dataclasses import dataclass

from cilkit.model.exposures import Exposure


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    classes: list[str]


_MESSAGES = {
    "exemplars": "It holds real training samples, as exemplars.",
    "features": "It holds the feature vectors of single images.",
    "one-image": "The mean of a class with one image is that image's features.",
    "few-images": (
        "A small class's own covariance spans exactly its images' features, which shows whether "
        "a given image is one of them. With two images, it gives both vectors."
    ),
    "small-set": (
        "It learnt from fewer images than it has features, so the shared covariance spans exactly "
        "their features, which shows whether a given image is one of them."
    ),
    "photo-hashes": (
        "Its history holds a hash of each image, so whoever has the very file can tell that it was "
        "learnt, and as what. history --seal writes a copy without the history."
    ),
    "history": (
        "Its history holds each step's own means and spreads, which tell more than the totals: a "
        "small step's span exactly its images' features."
    ),
    "one-image-step": "A step that gave a class one image holds that image's features.",
    "counterexamples": (
        "It holds the features of each image that was marked as of no class, or as not of one. "
        "Sealing keeps those, since it answers by them: undo their steps to be rid of them."
    ),
    "few-objects": (
        "The finder's sums of a few objects span exactly their patches' features, which shows "
        "whether a given scene was learnt. Sealing keeps those sums."
    ),
    "undeclared": "It holds tensors of which nothing says what they give away.",
}


def findings_of(exposures: Iterable[Exposure], classes: list[str]) -> list[Finding]:
    """One finding for each kind of exposure that concerns any of a model's classes."""
    labels_by_kind: dict[str, set[int]] = {kind: set() for kind in _MESSAGES}
    for exposure in exposures:
        labels_by_kind[exposure.kind].update(exposure.classes.flatten().tolist())
    return [
        Finding(kind, _MESSAGES[kind], [classes[label] for label in sorted(labels)])
        for kind, labels in labels_by_kind.items()
        if labels
    ]
