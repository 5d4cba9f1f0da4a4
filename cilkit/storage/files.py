"""Writing files and folders whole or not at all, through a kill, a full disk or a second writer.

A result is written under a hidden name beside its target, and then renamed. The hidden names of
one target share a prefix, and their suffix says what they are:

    .partial    a draft that is being written
    .replaced   the earlier result, moved aside for the draft of the same name
    .deleted    either of them, while it is being deleted
"""

import errno
import hashlib
import json
import os
import secrets
import shutil
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from cilkit.errors import InputError

DISK_IS_FULL = "Free some space there, or write to another disk."
_REMEDIES = {errno.ENOSPC: DISK_IS_FULL, errno.EDQUOT: DISK_IS_FULL}
_MOST_RENAMES = 100  # two are enough, unless other writers keep coming between them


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


def store(path: Path, data: bytes | memoryview) -> None:
    """Write through to the disk."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_file(path: Path, data: bytes | memoryview, replace: bool = True) -> None:
    """Write one file whole. Without `replace`, a file that has appeared meanwhile is spared."""
    draft = _hidden_name(path, ".partial")
    with _naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            store(draft, data)
            if not replace and path.exists():
                raise lost_race(path)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def drafting(target: Path, check: Callable[[], None]) -> Iterator[Path]:
    """A folder to fill, which then becomes the target.

    If something is at the target by then, `check` is called, and raises if that must stay.
    """
    draft = _hidden_name(target, ".partial")
    with _naming(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.mkdir()
        try:
            yield draft
            _rename(draft, target, check)
        except BaseException as error:
            _put_back(draft.with_suffix(".replaced"), target)
            # The writer who finishes first deletes all other drafts.
            draft_was_deleted = target.parent.exists() and not draft.exists()
            if isinstance(error, FileNotFoundError) and draft_was_deleted:
                raise lost_race(target) from None
            shutil.rmtree(draft, ignore_errors=True)
            raise
    tidy_up(target)


def tidy_up(target: Path) -> None:
    """Delete the drafts and earlier results beside a target that has been written."""
    discard(target, "*.partial")
    # A rival may have just moved the new result aside. It will put that back, having no draft.
    # So an aside is known to be out of date only if the target is seen after it.
    asides = leftovers(target, "*.replaced")
    if target.exists():
        _delete(asides, target)
    discard(target, "*.deleted")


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


def _rename(draft: Path, target: Path, check: Callable[[], None]) -> None:
    """A rename never replaces a folder with content, so a faster writer is always noticed."""
    aside = draft.with_suffix(".replaced")
    for _ in range(_MOST_RENAMES):
        try:
            draft.rename(target)
            return
        except OSError as error:
            # Windows says that a folder exists with a code of its own, so ask the disk too.
            is_taken = error.errno in (errno.ENOTEMPTY, errno.EEXIST) or target.exists()
            if not is_taken:
                raise
            # A faster writer has deleted this draft, or taken the place that this one had freed.
            if not draft.exists() or aside.exists():
                raise lost_race(target) from None
        # Another writer may move the target aside at any moment. Then the way is free.
        with suppress(FileNotFoundError):
            check()
            target.rename(aside)
    raise lost_race(target)


def recover(target: Path) -> None:
    """Put back a result that a writer had moved aside when it was killed."""
    if target.exists():
        return
    for aside in leftovers(target, "*.replaced"):
        if aside.with_suffix(".partial").exists():  # so its successor never arrived
            _put_back(aside, target)


def _put_back(aside: Path, target: Path) -> None:
    with suppress(OSError):  # nothing was moved aside, or another result has the place by now
        aside.rename(target)


def discard(target: Path, pattern: str) -> None:
    """Delete the target's `leftovers` that match the pattern."""
    _delete(leftovers(target, pattern), target)


def leftovers(target: Path, pattern: str) -> list[Path]:
    """What writers of this target left beside it, if its name ends as the glob says."""
    return list(target.parent.glob(f"{prefix(target)}-{pattern}"))


def _delete(paths: list[Path], target: Path) -> None:
    for leftover in paths:
        with suppress(OSError):
            # Renamed first, so that a writer who is still at work cannot publish half of it.
            doomed = leftover.rename(_hidden_name(target, ".deleted"))
            if doomed.is_dir():
                shutil.rmtree(doomed)
            else:
                doomed.unlink()


def prefix(target: Path) -> str:
    """How the hidden names beside a target begin. A hash keeps them short and safe to glob."""
    return f".cilkit-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]}"


def _hidden_name(target: Path, suffix: str) -> Path:
    return target.with_name(f"{prefix(target)}-{secrets.token_hex(6)}{suffix}")
