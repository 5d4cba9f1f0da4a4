"""`cilkit calibrate-beta`."""

from dataclasses import asdict
from pathlib import Path

from cilkit.artifact import Artifact, Destination
from cilkit.calibration import HeldOutLogits
from cilkit.errors import InputError


def calibrate_beta(
    model: Path, out: Path | None = None, force: bool = False, beta: float | None = None
) -> Path:
    """Only the manifest changes: the stored weights and logits are always those before β."""
    destination = Destination.claim(out, "calibrate-beta", force)
    parent = Artifact.open(model, "classifier")
    if not parent.has("validation"):
        raise InputError(
            f"{model} holds no validation logits of old and new classes. Give the result of "
            "increment --method wu, with at least two images of each class."
        )
    if beta is not None and not 0 <= beta <= 1:
        raise InputError(f"β cannot be {beta}. Give a value from 0 to 1.")
    held_out = HeldOutLogits(**parent.tensors("validation"))
    curve = held_out.curve()
    beta = held_out.best_beta() if beta is None else beta

    *earlier, last = parent.manifest["steps"]
    points = [{"beta": value, "accuracy": accuracy} for value, accuracy in curve.items()]
    manifest = {
        **parent.manifest,
        "stage": "calibrate-beta",
        "steps": [*earlier, {**last, "beta": beta}],
        "request": None,
        "confidence": asdict(held_out.confidence(beta)),
        "metrics": {**parent.manifest["metrics"], "beta": beta, "beta_curve": points},
    }
    files = {name: (model / name).read_bytes() for name in parent.manifest["files"]}
    return destination.write(manifest, {}, files, [parent])
