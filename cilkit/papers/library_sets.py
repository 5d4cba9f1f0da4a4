"""What the named data sets take from torchvision and scikit-learn, which are slow to import."""

import contextlib
import sys
from pathlib import Path

import numpy as np

from cilkit.errors import InputError


def download(name: str, root: Path, remedy: str) -> None:
    """Fetch the data set that torchvision calls `name`."""
    from torchvision import datasets

    try:
        with contextlib.redirect_stdout(sys.stderr):
            getattr(datasets, name)(str(root), download=True)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"{name} is not under {root}, and the download failed ({error}). {remedy}"
        ) from None


def flower_names() -> list[str]:
    from torchvision.datasets import Flowers102

    return list(Flowers102.classes)


def digits() -> tuple[np.ndarray, np.ndarray]:
    """The images as uint8 (count, 8, 8), and the digit that each shows."""
    from sklearn.datasets import load_digits

    source = load_digits()
    return (source.images * 255 / 16).round().astype(np.uint8), source.target
