"""What a model's numbers give away of single images. `cilkit audit` puts it into words."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Exposure:
    """One way in which single images can be recognised. docs/privacy.md explains each kind."""

    kind: Literal[
        "exemplars",
        "features",
        "one-image",
        "few-images",
        "small-set",
        "photo-hashes",
        "history",
        "one-image-step",
        "counterexamples",
        "few-objects",
        "undeclared",
    ]
    classes: Any  # an array of the labels that it concerns, which may be none
