"""The folder of `predict --explain`. No file in it is ever overwritten."""

import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from cilkit.errors import InputError
from cilkit.model.explanations import check_can_explain
from cilkit.model.model import Model
from cilkit.model.predictions import Prediction
from cilkit.runtime import ranks
from cilkit.storage.artifact import MANIFEST
from cilkit.storage.files import write_file

log = logging.getLogger(__name__)
_LONGEST_STEM = 150  # in bytes, to leave room for a number and for a draft's name
_UNSAFE = re.compile(r'^[.\s-]+|[\x00-\x1f\x7f<>:"/\\|?*]')


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that cannot take the heat maps of these inputs."""
    if any(path.suffix.lower() == ".npz" for path in inputs):
        raise InputError("An .npz file holds no photos to explain. Drop --explain.")
    target = folder.resolve()
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write under {nearest}. Choose another --explain.")
    if (nearest / MANIFEST).exists():
        raise InputError(f"{nearest} is an artifact's folder. Choose another --explain.")
    for source in inputs:
        if source.is_dir() and target.is_relative_to(source.resolve()):
            raise InputError(
                f"{folder} is within {source}, so the heat maps would later be taken for photos. "
                "Choose another --explain."
            )


class HeatMaps:
    """Writes one for each prediction that it is shown."""

    def __init__(self, folder: Path, model: Model) -> None:
        check_can_explain(model.extractor, model.name)
        self._folder = folder
        self._model = model
        self.last: Path | None = None  # the file of the latest

    def write(self, prediction: Prediction, features: np.ndarray) -> None:
        """For a rejected photo, it shows the likeliest class."""
        if not ranks.leads():
            return
        photo = Path(str(prediction.path))
        label = prediction.top[0].label
        stream = io.BytesIO()
        self._model.explanation(photo, prediction.path, features, label).overlay().save(
            stream, "PNG"
        )
        if self.last is None:
            log.info("Writing heat maps into %s.", self._folder)
        self.last = self._store(stream.getvalue(), photo)

    def _store(self, content: bytes, photo: Path) -> Path:
        """Under the first name that is free, or that an earlier run gave this very picture."""
        for file in _names(photo, self._folder):
            if not os.path.lexists(file):
                write_file(file, content, replace=False)
                break
            if (
                file.is_file()
                and file.stat().st_size == len(content)
                and file.read_bytes() == content
            ):
                break
        return file


def _names(photo: Path, folder: Path) -> Iterator[Path]:
    """Two cameras both have an IMG_0001.jpg."""
    stem = _UNSAFE.sub("_", os.fsencode(photo.stem)[:_LONGEST_STEM].decode(errors="ignore"))
    yield folder / f"{stem}-heat.png"
    for number in count(2):
        yield folder / f"{stem}-heat-{number}.png"
