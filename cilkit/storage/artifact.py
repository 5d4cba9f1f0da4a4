"""Opening an artifact: a folder of a manifest and the files whose hashes it lists."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from cilkit.errors import InputError
from cilkit.storage.files import read_steadily
from cilkit.storage.manifest import (
    FORMAT_VERSION,
    KINDS,
    MODEL_KINDS,
    DataRecord,
    Kind,
    Manifest,
    ModelRecord,
)
from cilkit.storage.stored_file import StoredFile

if TYPE_CHECKING:
    import numpy as np

__all__ = ["FORMAT_VERSION", "MANIFEST", "MODEL_KINDS", "Artifact", "checksum"]

MANIFEST = "manifest.json"
_TENSORS = ".safetensors"
MAX_MANIFEST_BYTES = 2**30  # about four million steps of the server
MANIFEST_LIMIT = "1 GiB"
_HISTORY_FILE = re.compile(r"history(-\d+)?\.safetensors")
_CONTAINERS = {dict, list}
_MAX_MANIFEST_DEPTH = 32


@dataclass(frozen=True)
class Artifact:
    path: Path
    stored: dict[str, Any]  # the manifest as it is on disk, for showing it; `manifest` is typed
    digest: str  # the hash of the manifest's file, which covers all the others
    folder: Path  # `path` as it resolved when it was read
    held: Mapping[str, StoredFile] = field(default_factory=dict, repr=False, compare=False)
    lost: tuple[str, ...] = ()  # history files that `open` found missing or damaged

    @classmethod
    def open(cls, path: Path, *kinds: Kind) -> Artifact:
        """Open a folder that must be whole, but for its history, and of one of any `kinds`."""
        return read_steadily(path, partial(_open, path, kinds))

    @classmethod
    def read(cls, path: Path) -> Artifact:
        """The manifest alone, with no hash checked."""
        return read_steadily(path, lambda folder, _: _read(path, folder))

    @cached_property
    def manifest(self) -> Manifest:
        try:
            return Manifest.from_json(self.stored, self.digest)
        except (KeyError, TypeError):
            raise _foreign(self.path / MANIFEST) from None

    @property
    def kind(self) -> str:
        return str(self.stored["kind"])

    @property
    def classes(self) -> list[str]:
        return list(self.manifest.classes)

    @property
    def model(self) -> ModelRecord:
        """Only for an artifact that was opened as a model."""
        assert self.manifest.model is not None
        return self.manifest.model

    @property
    def data(self) -> DataRecord:
        return self.manifest.data or DataRecord()

    @property
    def files(self) -> dict[str, str]:
        """Each file's name and hash."""
        return dict(self.stored["files"])

    @property
    def tensor_files(self) -> list[str]:
        """The names that `tensors` takes."""
        names = [name.removesuffix(_TENSORS) for name in self.files if name.endswith(_TENSORS)]
        return [name for name in names if name not in self.lost]

    def has(self, name: str) -> bool:
        return name + _TENSORS in self.stored["files"] and name not in self.lost

    def size_of(self, name: str) -> int:
        """The size in bytes of one of the `tensor_files`."""
        return self.file(name).size

    def tensors(self, name: str) -> dict[str, np.ndarray]:
        return self.file(name).tensors()

    def file(self, name: str) -> StoredFile:
        """One of the `tensor_files`. After `read` or `closed`, it is opened and checked now."""
        file_name = name + _TENSORS
        if file_name in self.held:
            return self.held[file_name]
        if file_name not in self.stored["files"]:
            raise InputError(f"{self.path / MANIFEST} lists no {file_name}. Restore a copy.")

        def take(folder: Path, _: object) -> StoredFile:
            return _checked(self.path / file_name, _hold(self, folder, file_name))

        try:
            return read_steadily(self.folder, take)
        except InputError:
            if Artifact.read(self.folder).digest == self.digest:
                raise
            raise changed_meanwhile(self.path) from None

    def closed(self) -> Artifact:
        """The manifest alone, as `read` gives it, which keeps no file open or in memory."""
        return replace(self, held={})

    def check_history(self) -> None:
        """Raise `InputError` for the first of the `lost` files."""
        for name in self.lost:
            self.file(name)

    def check_kind(self, kinds: tuple[str, ...]) -> None:
        """Raise `InputError` unless it is of one of these kinds."""
        if self.kind not in kinds:
            wanted = " or ".join(KINDS[kind] for kind in kinds)
            found = KINDS.get(self.kind, self.kind)
            raise InputError(f"{self.path} is {found}. Give {wanted} instead.")


def checksum(manifest: Mapping[str, Any]) -> str:
    """Of the content, so that a tool that changes line endings or indentation does no harm."""
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def changed_meanwhile(path: Path) -> InputError:
    return InputError(
        f"Another command changed {path} meanwhile, and its result stays. Repeat this one."
    )


def _open(
    path: Path, kinds: tuple[str, ...], folder: Path, is_same: Callable[[], bool]
) -> Artifact:
    artifact = _read(path, folder)
    # All at once, before the slow checks give a writer the time to replace them.
    found = {name: _hold(artifact, folder, name) for name in artifact.files}
    if artifact.stored.get("checksum") != checksum(artifact.stored):
        raise InputError(
            f"{path / MANIFEST} is damaged or was edited: its checksum differs. Restore a copy. "
            "To rename a class, use cilkit classes."
        )
    artifact.check_kind(kinds or tuple(KINDS))
    held, lost = {}, []
    for name, file in found.items():
        try:
            held[name] = _checked(path / name, file)
        except InputError:
            if not (_HISTORY_FILE.fullmatch(name) and is_same()):
                raise
            lost.append(name.removesuffix(_TENSORS))
    return replace(artifact, held=held, lost=tuple(lost))


def _hold(artifact: Artifact, folder: Path, name: str) -> StoredFile | None:
    if PureWindowsPath(name).name != name:  # it knows both kinds of slash
        raise InputError(
            f"{artifact.path / MANIFEST} names {name!r}, outside its folder. Restore a copy."
        )
    if not (folder / name).is_file():
        return None
    file = StoredFile.open(folder / name, artifact.stored["files"][name])
    return replace(file, path=artifact.folder / name)


def _checked(path: Path, file: StoredFile | None) -> StoredFile:
    if file is None:
        raise InputError(f"{path} is missing. Copy the whole artifact again.")
    if not file.is_whole():
        raise InputError(f"{path} is damaged: its hash differs. Restore a copy.")
    return file


def _read(path: Path, folder: Path) -> Artifact:
    """`path` is the user's name for the artifact, whose files are in `folder` just now."""
    file = path / MANIFEST
    if not (folder / MANIFEST).is_file():
        cause = f"holds no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Give the folder that a cilkit command wrote.")
    if (folder / MANIFEST).stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(f"{file} is over the limit of {MANIFEST_LIMIT}. Restore a copy.")
    text = (folder / MANIFEST).read_bytes()
    stored = _parse(file, text)
    match stored:
        case {"format": "cilkit", "format_version": int(version)} if version > FORMAT_VERSION:
            raise InputError(
                f"{file} has format version {version}, and this cilkit reads up to "
                f"{FORMAT_VERSION}. Upgrade cilkit."
            )
        case {"format": "cilkit", "format_version": int(), "kind": str(), "files": dict()}:
            return Artifact(path, stored, hashlib.sha256(text).hexdigest(), path.resolve())
    raise _foreign(file)


def _foreign(file: Path) -> InputError:
    return InputError(f"{file} is not cilkit's. Give a folder that cilkit wrote.")


def _parse(file: Path, text: bytes) -> Any:
    remedy = "Restore a copy."
    too_deep = InputError(f"{file} is nested over {_MAX_MANIFEST_DEPTH} levels deep. {remedy}")
    try:
        stored = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{file} is damaged: {error}. {remedy}") from None
    if _is_too_deep(stored):
        raise too_deep
    return stored


def _is_too_deep(stored: Any) -> bool:
    level: list[Any] = [[stored]]
    for _ in range(_MAX_MANIFEST_DEPTH + 1):
        level = [
            item
            for outer in level
            for item in (outer.values() if type(outer) is dict else outer)
            if type(item) in _CONTAINERS and item
        ]
    return bool(level)
