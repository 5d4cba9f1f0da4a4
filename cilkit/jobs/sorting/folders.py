"""The folders of `predict --sort-into`. No photo is ever moved or overwritten."""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from cilkit.data.folders import LISTING, files_by_folder, is_image
from cilkit.data.sorted_folders import UNSURE, group_number
from cilkit.errors import InputError
from cilkit.progress import track
from cilkit.storage.artifact import MANIFEST
from cilkit.storage.disk import sync_file
from cilkit.storage.files import WriteError, clear_dead_drafts, draft_of, sha256, writing

log = logging.getLogger(__name__)
_ANY_PHOTO = "photo"  # one lock and one name for drafts serve all of a folder's photos
_LONGEST_STEM = 200  # in bytes, to leave room for a number


def check(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that cannot take the photos."""
    target = folder.resolve()
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot make folders under {nearest}. Choose another --sort-into.")
    if (target / MANIFEST).exists():
        raise InputError(f"{folder} is an artifact's folder. Choose another --sort-into.")
    for source in inputs:
        if (source if source.is_dir() else source.parent).resolve().is_relative_to(target):
            raise InputError(
                f"{source} is already in {folder}, and photos are never moved. Choose another "
                "--sort-into."
            )


def next_group_number(folder: Path) -> int:
    """An earlier run's groups are of other things, so the new ones must not join them."""
    names = [entry.name for entry in folder.iterdir()] if folder.exists() else []
    return 1 + max((group_number(name) or 0 for name in names), default=0)


def fill(folder: Path, places: Mapping[Path, str]) -> None:
    """Put each photo in the subfolder of its place's name, unless `folder` already has it."""
    earlier = _Earlier(folder)
    by_place = defaultdict(list)
    for photo, place in places.items():
        by_place[place].append(photo)
    placed = []
    with track("Sorting", len(places)) as advance:
        for place, photos in by_place.items():
            new = [photo for photo in photos if not earlier.has(photo)]
            advance(len(photos) - len(new))
            if new:
                _place_all(new, folder / place, advance)
                placed += [place] * len(new)
    for subfolder in [*folder.glob("*/"), *folder.glob(f"{UNSURE}/*/")]:
        clear_dead_drafts(subfolder)

    unknown = [place for place in placed if group_number(place) is not None]
    log.info("Sorted %d of %d photos into %s.", len(placed), len(places), folder)
    if len(placed) < len(places):
        log.info("The others were there already, and stay where they are.")
    if unsure := sum(place.startswith(f"{UNSURE}/") for place in placed):
        log.info(
            "Unsure: %d, in %s under their likeliest class. Move each to its right class: until "
            "then learn passes over it.",
            unsure,
            folder / UNSURE,
        )
    if unknown:
        log.info(
            "Unknown: %d. Rename each group, from %s on, after its class: until then learn "
            "passes over it.",
            len(unknown),
            folder / min(unknown, key=lambda name: (len(name), name)),
        )


class _Earlier:
    """The photos of an earlier run, which the user may have moved to their right class since."""

    def __init__(self, folder: Path) -> None:
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._hashes_of_size = cache(lambda size: set(map(sha256, self._by_size[size])))
        if not folder.exists():
            return
        with track(LISTING, None) as advance:
            for _, file in files_by_folder(folder, advance):
                if file and is_image(file) and file.is_file():
                    self._by_size[file.stat().st_size].append(file)

    def has(self, photo: Path) -> bool:
        size = photo.stat().st_size
        return size in self._by_size and sha256(photo) in self._hashes_of_size(size)


def _place_all(photos: Sequence[Path], folder: Path, advance: Callable[[int], None]) -> None:
    try:
        with writing(folder / _ANY_PHOTO):
            for photo in photos:
                _place(photo, folder)
                advance(1)
    except WriteError as error:
        raise OSError(
            f"Cannot write into {folder}: {error.strerror}. Free some space there, or choose "
            "another --sort-into. The same command then sorts the remaining photos."
        ) from None


def _place(photo: Path, folder: Path) -> None:
    for target in _names(photo, folder):
        if os.path.lexists(target):
            continue
        try:
            target.hardlink_to(photo.resolve())
        except FileExistsError:
            continue
        except OSError:  # another disk, or one without links
            _copy(photo, target)
        return


def _names(photo: Path, folder: Path) -> Iterator[Path]:
    """Two cameras both have an IMG_0001.jpg."""
    yield folder / photo.name
    stem = os.fsencode(photo.stem)[:_LONGEST_STEM].decode(errors="ignore")
    for number in count(2):
        yield folder / f"{stem}-{number}{photo.suffix}"


def _copy(photo: Path, target: Path) -> None:
    """Under a hidden name first, so that a kill leaves no half of a photo."""
    draft = draft_of(target.with_name(_ANY_PHOTO))
    shutil.copyfile(photo, draft)
    sync_file(draft)
    with suppress(OSError):  # some disks refuse to set a file's times or permissions
        shutil.copystat(photo, draft)
    draft.rename(target)
