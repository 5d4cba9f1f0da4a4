"""Listing a folder as a person sees it: in natural order, without hidden and system files."""

import logging
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from cilkit.data.archives import ArchivePath
from cilkit.data.decoding import SUFFIXES
from cilkit.data.names import natural_key, nfc
from cilkit.errors import InputError, listing
from cilkit.progress import Advance, track

log = logging.getLogger(__name__)
LISTING = "Listing files"
_SYSTEM_NAMES = {
    *("__macosx", "icon\r", "network trash folder", "temporary items"),  # macOS
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "system volume information"),  # Windows
    *("$recycle.bin", "recycler"),
    *("@eadir", "@tmp", "@sharebin", "#recycle", "#snapshot"),  # Synology
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode"),  # QNAP
    *("~snapshot", "lost+found", "__pycache__"),
}


def is_image(path: Path) -> bool:
    """Whether the name is that of an image type that can be read."""
    return path.suffix.lower() in SUFFIXES


def is_hidden(name: str) -> bool:
    """Whether a listing leaves out a file or folder of this name."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def _unsorted(folder: Path) -> Iterator[tuple[str, bool]]:
    """The name of each entry that is not hidden, and whether it is a folder."""
    if isinstance(folder, ArchivePath):
        yield from ((e.name, e.is_dir()) for e in folder.iterdir() if not is_hidden(e.name))
        return
    with os.scandir(folder) as scan:
        for entry in scan:
            if not is_hidden(entry.name):
                # Unlike the entry's own test, Path's does not raise for a link to itself.
                yield entry.name, (Path(entry) if entry.is_symlink() else entry).is_dir()


def _visible(folder: Path, advance: Advance) -> dict[Path, bool]:
    """Each entry in natural order, and whether it is a folder."""
    is_folder = {}
    try:
        for name, kind in _unsorted(folder):
            is_folder[name] = kind
            advance(1)
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from None
    names = sorted(is_folder, key=lambda name: natural_key(nfc(name)))
    return {folder / name: is_folder[name] for name in names}


def entries(folder: Path) -> list[Path]:
    """The files and folders directly in the folder."""
    with track(LISTING, None) as advance:
        return list(_visible(folder, advance))


def files_by_folder(
    folder: Path, advance: Advance, above: frozenset[Path] = frozenset()
) -> Iterator[tuple[Path, Path | None]]:
    """Each file in or below the folder, after the folder that holds it.

    A folder that holds nothing at all is given with None.
    """
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return
    inside = _visible(folder, advance)
    if not inside:
        yield folder, None
    for entry, is_folder in inside.items():
        if is_folder:
            yield from files_by_folder(entry, advance, above | {real})
        else:
            yield folder, entry


def find_images(folder: Path) -> list[Path]:
    """Every image in or below the folder. An empty result is an error."""
    with track(LISTING, None) as advance:
        files = [file for _, file in files_by_folder(folder, advance) if file]
    images = [file for file in files if is_image(file)]
    if not images:
        raise InputError(no_images_message(folder, files))
    warn_of_other_files(folder, files)
    return images


def no_images_message(folder: Path, files: list[Path]) -> str:
    found = f", only {listing((file.name for file in files), 3)}" if files else ""
    return f"The folder {folder} holds no images{found}. Add JPEG or PNG files, or remove it."


def warn_of_other_files(folder: Path, files: list[Path]) -> None:
    """Name those of the folder's files that are not images."""
    others = [file for file in files if not is_image(file)]
    warn_of_dead_links(others)
    names = [file.name for file in others if file.exists()]
    if names:
        log.warning("Left out of %s, as not a known image type: %s.", folder, listing(names, 3))


def warn_of_dead_links(paths: list[Path]) -> None:
    for path in paths:
        if path.is_symlink() and not path.exists():
            log.warning(
                "Left out %s: it is a link to %s, which is not there. Mend it, or remove it.",
                path,
                path.readlink(),
            )


def files_near(folder: Path, depth: int, suffixes: Collection[str] = SUFFIXES) -> Iterator[Path]:
    """The images, or files of other types, down to `depth` folders below, in no order.

    This is a search, so a folder that cannot be listed is passed by.
    """
    endings = tuple(suffixes)
    with suppress(OSError):
        for name, is_folder in _unsorted(folder):
            if is_folder and depth:
                yield from files_near(folder / name, depth - 1, endings)
            elif not is_folder and name.lower().endswith(endings):
                yield folder / name
