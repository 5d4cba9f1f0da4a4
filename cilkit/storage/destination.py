"""Writing an artifact, whole or not at all."""

from __future__ import annotations

import hashlib
import json
import logging
import secrets
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from cilkit import __version__
from cilkit.errors import InputError
from cilkit.storage import disk
from cilkit.storage.arrays import to_bytes
from cilkit.storage.artifact import (
    MANIFEST,
    MANIFEST_LIMIT,
    MAX_MANIFEST_BYTES,
    Artifact,
    changed_meanwhile,
    checksum,
)
from cilkit.storage.files import (
    check_writable,
    draft_of,
    lost_race,
    publish,
    read_steadily,
    sha256,
    writing,
)
from cilkit.storage.holdings import Holdings
from cilkit.storage.kept_copies import (
    delete_superseded,
    foreign_files,
    keep_if_needed,
    warn_of_copies,
)
from cilkit.storage.manifest import FORMAT_VERSION
from cilkit.storage.stored_file import StoredFile

# A safetensors file: its arrays, its bytes, or one that is stored already.
Content: TypeAlias = Mapping[str, np.ndarray] | bytes | StoredFile

log = logging.getLogger(__name__)
_LIBRARIES = ("torch", "torchvision", "timm", "transformers", "safetensors", "numpy", "pillow")


@dataclass(frozen=True)
class Destination:
    """Where a result will go, checked before the work starts."""

    path: Path
    force: bool

    @classmethod
    def claim(cls, out: Path | None, name: str, force: bool = False) -> Destination:
        """Check `out`. Without one, choose a new folder under runs/ that starts with `name`."""
        if out is None:
            out = Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")
        destination = cls(out, force)
        destination.check()
        return destination

    def check(self) -> None:
        """Refuse a path that cannot be written, or that holds something which must stay."""
        target = self.path.resolve()
        if Path.cwd().is_relative_to(target):
            raise InputError(f"{self.path} holds the current folder. Choose a new --out.")
        check_writable(self.path)
        self._occupant(target)

    def _occupant(self, target: Path, known: Sequence[Artifact] = ()) -> Artifact | None:
        """The artifact at the target, which may be replaced. It is often one that is `known`."""

        def look(folder: Path, _: object) -> Artifact | None:
            if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
                return None
            try:
                digest = sha256(folder / MANIFEST) if known else None
                same = [each for each in known if each.digest == digest]
                occupant = same[0] if same else Artifact.read(target)
            except (InputError, FileNotFoundError, NotADirectoryError):
                raise InputError(
                    f"{self.path} exists and is not a cilkit artifact. Choose another --out."
                ) from None
            if not self.force:
                raise InputError(f"{self.path} exists. Choose another --out, or add --force.")
            if others := foreign_files(occupant, folder):
                raise InputError(
                    f"{self.path} also holds {others[0]!r}, which cilkit did not write. "
                    "Move it away, or choose another --out."
                )
            return occupant

        return read_steadily(target, look)

    def write(
        self,
        manifest: Mapping[str, Any],
        tensors: Mapping[str, Content],
        files: Mapping[str, bytes] | None = None,
        parents: Sequence[Artifact] = (),
        seen: Mapping[Path, str] | None = None,
        *,
        is_removal: bool = False,
    ) -> Artifact:
        """Write beside the target, rename into place, and return the artifact as written.

        Each of `tensors` becomes a safetensors file, and `files` keep their names. A file that a
        parent has too is shared with it. `seen` has, by resolved folder, the digest that this
        writer last read or wrote there: a result that another has put there since then stays.

        A replaced model is kept beside the target if it has learnt anything that neither the
        result nor a parent has. After a removal, kept copies that still have the data are named.
        """
        target = self.path.resolve()
        contents = {**(files or {}), **{f"{k}.safetensors": v for k, v in tensors.items()}}
        twins = {
            content_hash: parent.folder / name
            for parent in parents
            for name, content_hash in parent.files.items()
        }
        expected = {**{parent.folder: parent.digest for parent in parents}, **(seen or {})}
        # Before the write, which may replace the parent's files.
        before_removal = [Holdings.of(parent) for parent in parents] if is_removal else []

        with writing(target):
            draft = draft_of(target)
            draft.mkdir()
            held = {
                name: replace(_put(draft / name, content, twins), path=target / name)
                for name, content in contents.items()
            }
            hashes = {name: file.sha256 for name, file in held.items()}
            stored, text = _manifest_file(manifest, parents, hashes)
            if len(text) > MAX_MANIFEST_BYTES:
                raise InputError(
                    f"The manifest of {self.path} would be over the limit of {MANIFEST_LIMIT}, so "
                    "nothing was saved. Go on with a new model, or undo some steps."
                )
            disk.store(draft / MANIFEST, text)
            written = Artifact(self.path, stored, hashlib.sha256(text).hexdigest(), target, held)

            occupant = self._occupant_now(target, parents, expected.get(target))
            copy = keep_if_needed(occupant, written, parents) if occupant else None
            _protect_files(draft)
            publish(draft, target)
            if copy:
                log.warning(
                    "%s had learnt what the new one has not, so it is kept as %s.", self.path, copy
                )
                delete_superseded(copy, target, parents)
        if sys.platform == "win32":  # to delete the earlier result, shared files were unprotected
            _protect_files(target)
        if is_removal:
            warn_of_copies(before_removal, written)
        return written

    def _occupant_now(
        self, target: Path, parents: Sequence[Artifact], expected_digest: str | None
    ) -> Artifact | None:
        """When the work is done, another command's result may be there."""
        if not self.force and (target / MANIFEST).exists():
            raise lost_race(self.path)
        occupant = self._occupant(target, parents)
        if occupant and expected_digest not in (None, occupant.digest):
            raise changed_meanwhile(self.path)
        return occupant


def _protect_files(folder: Path) -> None:
    """Versions share files, so writing into one would damage the others."""
    for file in folder.glob("*"):
        disk.protect(file)


def _put(path: Path, content: Content, twins: Mapping[str, Path]) -> StoredFile:
    """Write one file, as a hard link if the disk has it already."""
    if isinstance(content, StoredFile):
        content_hash = content.sha256
        candidates = [content.path, twins.get(content_hash)]
    else:
        content = content if isinstance(content, bytes) else to_bytes(content)
        content_hash = hashlib.sha256(content).hexdigest()
        candidates = [twins.get(content_hash)]
    for twin in candidates:
        if twin and (linked := _link(path, twin, content_hash)):
            return linked
    disk.store(path, content.read() if isinstance(content, StoredFile) else content)
    written = StoredFile.open(path, content_hash)
    written.trust()
    return written


def _link(path: Path, twin: Path, content_hash: str) -> StoredFile | None:
    """Make `path` a second name of `twin`, if the disk allows it and the content is as expected.

    Unlike a symbolic link, it stays whole when the twin's folder is moved or deleted.
    """
    try:
        path.hardlink_to(twin.resolve())  # else a symbolic link would be copied as one
    except OSError:
        return None
    linked = StoredFile.open(path, content_hash)
    if linked.is_whole():
        return linked
    disk.delete(path)
    return None


@cache
def _versions() -> dict[str, str]:
    """Of the libraries that are installed."""
    found = {"cilkit": __version__}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _manifest_file(
    manifest: Mapping[str, Any], parents: Sequence[Artifact], hashes: Mapping[str, str]
) -> tuple[dict[str, Any], bytes]:
    """The manifest as it will be read, and its text, which has a key a line."""
    whole = {
        "format": "cilkit",
        "format_version": FORMAT_VERSION,
        **manifest,
        "versions": _versions(),
        "parents": [{"kind": parent.kind, "sha256": parent.digest} for parent in parents],
        "files": hashes,
    }
    whole.pop("checksum", None)
    # With `indent`, json would leave its C encoder, and take five times as long.
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in whole.items()}
    stored = {key: json.loads(text) for key, text in texts.items()}
    stored["checksum"] = checksum(stored)
    texts["checksum"] = json.dumps(stored["checksum"])
    entries = ",\n".join(f" {json.dumps(key)}: {text}" for key, text in texts.items())
    # A file name that is not UTF-8 is escaped.
    return stored, f"{{\n{entries}\n}}\n".encode(errors="backslashreplace")
