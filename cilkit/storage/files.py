"""Writing files and folders whole or not at all, through a kill, a full disk or a second writer.

A writer holds its target's lock, writes under a hidden name beside the target, and then renames.
The hidden names of one target share a prefix, and their suffix says what they are:

    .lock       exists while a writer is at work, or after its kill
    .partial    a draft. It is dead if nobody holds the lock.
    .replaced   the earlier result, moved aside for the draft of the same name, which is whole
    .deleted    something that is being deleted

Readers take no lock, so they need no right to write.
"""

import errno
import hashlib
import json
import logging
import os
import re
import secrets
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import psutil

from cilkit.errors import InputError
from cilkit.storage import disk

log = logging.getLogger(__name__)
Value = TypeVar("Value")
DISK_IS_FULL = "Free some space there, or write to another disk."
_REMEDIES = {errno.ENOSPC: DISK_IS_FULL, errno.EDQUOT: DISK_IS_FULL}
_HIDDEN = re.compile(r"(\.cilkit-[0-9a-f]+)(-[0-9a-f]+)?\.(lock|partial|replaced|deleted)")
_SECONDS_OF_SILENCE = 5
_MOST_READS = 100  # on some network disks, a folder never looks the same twice


class WriteError(OSError):
    """A failed write. Its `filename` is the path that was asked for, never a hidden draft's."""

    def __str__(self) -> str:
        remedy = _REMEDIES.get(self.errno or 0, "Choose another --out.")
        return f"Cannot write {self.filename}: {self.strerror}. {remedy}"


def sha256(path: Path) -> str:
    """The hash of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """A short name for these values."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def typed_path(folder: Path, text: str) -> Path:
    """A path from a file that may have been written on Windows, or on a Mac, which decomposes é."""
    text = text.replace("\\", "/")
    for spelling in (text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)):
        with suppress(OSError):  # such as a name that is too long
            if (folder / spelling).exists():
                return folder / spelling
    return folder / text


def is_left_by_file_manager(name: str) -> bool:
    """Whether Finder or Explorer made this file by itself, so that it may go with its folder."""
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


def check_new_file(path: Path, suffix: str, force: bool, flag: str = "--out") -> None:
    """Refuse a path that cannot take a result of one file with this suffix."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in {suffix}.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Choose another {flag}, or add --force.")
    check_writable(path)


def check_writable(path: Path) -> None:
    """Refuse a path to which no file or folder can be renamed."""
    target = path.resolve()
    if _is_mount_point(target):
        if target.is_dir():
            remedy = f"Name a folder inside it, such as --out {path / 'result'}."
        else:
            remedy = "Mount the folder that holds it instead."
        raise InputError(f"{path} is a mount point, which a result cannot replace. {remedy}")
    nearest = next(folder for folder in target.parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write under {nearest}. Choose another --out.")


def _is_mount_point(target: Path) -> bool:
    if not os.path.exists(target):  # noqa: PTH110
        return False
    if os.path.ismount(target):
        return True
    # That test misses a folder or file that is bound from the same disk, as `docker -v` may do.
    return any(mount.mountpoint == str(target) for mount in psutil.disk_partitions(all=True))


def write_file(path: Path, data: bytes | memoryview, replace: bool = True) -> None:
    """Write one file whole. Without `replace`, a file that has appeared meanwhile is spared."""
    with writing(path):
        draft = draft_of(path)
        disk.store(draft, data)
        if not replace and path.exists():
            raise lost_race(path)
        draft.replace(path)


@contextmanager
def drafting(target: Path, check: Callable[[], None]) -> Iterator[Path]:
    """A folder to fill, which then becomes the target, unless `check` raises just before."""
    with writing(target):
        draft = draft_of(target)
        draft.mkdir()
        yield draft
        for file in draft.iterdir():
            disk.sync_file(file)
        check()
        publish(draft, target)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Be the target's only writer. Afterwards its drafts are gone, and its folder is synced."""
    folder = target.parent
    with _naming(target):
        disk.make_folder(folder)
        with _locked(folder, prefix(target), waiting_for=target):
            _finish_swap(target)
            clear_dead_drafts(folder, own=prefix(target))  # first, since they may fill the disk
            try:
                yield
                _sync_published(folder)
            finally:
                _clear(folder, prefix(target))


def publish(draft: Path, target: Path) -> None:
    """Put a whole folder in the target's place. Only for a caller that is `writing` it."""
    disk.sync_folder(draft)
    if not target.exists():
        disk.rename(draft, target)
    elif not disk.exchange(draft, target):
        aside = draft.with_suffix(".replaced")
        try:
            disk.rename(target, aside)
            disk.rename(draft, target)
        finally:
            if aside.exists() and not target.exists():
                disk.rename(aside, target)


def read_steadily(path: Path, read: Callable[[Path, Callable[[], bool]], Value]) -> Value:
    """What `read` makes of the folder, however often a writer replaces it meanwhile.

    `read` gets the place to look in, and a function that says whether that is still the same
    folder. If it fails when it is not, it is called again.
    """
    target = path.resolve()
    if not target.exists():
        recover(target)
    for _ in range(_MOST_READS):
        place = _whereabouts(target)
        is_same = partial(_is_still, target, place)
        try:
            return read(place[0], is_same)
        except (InputError, OSError):
            if is_same():
                raise
    return read(target, lambda: True)


def _whereabouts(target: Path) -> tuple[Path, tuple[int, int] | None]:
    """The folder that stands for the target just now, and what tells it from its successors."""
    folders = [target] if target.exists() else [*_drafts_in_mid_swap(target), target]
    for folder in folders:
        with suppress(FileNotFoundError, NotADirectoryError):
            status = folder.stat()
            return folder, (status.st_ino, status.st_ctime_ns)
    return target, None


def _is_still(target: Path, place: object) -> bool:
    return _whereabouts(target) == place


def recover(target: Path) -> None:
    """Finish the swap of a writer that was killed between its two renames."""
    if _drafts_in_mid_swap(target):
        # Its writer may be alive, or the folder read-only. A reader can do without.
        with suppress(OSError), _locked(target.parent, prefix(target)):
            _finish_swap(target)
            _clear(target.parent, prefix(target))


def _finish_swap(target: Path) -> None:
    for draft in _drafts_in_mid_swap(target):
        if target.exists():
            disk.delete(draft.with_suffix(".replaced"))
        else:
            disk.rename(draft, target)
            disk.sync_folder(target.parent)


def _drafts_in_mid_swap(target: Path) -> list[Path]:
    drafts = [aside.with_suffix(".partial") for aside in leftovers(target, "*.replaced")]
    return [draft for draft in drafts if draft.exists()]


def _sync_published(folder: Path) -> None:
    """The result is in place, so it would be untrue to say that nothing was saved."""
    try:
        disk.sync_folder(folder)
    except OSError as error:
        log.warning("Cannot sync %s (%s), so a power cut may undo this.", folder, error.strerror)


@contextmanager
def _locked(folder: Path, name: str, waiting_for: Path | None = None) -> Iterator[None]:
    """Unless it is `waiting_for` a target, it raises `TimeoutError` if the lock is taken."""
    from filelock import FileLock  # readers need not wait for its import

    file = folder / f"{name}.lock"
    lock = FileLock(file, poll_interval=0.005)
    try:
        lock.acquire(timeout=_SECONDS_OF_SILENCE if waiting_for else 0)
    except TimeoutError:
        if not waiting_for:
            raise
        log.warning("Waiting for another command, which is writing %s.", waiting_for)
        lock.acquire(poll_interval=0.1)
    except PermissionError:
        if waiting_for and file.exists():
            raise InputError(
                f"{file} is another user's. Delete it, unless they are writing {waiting_for}."
            ) from None
        raise
    try:
        yield
    finally:
        # While it is still held: filelock lets no waiter keep the lock of a deleted file.
        # Windows refuses, and there filelock deletes it itself.
        with suppress(OSError):
            file.unlink()
        lock.release()


def clear_dead_drafts(folder: Path, own: str | None = None) -> None:
    """Delete what killed writers left in a folder. `own` is a prefix whose lock the caller has."""
    for name in {match[1] for match in _hidden_in(folder)}:
        if name == own:
            _clear(folder, name)
        else:
            with suppress(OSError), _locked(folder, name):
                _clear(folder, name)


def _clear(folder: Path, name: str) -> None:
    """Only under the lock of this prefix."""
    paths = {folder / match[0] for match in _hidden_in(folder) if match[1] == name}
    for path in paths:
        # Half a swap is all that there is of its target, whose next reader or writer finishes it.
        is_mid_swap = {path.with_suffix(".partial"), path.with_suffix(".replaced")} <= paths
        if path.suffix != ".lock" and not is_mid_swap:
            try:
                disk.delete(path)
            except OSError as error:
                log.warning("Cannot delete %s (%s). Please delete it.", path, error.strerror)


def _hidden_in(folder: Path) -> list[re.Match[str]]:
    try:
        return [match for name in os.listdir(folder) if (match := _HIDDEN.fullmatch(name))]  # noqa: PTH208
    except OSError:  # it is gone, or may be written but not listed
        return []


def tidy_up(target: Path) -> None:
    """Delete the drafts and earlier results beside a target that has been written."""
    with writing(target):
        pass


def lost_race(path: Path) -> InputError:
    """The error for a command that another one has beaten to its target."""
    return InputError(
        f"Another command wrote {path} meanwhile, and its result stays. This one saved nothing: "
        "repeat it, with another --out if you want both results."
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The system's error for a full disk names no file, and others name the hidden draft."""
    try:
        yield
    except OSError as error:
        # Callers may catch PermissionError and its like by their type, so those keep it.
        kind = WriteError if type(error) is OSError else type(error)
        raise kind(error.errno, error.strerror or str(error), str(path)) from None


def discard(target: Path, pattern: str) -> None:
    """Delete the target's `leftovers` that match the pattern."""
    for leftover in leftovers(target, pattern):
        delete_beside(target, leftover)


def delete_beside(target: Path, folder: Path) -> None:
    """It is renamed first, so that neither a kill nor a writer leaves half of it under its name."""
    with suppress(OSError):
        disk.delete(folder.rename(draft_of(target).with_suffix(".deleted")))


def leftovers(target: Path, pattern: str) -> list[Path]:
    """What writers of this target left beside it, if its name ends as the glob says."""
    return list(target.parent.glob(f"{prefix(target)}-{pattern}"))


def prefix(target: Path) -> str:
    """How the hidden names beside a target begin. A hash keeps them short and safe to glob."""
    return f".cilkit-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]}"


def draft_of(target: Path) -> Path:
    """A new name for a draft. Only for a caller that is `writing` the target."""
    return target.with_name(f"{prefix(target)}-{secrets.token_hex(6)}.partial")
