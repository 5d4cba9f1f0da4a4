"""Writing an artifact, whole or not at all."""

from __future__ import annotations

import hashlib
import json
import logging
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from cilkit import __version__
from cilkit.errors import InputError, listing
from cilkit.storage.artifact import MANIFEST, Artifact, checksum
from cilkit.storage.files import check_writable, drafting, lost_race, recover, store
from cilkit.storage.manifest import FORMAT_VERSION, MODEL_KINDS
from cilkit.storage.stored_file import StoredFile

if TYPE_CHECKING:
    import numpy as np

# A safetensors file: its arrays, its bytes, or one that is stored already.
Content: TypeAlias = "Mapping[str, np.ndarray] | bytes | StoredFile"

log = logging.getLogger(__name__)
_LIBRARIES = ("torch", "torchvision", "timm", "transformers", "safetensors", "numpy", "pillow")
_FILE_MANAGERS_LEAVE = (".DS_Store", "Thumbs.db", "desktop.ini")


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
        # Another writer may move the target aside just now. `write` checks its successor.
        with suppress(FileNotFoundError):
            self._check_content(target)

    def _check_content(self, target: Path) -> None:
        recover(target)
        is_empty = target.is_dir() and not any(target.iterdir())
        if target.exists() and not is_empty:
            self._check_replaceable(target)

    def _check_replaceable(self, target: Path) -> None:
        try:
            own = {MANIFEST, *Artifact.read(target).files}
        except InputError:
            raise InputError(
                f"{self.path} exists and is not a cilkit artifact. Choose another --out."
            ) from None
        if not self.force:
            raise InputError(f"{self.path} exists. Choose another --out, or add --force.")
        mac_companions = [f"._{name}" for name in own]
        expected = own.union(mac_companions, _FILE_MANAGERS_LEAVE)
        others = [entry.name for entry in target.iterdir() if entry.name not in expected]
        if others:
            raise InputError(
                f"{self.path} also holds {others[0]!r}, which cilkit did not write. "
                "Move it away, or choose another --out."
            )

    def warn_of_losing(self, kept: Iterable[str]) -> None:
        """Warn if --force will replace a model that has classes beyond those `kept`.

        That model may be all that is left of them.
        """
        if not (self.path / MANIFEST).exists():
            return
        replaced = Artifact.read(self.path)
        if replaced.kind not in MODEL_KINDS:
            return
        lost = sorted(set(replaced.classes).difference(kept))
        if lost:
            log.warning(
                "This will replace %s, which knows %s, with a model that does not. To add to "
                "it instead, stop now with Ctrl-C and give it as --model.",
                self.path,
                listing(lost),
            )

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
        """
        target = self.path.resolve()
        contents = {**(files or {}), **{f"{k}.safetensors": v for k, v in tensors.items()}}
        twins = {
            content_hash: parent.folder / name
            for parent in parents
            for name, content_hash in parent.files.items()
        }
        expected = {**{parent.folder: parent.digest for parent in parents}, **(seen or {})}
        with drafting(target, lambda: self._check_again(expected.get(target))) as draft:
            held = {
                name: replace(_put(draft / name, content, twins), path=target / name)
                for name, content in contents.items()
            }
            text = _manifest_file(manifest, parents, {k: v.sha256 for k, v in held.items()})
            store(draft / MANIFEST, text)
        return Artifact(self.path, json.loads(text), hashlib.sha256(text).hexdigest(), target, held)

    def _check_again(self, expected_digest: str | None) -> None:
        """Called if the target is taken when the work is done, perhaps by another command."""
        target = self.path.resolve()
        if not self.force and (target / MANIFEST).exists():
            raise lost_race(self.path)
        self._check_content(target)
        if expected_digest and Artifact.read(target).digest != expected_digest:
            raise InputError(
                f"Another command changed {self.path} meanwhile, and its result stays. "
                "Repeat this one."
            )


def _put(path: Path, content: Content, twins: Mapping[str, Path]) -> StoredFile:
    """Write one file, as a hard link if the disk has it already."""
    if isinstance(content, StoredFile):
        content_hash = content.sha256
        candidates = [content.path, twins.get(content_hash)]
    else:
        from cilkit.storage.arrays import to_bytes

        content = content if isinstance(content, bytes) else to_bytes(content)
        content_hash = hashlib.sha256(content).hexdigest()
        candidates = [twins.get(content_hash)]
    for twin in candidates:
        if twin and (linked := _link(path, twin, content_hash)):
            return linked
    store(path, content.read() if isinstance(content, StoredFile) else content)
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
    path.unlink()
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
) -> bytes:
    whole = {
        "format": "cilkit",
        "format_version": FORMAT_VERSION,
        **manifest,
        "versions": _versions(),
        "parents": [{"kind": parent.kind, "sha256": parent.digest} for parent in parents],
        "files": hashes,
    }
    whole = json.loads(json.dumps(whole))  # the checksum is of the values as they will be read
    text = json.dumps({**whole, "checksum": checksum(whole)}, indent=1, ensure_ascii=False)
    return text.encode(errors="backslashreplace")  # a file name that is not UTF-8 is escaped
