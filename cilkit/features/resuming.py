"""The checkpoint of a long pass: the features so far, since all that follows them is quick."""

import io
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from cilkit.errors import InputError
from cilkit.features.embedded import Embedded
from cilkit.runtime import ranks
from cilkit.storage.files import write_file


class SavedFeatures:
    """Writes a numbered file into `folder` every `interval` seconds. Only the leader needs it."""

    def __init__(self, folder: Path, interval: float) -> None:
        self.earlier: list[Embedded] = []
        self.earlier_seconds = 0.0  # what the interrupted runs spent
        self._folder = folder
        self._interval = interval
        self._waiting: list[Embedded] = []
        self._files = 0
        self._is_resumed = False
        self._last_save = time.monotonic()

    def load(self) -> bool:
        """Take up what an interrupted run saved. Returns whether there was anything."""
        for embedded, seconds in ranks.by_leader(self._read):
            self.earlier.append(embedded)
            self.earlier_seconds += seconds
        self._files = len(self.earlier)
        self._is_resumed = True
        return ranks.by_leader(lambda: any(self._folder.rglob("features-0")))

    def beside(self, name: str) -> "SavedFeatures":
        """For a further pass of the same command."""
        other = SavedFeatures(self._folder / name, self._interval)
        if self._is_resumed:
            other.load()
            self.earlier_seconds += other.earlier_seconds
        return other

    def add(self, embedded: Embedded) -> None:
        self._waiting.append(embedded)
        seconds = time.monotonic() - self._last_save
        if seconds < self._interval or not ranks.leads():
            return
        part = Embedded.joined(self._waiting, embedded.features.shape[1])
        content = io.BytesIO()
        views = np.array(list(part.views.values()))
        np.savez(
            content, features=part.features, viewed=list(part.views), views=views, seconds=seconds
        )
        # A command that finishes first with the same --out deletes the folder, perhaps right now.
        with suppress(FileNotFoundError):
            (self._folder / f"features-{self._files + 1}").unlink(missing_ok=True)  # another run's
            write_file(self._folder / f"features-{self._files}", content.getbuffer())
        self._files += 1
        self._waiting = []
        self._last_save = time.monotonic()

    def _read(self) -> list[tuple[Embedded, float]]:
        parts: list[tuple[Embedded, float]] = []
        while (file := self._folder / f"features-{len(parts)}").exists():
            try:
                with np.load(file) as stored:
                    views = dict(zip(stored["viewed"].tolist(), stored["views"], strict=True))
                    parts.append((Embedded(stored["features"], views), float(stored["seconds"])))
            except (ValueError, EOFError, zipfile.BadZipFile):
                raise InputError(f"{file} is damaged. Drop --resume to start again.") from None
        return parts
