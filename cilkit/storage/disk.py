"""What cilkit asks of a disk, where systems differ: syncing, protecting, renaming and deleting."""

import ctypes
import errno
import os
import shutil
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_CANNOT_SYNC_FOLDERS = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF)
_CURRENT_FOLDER = -100  # Linux's AT_FDCWD
_EXCHANGE = 2  # Linux's RENAME_EXCHANGE, and macOS's RENAME_SWAP
_SECONDS_FOR_READERS = 30


def store(path: Path, data: bytes | memoryview) -> None:
    """Write through to the disk."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_file(path: Path) -> None:
    """For a file that a library wrote."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make its names outlast a power cut, if the disk can."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except PermissionError:  # Windows opens no folder
        pass
    except OSError as error:
        if error.errno not in _CANNOT_SYNC_FOLDERS:
            raise


def make_folder(folder: Path) -> None:
    """With any parents that it lacks."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for each in new:
        sync_folder(each.parent)


def protect(file: Path) -> None:
    """Make it read-only, under all of its names."""
    with suppress(OSError):  # a disk that has no permissions
        if (mode := file.stat().st_mode) & _WRITABLE:
            file.chmod(stat.S_IMODE(mode) & ~_WRITABLE)


def exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. False if the system or the disk cannot."""
    if sys.platform == "win32":
        return False
    system = ctypes.CDLL(None)
    first, second = os.fsencode(one), os.fsencode(other)
    if hasattr(system, "renameat2"):
        return not system.renameat2(_CURRENT_FOLDER, first, _CURRENT_FOLDER, second, _EXCHANGE)
    return hasattr(system, "renamex_np") and not system.renamex_np(first, second, _EXCHANGE)


def rename(old: Path, new: Path) -> None:
    """Windows refuses while a reader has one of the folder's files open, which is never long."""
    deadline = time.monotonic() + (_SECONDS_FOR_READERS if sys.platform == "win32" else 0)
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            old.rename(new)
            return
        time.sleep(0.02)
    old.rename(new)


def delete(path: Path) -> None:
    """A file or a folder, read-only or not, if it is there."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            with suppress(OSError):  # it may be another user's
                path.chmod(stat.S_IRWXU)
            for entry in path.iterdir():
                delete(entry)
            path.rmdir()
            return
        if sys.platform == "win32":  # elsewhere this would unprotect its other names for nothing
            path.chmod(stat.S_IWRITE)
        path.unlink()


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # another disk, or one without links
        shutil.copyfile(source, target)
        sync_file(target)
