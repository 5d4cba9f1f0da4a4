"""The photos of `--inbox`. Each is embedded once, in the background, and is never changed."""

import hashlib
import logging
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from cilkit import api
from cilkit.server.messages import Unreadable
from cilkit.server.network import Network

log = logging.getLogger(__name__)
_PHOTOS_A_BATCH = 8
_SECONDS_BETWEEN_LOOKS = 2


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # within the inbox
    id: str  # it changes with the file, so an answer never goes to a photo that was not seen


@dataclass(frozen=True)
class Photo:
    file: File
    features: api.Embeddings  # one row

    @property
    def hash(self) -> int:
        """Of its content, as the model knows it."""
        assert self.features.photos
        return self.features.photos[0]


@dataclass(frozen=True)
class Contents:
    """The inbox at one moment."""

    photos: dict[str, Photo]  # by id
    unreadable: list[Unreadable]
    reading: bool
    found: int
    version: int  # it rises whenever `photos` changes


class Inbox:
    def __init__(self, folder: Path, network: Network) -> None:
        self.folder = folder
        self._root = folder.resolve()
        self._network = network
        self._lock = threading.Lock()
        self._photos: dict[str, Photo] = {}
        self._unreadable: dict[str, Unreadable] = {}
        self._found = 0
        self._reading = True
        self._version = 0
        self._watched = threading.Event()
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, name="inbox", daemon=True)

    def start(self) -> None:
        self._reader.start()

    def close(self) -> None:
        self._closing.set()
        self._watched.set()
        self._reader.join()

    def contents(self) -> Contents:
        """What has been read so far. Asking also makes it look for new photos."""
        self._watched.set()
        with self._lock:
            unreadable = list(self._unreadable.values())
            return Contents(
                dict(self._photos), unreadable, self._reading, self._found, self._version
            )

    def photo(self, id: str) -> Photo | None:
        with self._lock:
            return self._photos.get(id)

    def path(self, id: str) -> Path | None:
        """None if the photo is gone or has changed."""
        photo = self.photo(id)
        return photo.file.path if photo and self._is_unchanged(photo.file) else None

    def _keep_reading(self) -> None:
        while not self._closing.is_set():
            self._read_new_files()
            self._closing.wait(_SECONDS_BETWEEN_LOOKS)
            self._watched.wait()
            self._watched.clear()

    def _read_new_files(self) -> None:
        files = {file.id: file for file in map(self._file, api.list_images(self._root)) if file}
        with self._lock:
            if gone := self._photos.keys() - files.keys():
                self._photos = {id: photo for id, photo in self._photos.items() if id not in gone}
                self._version += 1
            self._unreadable = {id: why for id, why in self._unreadable.items() if id in files}
            known = self._photos.keys() | self._unreadable.keys()
            new = [file for id, file in files.items() if id not in known]
            self._found = len(files)
            self._reading = bool(new)
        for start in range(0, len(new), _PHOTOS_A_BATCH):
            if self._closing.is_set():
                return
            self._read(list(filter(self._is_unchanged, new[start : start + _PHOTOS_A_BATCH])))
        with self._lock:
            self._reading = False

    def _read(self, files: list[File]) -> None:
        if not files:
            return
        try:
            embedded = self._network.embed([file.path for file in files])
        except Exception as error:  # whatever it is, the page must say so, and not wait for ever
            if len(files) > 1:
                for file in files:
                    self._read([file])
            else:
                cause = api.why_unreadable(files[0].path) or str(error)
                with self._lock:
                    self._unreadable[files[0].id] = Unreadable(files[0].name, cause)
            return
        with self._lock:
            for file, features in zip(files, embedded, strict=True):
                self._photos[file.id] = Photo(file, features)
            self._version += 1

    def _file(self, path: Path) -> File | None:
        """None for what is no ordinary file inside the inbox, such as a link that leads out."""
        try:
            real = path.resolve(strict=True)
            status = real.stat()
        except (OSError, RuntimeError):  # it is gone, or is a loop of links
            return None
        if not real.is_relative_to(self._root):
            log.warning("Left out %s: it is a link that leads out of the inbox.", path)
            return None
        if not real.is_file():
            return None
        within = path.relative_to(self._root).as_posix()
        marks = (within, status.st_size, status.st_mtime_ns)
        name = os.fsencode(within).decode(errors="replace")
        return File(path, name, hashlib.sha256(ascii(marks).encode()).hexdigest()[:20])

    def _is_unchanged(self, file: File) -> bool:
        return self._file(file.path) == file
