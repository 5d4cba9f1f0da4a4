"""The data sets that are known by name."""

import io
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cilkit.data.catalog import Catalog
from cilkit.errors import InputError
from cilkit.plugins import with_torch
from cilkit.storage.prepared import user_cache

_LIBRARIES = "cilkit.papers.library_sets"
_CIFAR100_URL = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
_CORE50_CLASSES = (
    "plug adapter", "mobile phone", "scissors", "light bulb", "can",
    "glasses", "ball", "marker", "cup", "remote control",
)  # fmt: skip
_CORE50_TEST_SESSIONS = {3, 7, 10}
_CORE50_FRAME_STRIDE = 20  # one frame a second


def default_root() -> Path:
    """Where named sets live, unless `--data-root` says otherwise."""
    return Path(os.environ.get("CILKIT_DATA") or user_cache())


def digits(root: Path, split: str) -> Catalog:
    """Every fifth image of a class is for testing."""
    greys, labels = with_torch(f"{_LIBRARIES}:digits", "The data set digits")()
    pixels = greys[:, None].repeat(3, axis=1)
    whole = Catalog.of("digits", pixels, [str(digit) for digit in labels])
    is_test = np.zeros(len(pixels), dtype=bool)
    for label in range(len(whole.classes)):
        is_test[whole.rows[whole.labels == label][4::5]] = True
    return replace(whole, rows=whole.rows[is_test == (split == "test")], side=16)


class _ArraysOnly(pickle.Unpickler):
    """CIFAR's python layout is a pickle. It may build arrays, and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        arrays = module.split(".")[0] == "numpy"
        if arrays and name in ("_reconstruct", "_frombuffer", "ndarray", "dtype"):
            return super().find_class(module.replace("numpy.core", "numpy._core"), name)
        if (module, name) == ("_codecs", "encode"):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def _unpickle(path: Path) -> dict[str, Any]:
    stored = _ArraysOnly(io.BytesIO(path.read_bytes()), encoding="latin1").load()
    return {k.decode() if isinstance(k, bytes) else k: v for k, v in stored.items()}


def cifar100(root: Path, split: str) -> Catalog:
    """From either of the official layouts. The binary one is used if both are there."""
    binary = root / "cifar-100-binary"
    python = root / "cifar-100-python"
    remedy = (
        f"Fetch https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz and unpack it in {root}."
    )
    if not binary.is_dir() and not python.is_dir():
        with_torch(f"{_LIBRARIES}:download", "Fetching cifar100")("CIFAR100", root, remedy)
    folder = binary if binary.is_dir() else python
    try:
        if folder == binary:
            records = np.fromfile(binary / f"{split}.bin", np.uint8).reshape(-1, 2 + 3 * 32 * 32)
            labels = records[:, 1].tolist()  # the first byte is the coarse label
            pixels = records[:, 2:]
            classes = (binary / "fine_label_names.txt").read_text().split()
        else:
            batch = _unpickle(python / split)
            labels = batch["fine_labels"]
            pixels = batch["data"]
            classes = [os.fsdecode(name) for name in _unpickle(python / "meta")["fine_label_names"]]
        images = np.ascontiguousarray(pixels).reshape(-1, 3, 32, 32)
        names = [classes[label] for label in labels]
    except (OSError, ValueError, LookupError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{folder} is damaged ({error}). Remove it. {remedy}") from None
    return replace(Catalog.of(f"cifar100/{split}", images, names, classes), side=32)


def flowers102(root: Path, split: str) -> Catalog:
    """As in Wu et al., the large official test split is for training, and the reverse."""
    classes = with_torch(f"{_LIBRARIES}:flower_names", "The data set flowers102")()
    from scipy.io import loadmat  # which comes with the full install

    folder = root / "flowers-102"
    if not all((folder / name).exists() for name in ("jpg", "setid.mat", "imagelabels.mat")):
        remedy = (
            "Fetch 102flowers.tgz, imagelabels.mat and setid.mat from "
            f"https://www.robots.ox.ac.uk/~vgg/data/flowers/102/, put them in {folder}, "
            "and unpack the first there."
        )
        with_torch(f"{_LIBRARIES}:download", "Fetching flowers102")("Flowers102", root, remedy)
    official = {"train": "tstid", "test": "trnid", "val": "valid"}[split]
    ids = loadmat(folder / "setid.mat")[official].ravel().tolist()
    labels = loadmat(folder / "imagelabels.mat")["labels"].ravel()
    paths = [folder / "jpg" / f"image_{image:05d}.jpg" for image in ids]
    names = [classes[labels[image - 1] - 1] for image in ids]
    return Catalog.of(f"flowers102/{split}", paths, names, classes)


def core50(root: Path, split: str) -> Catalog:
    """The ten categories. A clip is one object in one session."""
    folder = root / "core50_128x128"
    paths = []
    names = []
    clips = []
    for path in sorted(folder.glob("s*/o*/C_[0-9][0-9]_[0-9][0-9]_[0-9][0-9][0-9].png")):
        session, item, frame = map(int, path.stem.split("_")[1:])
        in_split = (session in _CORE50_TEST_SESSIONS) == (split == "test")
        if in_split and frame % _CORE50_FRAME_STRIDE == 0:
            paths.append(path)
            names.append(_CORE50_CLASSES[(item - 1) // 5])
            clips.append((session * 100 + item, frame))
    if not paths:
        raise InputError(
            f"{folder} holds no CORe50 {split} frames. Unpack the data set's core50_128x128.zip "
            f"in {root}."
        )
    catalog = Catalog.of(f"core50/{split}", paths, names, _CORE50_CLASSES)
    return replace(catalog, clips=np.array(clips))


@dataclass(frozen=True)
class NamedSet:
    read: Callable[[Path, str], Catalog]  # from the data root and a split
    splits: tuple[str, ...]


NAMED = {
    "digits": NamedSet(digits, ("train", "test")),
    "cifar100": NamedSet(cifar100, ("train", "test")),
    "flowers102": NamedSet(flowers102, ("train", "test", "val")),
    "core50": NamedSet(core50, ("train", "test")),
}
