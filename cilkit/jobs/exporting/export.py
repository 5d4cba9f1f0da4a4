"""`cilkit export`."""

import logging
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from cilkit.errors import InputError, unknown
from cilkit.jobs.exporting.check import Check
from cilkit.jobs.exporting.onnx_file import OnnxOptions, export_onnx
from cilkit.networks.exporting.plain import NoCheckpoint, Plain
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.store import load_learner
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.files import check_writable, drafting, is_left_by_file_manager

log = logging.getLogger(__name__)
_LIBRARIES = ("transformers", "timm")
_CHECKPOINT_FILES = {"config.json", "model.safetensors", "preprocessor_config.json"}


@dataclass(frozen=True)
class Exported:
    path: Path
    check: Check | None = None  # of an ONNX file, on the user's photos


def export(
    model: Path, out: Path | None, force: bool, format: str, options: OnnxOptions
) -> Exported:
    """Write a model for other programs. By default the result has the model's name."""
    if format not in ("onnx", *_LIBRARIES):
        raise unknown("format", format, ("onnx", *_LIBRARIES))
    if format != "onnx" and options != OnnxOptions():
        raise InputError("--precision, --resize-inside and --data are for ONNX. Drop them.")
    artifact = Artifact.open(model, *MODEL_KINDS)
    name = model.resolve().name
    if format == "onnx":
        out = out or Path(f"{name}.onnx")
        return Exported(out, export_onnx(artifact, out, force, options))
    return Exported(_as_checkpoint(artifact, out or Path(f"{name}-{format}"), force, format))


def _as_checkpoint(artifact: Artifact, out: Path, force: bool, library: str) -> Path:
    _check_new_folder(out, force)
    learner = load_learner(artifact, Runtime.choose("cpu", "fp32"))
    writer = import_module(f"cilkit.networks.exporting.for_{library}")  # it takes seconds
    try:
        plain = Plain.of(learner)
        with drafting(out.resolve(), lambda: _check_new_folder(out, force)) as draft:
            writer.write(plain, draft)
            error = writer.checked_error(plain, draft)
    except NoCheckpoint as reason:
        raise InputError(
            f"--format {library} holds one of that library's networks and a linear head, and "
            f"{artifact.path} {reason}. Export it as ONNX, without --format."
        ) from None
    log.info("%s gives the same logits, to within %.0e of their size.", library, error)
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
