"""The photos of the inbox that a person has set aside. The marks go in a file beside `--out`.

It has each photo's hash, and not its name, so a mark follows a file that is moved.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from fastapi import HTTPException
from pydantic import TypeAdapter, ValidationError

from cilkit import api
from cilkit.server.messages import Mark

_STORED = TypeAdapter(dict[int, Mark])


class Marks:
    def __init__(self, out: Path | None) -> None:
        folder = out and out.resolve()
        self._file = folder and folder.with_name(f"{folder.name}.marks.json")
        self.of_photo: Mapping[int, Mark] = self._read()  # replaced whole, so readers need no lock

    def set(self, changes: Mapping[int, Mark | None]) -> None:
        """None takes a photo's mark off. It is on disk when this returns."""
        earlier = self._read() if self._file else self.of_photo  # another service may share it
        marks = {photo: mark for photo, mark in {**earlier, **changes}.items() if mark}
        if self._file and marks != earlier:
            try:
                _write(self._file, json.dumps(marks))
            except OSError as error:
                cause = f"Cannot write {self._file.name}: {error.strerror}."
                raise HTTPException(507, f"This was not saved. {cause}") from None
        self.of_photo = marks

    def _read(self) -> dict[int, Mark]:
        if self._file is None or not self._file.exists():
            return {}
        try:
            return _STORED.validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            raise api.InputError(
                f"Cannot read {self._file.name}, the list of photos that were set aside. Restore "
                "it, or move it away to see those photos again."
            ) from None


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        with draft.open("w") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
