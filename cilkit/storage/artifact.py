"""Opening an artifact: a folder of a manifest and the files whose hashes it lists."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from cilkit.errors import InputError
from cilkit.storage.files import recover, sha256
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
_MAX_MANIFEST_BYTES = 64 * 2**20
_MAX_MANIFEST_DEPTH = 32


@dataclass(frozen=True)
class Artifact:
    path: Path
    stored: dict[str, Any]  # the manifest as it is on disk, for showing it; `manifest` is typed
    digest: str  # the hash of the manifest's file, which covers all the others
    folder: Path  # `path` as it resolved when it was read
    held: Mapping[str, StoredFile] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def open(cls, path: Path, *kinds: Kind) -> Artifact:
        """Open a folder that must be whole and, if any `kinds` are given, of one of them."""
        return cls.read(path).opened(*kinds)

    @classmethod
    def read(cls, path: Path) -> Artifact:
        """The manifest alone, with no hash checked."""
        recover(path.resolve())
        file = path / MANIFEST
        if not file.is_file():
            cause = f"holds no {MANIFEST}" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Give the folder that a cilkit command wrote.")
        stored = _parse(file)
        match stored:
            case {"format": "cilkit", "format_version": int(version)} if version > FORMAT_VERSION:
                raise InputError(
                    f"{file} has format version {version}, and this cilkit reads up to "
                    f"{FORMAT_VERSION}. Upgrade cilkit."
                )
            case {"format": "cilkit", "format_version": int(), "kind": str(), "files": dict()}:
                return cls(path, stored, sha256(file), path.resolve())
        raise _foreign(file)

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
        return [name.removesuffix(_TENSORS) for name in self.files if name.endswith(_TENSORS)]

    def has(self, name: str) -> bool:
        return name in self.tensor_files

    def size_of(self, name: str) -> int:
        """The size in bytes of one of the `tensor_files`."""
        return self.file(name).size

    def tensors(self, name: str) -> dict[str, np.ndarray]:
        return self.file(name).tensors()

    def file(self, name: str) -> StoredFile:
        """One of the `tensor_files`. After `read` or `closed`, it is opened and checked now."""
        if not self.has(name):
            raise InputError(f"{self.path / MANIFEST} lists no {name}{_TENSORS}. Restore a copy.")
        return self.held.get(name + _TENSORS) or self._open_file(name + _TENSORS)

    def opened(self, *kinds: Kind) -> Artifact:
        self._check_manifest()
        self.check_kind(kinds or tuple(KINDS))
        return replace(self, held={name: self._open_file(name) for name in self.files})

    def closed(self) -> Artifact:
        """The manifest alone, as `read` gives it, which keeps no file open or in memory."""
        return replace(self, held={})

    def _check_manifest(self) -> None:
        file = self.path / MANIFEST
        for name in self.files:
            if PureWindowsPath(name).name != name:  # it knows both kinds of slash
                raise InputError(f"{file} names {name!r}, outside its folder. Restore a copy.")
        if self.stored.get("checksum") != checksum(self.stored):
            raise InputError(
                f"{file} is damaged or was edited: its checksum differs. Restore a copy. To "
                "rename a class, use cilkit classes."
            )

    def check_kind(self, kinds: tuple[str, ...]) -> None:
        """Raise `InputError` unless it is of one of these kinds."""
        if self.kind not in kinds:
            wanted = " or ".join(KINDS[kind] for kind in kinds)
            found = KINDS.get(self.kind, self.kind)
            raise InputError(f"{self.path} is {found}. Give {wanted} instead.")

    def _open_file(self, name: str) -> StoredFile:
        if not (self.folder / name).is_file():
            raise InputError(f"{self.path / name} is missing. Copy the whole artifact again.")
        file = StoredFile.open(self.folder / name, self.stored["files"][name])
        if not file.is_whole():
            raise InputError(f"{self.path / name} is damaged: its hash differs. Restore a copy.")
        return file


def checksum(manifest: Mapping[str, Any]) -> str:
    """Of the content, so that a tool that changes line endings or indentation does no harm."""
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _foreign(file: Path) -> InputError:
    return InputError(f"{file} is not cilkit's. Give a folder that cilkit wrote.")


def _parse(file: Path) -> Any:
    remedy = "Restore a copy."
    if file.stat().st_size > _MAX_MANIFEST_BYTES:
        raise InputError(f"{file} is over the limit of {_MAX_MANIFEST_BYTES >> 20} MiB. {remedy}")
    too_deep = InputError(f"{file} is nested over {_MAX_MANIFEST_DEPTH} levels deep. {remedy}")
    try:
        stored = json.loads(file.read_bytes())
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{file} is damaged: {error}. {remedy}") from None
    if _is_deeper_than(stored, _MAX_MANIFEST_DEPTH):
        raise too_deep
    return stored


def _is_deeper_than(value: Any, levels: int) -> bool:
    if not value or not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper_than(item, levels - 1) for item in inner)
