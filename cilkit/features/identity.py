"""What tells one extractor's features from another's."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Identity:
    """All but the image that decides a feature vector. A model's manifest records it."""

    engine: str
    backbone: str  # its fingerprint
    device: str
    precision: str
    version: str  # another release may decode differently

    def __str__(self) -> str:
        return " ".join(astuple(self))
