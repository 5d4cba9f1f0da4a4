"""`--feature-cache`: feature vectors on disk, by the image's content and the backbone."""

import errno
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cilkit.errors import InputError
from cilkit.storage.files import DISK_IS_FULL

_APPLICATION_ID = int.from_bytes(b"cilk")
_TABLE = """CREATE TABLE IF NOT EXISTS features (
    image TEXT, backbone TEXT, vector BLOB, checksum INTEGER, PRIMARY KEY (image, backbone))"""


class FeatureCache:
    """One SQLite file, so that a kill or a second command at once does no harm."""

    def __init__(self, path: Path | None) -> None:
        """Without a path, it is in memory."""
        self._path = path
        self._absolute = path.absolute() if path else ":memory:"
        self._by_process: dict[int, tuple[threading.Lock, sqlite3.Connection]] = {}
        if path:
            with self._naming():
                path.parent.mkdir(parents=True, exist_ok=True)
        with self._using() as database:
            database.execute("BEGIN")  # both answers must be of one moment
            (owner,) = database.execute("PRAGMA application_id").fetchone()
            has_tables = database.execute("SELECT 1 FROM sqlite_master").fetchone()
            if has_tables and owner != _APPLICATION_ID:
                raise sqlite3.DatabaseError("it is another program's database")
        if has_tables:
            return
        with self._using() as database:
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute(_TABLE)

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            remedy = DISK_IS_FULL if _disk_is_full(error) else "Name a new file."
            raise InputError(
                f"Cannot use {self._path} as a feature cache: {error}. {remedy}"
            ) from None

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._naming():
            if os.getpid() not in self._by_process:  # a connection must not cross a fork
                connection = sqlite3.connect(self._absolute, timeout=60, check_same_thread=False)
                self._by_process[os.getpid()] = (threading.Lock(), connection)
            lock, database = self._by_process[os.getpid()]
            with lock, database:
                yield database

    def has_read(self, image: str) -> bool:
        """Whether an image with this hash was decoded before, for any backbone."""
        with self._using() as database:
            found = database.execute("SELECT 1 FROM features WHERE image = ?", (image,))
            return found.fetchone() is not None

    def get(self, backbone: str, image: str) -> bytes | None:
        """The vector for these two hashes, or None if it is missing or damaged."""
        query = "SELECT vector, checksum FROM features WHERE image = ? AND backbone = ?"
        with self._using() as database:
            row = database.execute(query, (image, backbone)).fetchone()
        if row is None:
            return None
        vector, checksum = row
        return vector if zlib.crc32(vector) == checksum else None

    def put(self, backbone: str, vectors: Iterable[tuple[str, bytes]]) -> None:
        """Store pairs of an image's hash and its vector, all or none."""
        rows = [(image, backbone, vector, zlib.crc32(vector)) for image, vector in vectors]
        with self._using() as database:
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", rows)


def cache_at(path: Path | None) -> FeatureCache | None:
    return FeatureCache(path) if path else None


def _disk_is_full(error: sqlite3.Error | OSError) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
