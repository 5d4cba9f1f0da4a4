"""Writing an artifact, whole or not at all."""

from __future__ import annotations

import hashlib
import json
import logging
import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cilkit import __version__
from cilkit.errors import DivergedError, InputError, listing
from cilkit.storage.artifact import MANIFEST, Artifact, checksum
from cilkit.storage.files import check_writable, drafting, link, lost_race, recover, store
from cilkit.storage.manifest import FORMAT_VERSION, MODEL_KINDS

if TYPE_CHECKING:
    from torch import Tensor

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
        tensors: Mapping[str, Mapping[str, Tensor]],
        files: Mapping[str, bytes] | None = None,
        parents: Sequence[Artifact] = (),
        unchanged: Mapping[str, Callable[[], Mapping[str, Tensor]]] | None = None,
    ) -> Path:
        """Write beside the target, rename into place, and return the path.

        Each group of `tensors` becomes a safetensors file. `files` are stored as they are. A file
        that a parent has too is shared with it. The `unchanged` groups are known to be the first
        parent's. They are functions, called only if that parent's file cannot be shared.
        """
        twins = {
            content_hash: parent.path / name
            for parent in parents
            for name, content_hash in parent.files.items()
        }

        def put(file: Path, data: bytes) -> str:
            content_hash = hashlib.sha256(data).hexdigest()
            if not (content_hash in twins and link(file, twins[content_hash], content_hash)):
                store(file, data)
            return content_hash

        with drafting(self.path.resolve(), lambda: self._check_again(parents)) as draft:
            hashes = {name: put(draft / name, data) for name, data in (files or {}).items()}
            for name, make_group in (unchanged or {}).items():
                file = draft / f"{name}.safetensors"
                known_hash = parents[0].files[file.name]
                is_shared = link(file, twins[known_hash], known_hash)
                hashes[file.name] = known_hash if is_shared else put(file, _serialise(make_group()))
            for name, group in tensors.items():
                file = draft / f"{name}.safetensors"
                hashes[file.name] = put(file, _serialise(group))
            store(draft / MANIFEST, _manifest_file(manifest, parents, hashes))
        return self.path

    def _check_again(self, parents: Sequence[Artifact]) -> None:
        """Called if the target is taken when the work is done, perhaps by another command."""
        target = self.path.resolve()
        if not self.force and (target / MANIFEST).exists():
            raise lost_race(self.path)
        self._check_content(target)
        for parent in parents:
            is_updated_in_place = parent.path.resolve() == target
            if is_updated_in_place and Artifact.read(target).digest != parent.digest:
                raise InputError(
                    f"Another command changed {self.path} meanwhile, and its result stays. "
                    "Repeat this one."
                )


def _manifest_file(
    manifest: Mapping[str, Any], parents: Sequence[Artifact], hashes: Mapping[str, str]
) -> bytes:
    whole = {
        "format": "cilkit",
        "format_version": FORMAT_VERSION,
        **manifest,
        "versions": {"cilkit": __version__, **{name: version(name) for name in _LIBRARIES}},
        "parents": [{"kind": parent.kind, "sha256": parent.digest} for parent in parents],
        "files": hashes,
    }
    whole = json.loads(json.dumps(whole))  # the checksum is of the values as they will be read
    text = json.dumps({**whole, "checksum": checksum(whole)}, indent=1, ensure_ascii=False)
    return text.encode(errors="backslashreplace")  # a file name that is not UTF-8 is escaped


def _serialise(tensors: Mapping[str, Tensor]) -> bytes:
    import torch
    from safetensors.torch import save

    copies = {}  # safetensors takes only contiguous tensors that share no memory
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and not tensor.isfinite().all():
            raise DivergedError
        copies[name] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    return save(copies)
