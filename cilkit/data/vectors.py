"""`.npz` files of ready feature vectors."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from cilkit.data import left_out
from cilkit.data.catalog import Catalog
from cilkit.data.reading import Reading
from cilkit.errors import InputError


def _array(path: Path, name: str) -> np.ndarray:
    remedy = "Write it with numpy.savez(file, x=vectors, y=labels), with labels as numbers or str."
    try:
        with path.open("rb") as file:
            array: np.ndarray = np.lib.npyio.NpzFile(file)[name]
            return array
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {error}. {remedy}") from None


def read_vectors(path: Path) -> np.ndarray:
    """The file's `x`, as float32 (samples, width)."""
    x = _array(path, "x")
    if x.ndim != 2 or x.size == 0 or x.dtype.kind not in "fiub":
        raise InputError(
            f"x in {path} is {x.dtype} with shape {x.shape}. Give one row of numbers a sample."
        )
    vectors = x.astype(np.float32, copy=False)
    bad_rows = np.flatnonzero(~np.isfinite(vectors).all(1))
    if len(bad_rows):
        raise InputError(f"Row {bad_rows[0]} of x in {path} holds NaN or infinity. Remove it.")
    return vectors


def read_features(path: Path, reading: Reading) -> Catalog:
    """The file's `x`, labelled by its `y`."""
    vectors = read_vectors(path)
    y = _array(path, "y")
    if y.shape not in ((len(vectors),), (len(vectors), 1)):
        raise InputError(
            f"y in {path} has shape {y.shape}, and x has {len(vectors)} rows. Give one label a row."
        )
    if y.dtype.kind == "f":  # 3.0 is the class 3
        if not np.isfinite(y).all() or (y % 1).any():
            raise InputError(f"y in {path} holds fractions or NaN. Use whole numbers or names.")
        y = y.astype(np.int64)
    labels = [v.decode() if isinstance(v, bytes) else str(v) for v in y.ravel().tolist()]
    catalog = Catalog.of(str(path), vectors, labels)
    no_labels = set(filter(reading.is_no_label, catalog.classes))
    if len(no_labels) == len(catalog.classes):
        raise left_out.nothing_is_labelled(path, no_labels - {""})
    rows = [f"{path}, row {row}" for row in catalog.only(no_labels).rows.tolist()]
    labelled = catalog.only(set(catalog.classes) - no_labels).without_classes(no_labels)
    return replace(labelled, skipped=left_out.as_unlabelled(path, rows, no_labels - {""}))
