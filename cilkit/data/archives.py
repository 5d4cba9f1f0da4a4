"""Zip files as read-only folders. Nothing is unpacked, so no photo can stay behind on the disk."""

import errno
import io
import os
import stat
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PosixPath, WindowsPath
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

from cilkit.errors import InputError

ZIP_SUFFIXES = (".zip", ".tm")  # the second is a project of Teachable Machine
MOST_ENTRIES = 500_000
MOST_BYTES_AT_ONCE = 2**30  # an entry is unpacked into memory
_MOST_GROWTH = 100  # photos hardly shrink in a zip
_BYTES_THAT_MAY_GROW_MORE = 2**28
_MOST_LEVELS = 100
_NAME_IS_UTF8 = 0x800
_IS_ENCRYPTED = 0x1
_UNPACK = "Unpack it, and give the folder."

Place = tuple[str, ...]  # the folders and the name of something in an archive

if TYPE_CHECKING:
    _SystemPath = Path
else:  # before Python 3.12, Path itself cannot be subclassed
    _SystemPath = WindowsPath if os.name == "nt" else PosixPath


class Archive:
    """A file that holds files: the size of each, and the way to read it."""

    def __init__(
        self, file: Path, sizes: Mapping[Place, int], read: Callable[[Place], bytes]
    ) -> None:
        self.file = file
        self.root = os.path.abspath(file) + os.sep  # noqa: PTH100
        self.status = file.stat()
        self.sizes = sizes
        self.folders: dict[Place, set[str]] = {(): set()}
        self._read = read
        self._lock = threading.Lock()
        for place in sizes:
            for depth, name in enumerate(place):
                self.folders.setdefault(place[:depth], set()).add(name)

    def read(self, place: Place) -> bytes:
        with self._lock:
            return self._read(place)

    def as_folder(self) -> Path:
        # A path hands only its class on to the paths that are made from it.
        return type("ArchivePath", (ArchivePath,), {"archive": self})(self.file)


class ArchivePath(_SystemPath):
    """Such as `export.zip/cat/1.jpg`. One that leads out of the archive is an ordinary path."""

    archive: ClassVar[Archive]

    def _place(self) -> Place | None:
        # Not resolved, since the system cannot look into a file.
        own, root = os.path.abspath(self) + os.sep, self.archive.root  # noqa: PTH100
        return tuple(own[len(root) :].split(os.sep)[:-1]) if own.startswith(root) else None  # noqa: PTH206

    def _outside(self) -> Path:
        """The archive may itself lie in another."""
        return type(self.archive.file)(self)

    def stat(self, **options: Any) -> Any:
        place = self._place()
        if place is None:
            return self._outside().stat(**options)
        if place not in self.archive.folders and place not in self.archive.sizes:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        return SimpleNamespace(
            st_mode=stat.S_IFDIR if place in self.archive.folders else stat.S_IFREG,
            st_size=self.archive.sizes.get(place, 0),
            st_ino=self.archive.status.st_ino,
            st_mtime_ns=self.archive.status.st_mtime_ns,
        )

    def _kind(self) -> int | None:
        with suppress(OSError, ValueError):
            return stat.S_IFMT(self.stat().st_mode)
        return None

    def exists(self, **options: Any) -> bool:
        return self._kind() is not None

    def is_dir(self, **options: Any) -> bool:
        return self._kind() == stat.S_IFDIR

    def is_file(self, **options: Any) -> bool:
        return self._kind() == stat.S_IFREG

    def is_symlink(self) -> bool:
        return False

    def iterdir(self) -> Iterator[Any]:  # type: ignore[override]
        place = self._place()
        if place is None:
            return self._outside().iterdir()
        return (self / name for name in self.archive.folders.get(place, ()))

    def open(self, mode: str = "r", *rest: Any, **options: Any) -> Any:
        place = self._place()
        if place is None:
            return self._outside().open(mode, *rest, **options)
        if place not in self.archive.sizes:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        content = io.BytesIO(self.archive.read(place))
        return content if "b" in mode else io.TextIOWrapper(content, options.get("encoding"))


def is_zip(path: Path) -> bool:
    return path.suffix.lower() in ZIP_SUFFIXES and path.is_file()


def open_zip(file: Path) -> Path:
    """The zip as a folder of the same name."""
    try:
        _check_count(file, _stated_count(file))
        zipped = zipfile.ZipFile(file.open("rb") if isinstance(file, ArchivePath) else file)
    except (OSError, ValueError, NotImplementedError, struct.error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {file} as a zip ({error}). Fetch it again.") from None
    _check_count(file, len(zipped.infolist()))
    entries = _entries(file, zipped)
    sizes = {place: entry.file_size for place, entry in entries.items()}
    if sum(sizes.values()) > _BYTES_THAT_MAY_GROW_MORE + _MOST_GROWTH * file.stat().st_size:
        raise InputError(
            f"{file} would unpack to {sum(sizes.values()) / 2**30:.1f} GiB, which is over the "
            f"limit of {_MOST_GROWTH} times its size. If you trust it: {_UNPACK.lower()}"
        )

    @lru_cache(1)  # a file is hashed and then decoded
    def read(place: Place) -> bytes:
        try:
            with zipped.open(entries[place]) as entry:
                return entry.read(sizes[place])  # no more than it claims to hold
        except (EOFError, ValueError, NotImplementedError, zlib.error, zipfile.BadZipFile):
            raise OSError(errno.EIO, "the zip is damaged there") from None

    return Archive(file, sizes, read).as_folder()


def _stated_count(file: Path) -> int:
    """What a large zip says at its end. Listing millions of entries would take long."""
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - 2**17))
        _, found, record = stream.read().rpartition(b"PK\x06\x06")
    is_real = found and record[52:56] == b"PK\x06\x07"
    return int.from_bytes(record[28:36], "little") if is_real else 0


def _check_count(file: Path, count: int) -> None:
    if count > MOST_ENTRIES:
        raise InputError(f"{file} is over the limit of {MOST_ENTRIES:,} entries. {_UNPACK}")


def _entries(file: Path, zipped: zipfile.ZipFile) -> dict[Place, zipfile.ZipInfo]:
    entries: dict[Place, zipfile.ZipInfo] = {}
    for entry in zipped.infolist():
        name = _name_of(entry).replace("\\", "/")
        place = tuple(part for part in name.split("/") if part not in ("", "."))
        if name.endswith("/") or not place:
            continue
        if len(place) > _MOST_LEVELS:
            raise InputError(
                f"{file} is over the limit of {_MOST_LEVELS} levels of folders. {_UNPACK}"
            )
        if ".." in place:
            raise InputError(f"{file} holds {name[:200]!r}, which leads out of it. Zip it anew.")
        if entry.flag_bits & _IS_ENCRYPTED:
            raise InputError(f"{file} needs a password. {_UNPACK}")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{file} is compressed by another method than deflate. {_UNPACK}")
        if entry.file_size > MOST_BYTES_AT_ONCE:
            raise InputError(f"{name!r} in {file} is over the limit of 1 GiB an entry. {_UNPACK}")
        if entries.setdefault(place, entry).CRC != entry.CRC:
            raise InputError(f"{file} holds two different files called {name!r}. {_UNPACK}")
    return entries


def _name_of(entry: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so, and Python then takes it for code page 437."""
    if entry.flag_bits & _NAME_IS_UTF8 or entry.filename.isascii():
        return entry.filename
    return entry.orig_filename.encode("cp437").decode(errors="surrogateescape")
