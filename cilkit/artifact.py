"""Artifacts: folders of a manifest and hashed files, written whole or not at all."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cilkit import __version__
from cilkit.errors import DivergedError, InputError

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
KINDS = {
    "classifier": "a trained classifier (from train-base or increment)",
    "stream": "a streaming model (from slda-stream)",
    "gan": "a generator (from train-gan)",
    "replay": "a replay set (from sample)",
}
MODEL_KINDS = ("classifier", "stream")
_LIBRARIES = ("torch", "torchvision", "timm", "transformers", "safetensors", "numpy", "pillow")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Artifact:
    path: Path
    manifest: dict[str, Any]
    digest: str

    @classmethod
    def open(cls, path: Path, *kinds: str) -> Artifact:
        """Read the manifest, and check the kind and every file's hash."""
        artifact = cls._read(path)
        manifest = artifact.manifest
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {manifest['format_version']}, and this cilkit reads "
                f"up to {FORMAT_VERSION}. Upgrade cilkit."
            )
        if manifest["kind"] not in (kinds or KINDS):
            wanted = " or ".join(KINDS[kind] for kind in kinds or KINDS)
            found = KINDS.get(manifest["kind"], manifest["kind"])
            raise InputError(f"{path} is {found}. Give {wanted} instead.")
        for name, expected in manifest["files"].items():
            if Path(name).name != name:
                raise InputError(f"{path / MANIFEST} names {name!r}, outside its folder.")
            if not (path / name).is_file():
                raise InputError(f"{path / name} is missing. Copy the whole artifact again.")
            if _sha256(path / name) != expected:
                raise InputError(f"{path / name} is damaged: its hash differs. Restore a copy.")
        return artifact

    @classmethod
    def _read(cls, path: Path) -> Artifact:
        if not (path / MANIFEST).is_file():
            cause = f"holds no {MANIFEST}" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Give the folder that a cilkit command wrote.")
        text = (path / MANIFEST).read_bytes()
        try:
            manifest = json.loads(text)
        except ValueError as error:
            raise InputError(f"{path / MANIFEST} is damaged: {error}. Restore a copy.") from None
        match manifest:
            case {"format": "cilkit", "format_version": int(), "kind": str(), "files": dict()}:
                return cls(path, manifest, hashlib.sha256(text).hexdigest())
        raise InputError(f"{path / MANIFEST} is not cilkit's. Give a folder that cilkit wrote.")

    @property
    def classes(self) -> list[str]:
        return list(self.manifest["classes"])

    def has(self, name: str) -> bool:
        return f"{name}.safetensors" in self.manifest["files"]

    def tensors(self, name: str) -> dict[str, Tensor]:
        from safetensors.torch import load

        # From bytes, because tensors that map the file would break when it is replaced.
        return load((self.path / f"{name}.safetensors").read_bytes())


@dataclass(frozen=True)
class Destination:
    """Where a result will go, checked before the work starts."""

    path: Path
    force: bool

    @classmethod
    def claim(cls, out: Path | None, name: str, force: bool = False) -> Destination:
        fresh = Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")
        destination = cls(fresh if out is None else out, force)
        destination._check()
        return destination

    def _check(self) -> None:
        target = self.path.resolve()
        parent = next(folder for folder in target.parents or [target] if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"Cannot write under {parent}. Choose another --out.")
        if Path.cwd().is_relative_to(target):
            raise InputError(f"{self.path} holds the current folder. Choose a new --out.")
        if not target.exists() or (target.is_dir() and not any(target.iterdir())):
            return
        try:
            own = {MANIFEST, *Artifact._read(target).manifest["files"]}
        except InputError:
            raise InputError(
                f"{self.path} exists and is not a cilkit artifact. Choose another --out."
            ) from None
        if not self.force:
            raise InputError(f"{self.path} exists. Choose another --out, or add --force.")
        others = [p.name for p in target.iterdir() if p.name not in own | {".DS_Store"}]
        if others:
            raise InputError(
                f"{self.path} also holds {others[0]!r}, which cilkit did not write. "
                "Move it away, or choose another --out."
            )

    def write(
        self,
        manifest: Mapping[str, Any],
        tensors: Mapping[str, Mapping[str, Tensor]],
        files: Mapping[str, bytes] | None = None,
        parents: Iterable[Artifact] = (),
    ) -> Path:
        """Write beside the target, then rename into place."""
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".cilkit-{secrets.token_hex(6)}.partial")
        draft.mkdir()
        try:
            hashes = {name: _store(draft / name, data) for name, data in (files or {}).items()}
            for name, group in tensors.items():
                file = draft / f"{name}.safetensors"
                hashes[file.name] = _store(file, _serialise(group))
            whole = {
                "format": "cilkit",
                "format_version": FORMAT_VERSION,
                **manifest,
                "versions": {"cilkit": __version__, **{name: version(name) for name in _LIBRARIES}},
                "parents": [{"kind": p.manifest["kind"], "sha256": p.digest} for p in parents],
                "files": hashes,
            }
            _store(draft / MANIFEST, json.dumps(whole, indent=1, ensure_ascii=False).encode())
            self._check()  # another writer may have finished first
            _swap(draft, target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return self.path


def _serialise(tensors: Mapping[str, Tensor]) -> bytes:
    import torch
    from safetensors.torch import save

    if not all(t.isfinite().all() for t in tensors.values() if t.is_floating_point()):
        raise DivergedError
    layout = torch.contiguous_format
    return save({k: t.detach().cpu().clone(memory_format=layout) for k, t in tensors.items()})


def _store(path: Path, data: bytes) -> str:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return hashlib.sha256(data).hexdigest()


def write_file(path: Path, data: bytes) -> None:
    """Replace one file, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".cilkit-{secrets.token_hex(6)}.partial")
    try:
        _store(draft, data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _swap(draft: Path, target: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    replaced = target.rename(draft.with_suffix(".replaced"))
    try:
        draft.rename(target)
    except BaseException:
        replaced.rename(target)
        raise
    shutil.rmtree(replaced)
