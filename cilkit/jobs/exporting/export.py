"""`cilkit export`."""

from dataclasses import dataclass
from pathlib import Path

from cilkit import plugins
from cilkit.errors import InputError, unknown
from cilkit.jobs.exporting.check import Check
from cilkit.jobs.exporting.onnx_file import OnnxOptions, export_onnx
from cilkit.storage.artifact import MODEL_KINDS, Artifact

_LIBRARIES = ("transformers", "timm")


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
        raise InputError("--precision, --resize-inside, --data and --find are for ONNX. Drop them.")
    artifact = Artifact.open(model, *MODEL_KINDS)
    name = model.resolve().name
    if format == "onnx":
        out = out or Path(f"{name}.onnx")
        return Exported(out, export_onnx(artifact, out, force, options))
    write = plugins.with_torch("cilkit.networks.exporting.folder:export", f"--format {format}")
    return Exported(write(artifact, out or Path(f"{name}-{format}"), force, format))
