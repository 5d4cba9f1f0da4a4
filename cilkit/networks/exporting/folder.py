"""`cilkit export` to a folder that transformers or timm loads."""

import logging
from importlib import import_module
from pathlib import Path

from cilkit.errors import InputError
from cilkit.model.model import load
from cilkit.networks.exporting.plain import NoCheckpoint, Plain
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import Artifact
from cilkit.storage.files import check_writable, drafting, is_left_by_file_manager

log = logging.getLogger(__name__)

_CHECKPOINT_FILES = {"config.json", "model.safetensors", "preprocessor_config.json"}


def export(artifact: Artifact, out: Path, force: bool, library: str) -> Path:
    _check_new_folder(out, force)
    model = load(artifact, RunOptions(device="cpu", precision="fp32"))
    writer = import_module(f"cilkit.networks.exporting.for_{library}")  # it takes seconds
    try:
        plain = Plain.of(model)
        with drafting(out.resolve(), lambda: _check_new_folder(out, force)) as draft:
            writer.write(plain, draft)
            error = writer.checked_error(plain, draft)
    except NoCheckpoint as reason:
        raise InputError(
            f"--format {library} holds one of that library's networks and a linear head, and "
            f"{artifact.path} {reason}. Export it as ONNX, without --format."
        ) from None
    log.info("%s gives the same logits, to within %.0e of their size.", library, error)
    if model.promise:
        log.warning("This format cannot say which answers are sure. An ONNX export does.")
    return out


def _check_new_folder(out: Path, force: bool) -> None:
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the current folder. Choose a new --out.")
    if out.is_file() or out.suffix.lower() == ".onnx":
        raise InputError(f"Cannot write {out}. This format is a folder: choose another --out.")
    check_writable(out)
    present = {entry.name for entry in out.iterdir()} if out.exists() else set()
    present = {name for name in present if not is_left_by_file_manager(name)}
    if others := sorted(present - _CHECKPOINT_FILES):
        raise InputError(f"{out} holds {others[0]!r}, which is no export's. Choose another --out.")
    if present and not force:
        raise InputError(f"{out} exists. Choose another --out, or add --force.")
