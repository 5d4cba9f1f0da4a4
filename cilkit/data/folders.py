"""Folders of class folders."""

import logging
import os
from pathlib import Path

from cilkit.data.catalog import Catalog, natural_key, nfc
from cilkit.data.decoding import SUFFIXES
from cilkit.errors import InputError, listing
from cilkit.progress import Advance, track

log = logging.getLogger(__name__)
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini"}
_LISTING = "Listing files"


def _visible(folder: Path, advance: Advance) -> list[tuple[Path, bool]]:
    """What a person sees in the folder, in natural order, and whether each is a folder."""
    found = []
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                if entry.name[0] != "." and entry.name.lower() not in _SYSTEM_NAMES:
                    is_folder = Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()
                    found.append((entry.name, is_folder))
                    advance(1)
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from None
    found.sort(key=lambda entry: natural_key(nfc(entry[0])))
    return [(folder / name, is_folder) for name, is_folder in found]


def entries(folder: Path) -> list[Path]:
    with track(_LISTING, None) as advance:
        return [path for path, _ in _visible(folder, advance)]


def _files(folder: Path, advance: Advance, above: frozenset[Path] = frozenset()) -> list[Path]:
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return []
    return [
        file
        for entry, is_folder in _visible(folder, advance)
        for file in (_files(entry, advance, above | {real}) if is_folder else [entry])
    ]


def find_images(folder: Path) -> list[Path]:
    """Every image in or below the folder. An empty result is an error."""
    with track(_LISTING, None) as advance:
        return _images(folder, advance)


def _images(folder: Path, advance: Advance) -> list[Path]:
    files = _files(folder, advance)
    images = [path for path in files if path.suffix.lower() in SUFFIXES]
    others = listing((p.name for p in files if p.suffix.lower() not in SUFFIXES), 3)
    if not images:
        found = f", only {others}" if others else ""
        raise InputError(
            f"The folder {folder} holds no images{found}. Add JPEG or PNG files, or remove it."
        )
    if others:
        log.warning("Left out of %s, as not a known image type: %s.", folder, others)
    return images


def read_class_folders(folder: Path) -> Catalog:
    inside = entries(folder)
    if not any(entry.is_dir() for entry in inside):
        cause = "has no class folders" if inside else "is empty"
        alone = " If it is one class, give the folder above, and its name as --class."
        raise InputError(
            f"The folder {folder} {cause}. Put each class's images in a folder named after it."
            + alone * bool(inside)
        )
    loose = [p.name for p in inside if p.is_file() and p.suffix.lower() in SUFFIXES]
    if loose:
        log.warning("Left out of %s, as in no class folder: %s.", folder, listing(loose, 3))
    with track(_LISTING, None) as advance:
        found = [(path, e.name) for e in inside if e.is_dir() for path in _images(e, advance)]
    for name in {name for _, name in found}:
        if os.fsencode(name).decode(errors="replace") != name:
            raise InputError(f"The class folder {name!a} has a name that is not UTF-8. Rename it.")
    return Catalog.of(str(folder), [path for path, _ in found], [name for _, name in found])
