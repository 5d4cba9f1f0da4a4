"""One file of an artifact, which stays readable whatever then happens to its folder."""

from __future__ import annotations

import hashlib
import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cilkit.errors import InputError

if TYPE_CHECKING:
    import numpy as np

_SMALL_BYTES = 2 * 2**20  # a smaller file is held in memory, and takes no descriptor
_CHUNK_BYTES = 8 * 2**20

# A file's disk, inode, size and time of writing. Its ctime would change with every hard link.
_Identity = tuple[int, int, int, int]
# The large files that this process has hashed. Versions of a model share their backbone's.
_verified: set[tuple[_Identity, str]] = set()
_in_use: weakref.WeakValueDictionary[_Identity, _Handle | _Copy] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class StoredFile:
    """It may be read from several threads, and after a fork."""

    path: Path  # where it was last seen, for linking to it
    sha256: str
    size: int
    _source: _Handle | _Copy = field(repr=False, compare=False)

    @classmethod
    def open(cls, path: Path, sha256: str) -> StoredFile:
        """Take hold of a file that should have this hash. `is_whole` says whether it has."""
        with path.open("rb") as file:
            identity = _identity(file.fileno())
            size = identity[2]
            if size < _SMALL_BYTES:
                return cls(path, sha256, size, _Copy(file.read(), identity))
            source = _in_use.get(identity) if (identity, sha256) in _verified else None
            if source is None:
                may_hold = _may_hold_another_descriptor()
                source = _Handle(file.fileno()) if may_hold else _Copy(file.read(), identity)
                _in_use[identity] = source
        return cls(path, sha256, size, source)

    def is_whole(self) -> bool:
        if (self._source.identity, self.sha256) in _verified:
            return True
        found = hashlib.sha256()
        for chunk in self._source.chunks(_CHUNK_BYTES):
            found.update(chunk)
        if found.hexdigest() != self.sha256:
            return False
        self.trust()
        return True

    def trust(self) -> None:
        """Take its hash as checked, as the process that has just written it may."""
        if self.size >= _SMALL_BYTES:
            _verified.add((self._source.identity, self.sha256))

    def read(self) -> bytes:
        content = b"".join(self._source.chunks(self.size))
        # Another program may have written into it since it was opened.
        if isinstance(self._source, _Handle) and not self.is_whole():
            raise InputError(f"{self.path} is damaged: its hash differs. Restore a copy.")
        return content

    def tensors(self) -> dict[str, np.ndarray]:
        from cilkit.storage.arrays import from_bytes

        return from_bytes(self.read())


class _Handle:
    """An open file, which is closed when nothing refers to it any more."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def __reduce__(self) -> tuple[object, ...]:
        """A descriptor means nothing to another process, and a copy would not keep it open."""
        return _Copy, (b"".join(self.chunks(_CHUNK_BYTES)), self.identity)

    @property
    def identity(self) -> _Identity:
        return _identity(self._descriptor)

    def chunks(self, size: int) -> Iterator[bytes]:
        offset = 0  # not the descriptor's own, which threads and forked processes share
        while chunk := os.pread(self._descriptor, min(size, 2**30), offset):
            offset += len(chunk)
            yield chunk


@dataclass
class _Copy:
    """A file's content in memory."""

    content: bytes
    identity: _Identity

    def chunks(self, size: int) -> Iterator[bytes]:
        yield self.content


def _identity(descriptor: int) -> _Identity:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _may_hold_another_descriptor() -> bool:
    if os.name == "nt":  # there, a folder that has an open file cannot be renamed
        return False
    return len(_in_use) < os.sysconf("SC_OPEN_MAX") // 2
