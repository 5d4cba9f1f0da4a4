"""Noticing that a folder has been written, without reading its files."""

import os
from pathlib import Path


class Watched:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._last: object = self._listing()

    def has_changed(self) -> bool:
        """Since the last time that this was asked."""
        earlier, self._last = self._last, self._listing()
        return earlier != self._last

    def forget(self) -> None:
        """So that it next counts as changed."""
        self._last = object()

    def _listing(self) -> object:
        """Of every file, since a folder that is being copied is whole only with its last."""
        if self._folder is None:
            return None
        try:
            with os.scandir(self._folder) as entries:
                files = {entry.name: entry.stat() for entry in entries}
        except OSError:
            return None
        return {name: (file.st_ino, file.st_size, file.st_mtime_ns) for name, file in files.items()}
