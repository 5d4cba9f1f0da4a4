"""`cilkit calibrate-beta`."""

import logging
from dataclasses import replace
from pathlib import Path

from cilkit.errors import InputError
from cilkit.model.promise import lapses_from
from cilkit.networks.tensors import load_tensors
from cilkit.papers.methods.choice import maker_of
from cilkit.papers.methods.wu import VALIDATION
from cilkit.papers.training.beta import HeldOutLogits
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination

log = logging.getLogger(__name__)
_USUAL_BETA = 0.7  # what real validation images choose on CIFAR-100, here and for Wu et al.


def calibrate_beta(
    model: Path, out: Path | None = None, force: bool = False, beta: float | None = None
) -> Path:
    """Write a copy of the model with this β, or with the best one, and return its folder.

    Only the manifest changes: the stored weights and logits are always those before β.
    """
    destination = Destination.claim(out, "calibrate-beta", force)
    parent = Artifact.open(model, "classifier")
    unbiased = maker_of(parent).unbiased
    if not parent.has(VALIDATION.name) and not unbiased:
        raise InputError(
            f"{model} holds no validation logits of old and new classes. Give the result of "
            "increment --method wu, with at least two images of each class."
        )
    if beta is not None and not 0 <= beta <= 1:
        raise InputError(f"β cannot be {beta}. Give a value from 0 to 1.")

    record = parent.model
    *earlier_steps, last_step = record.steps
    curve: dict[float, float] = {}
    if unbiased:  # a copy, so that one pipe serves whichever method increment chose
        log.warning(
            "The method %s has no bias to remove, so this is a copy and --beta has no effect. "
            "β belongs to increment --method wu.",
            last_step.method,
        )
        beta = 1.0
    else:
        held_out = HeldOutLogits(**load_tensors(parent, VALIDATION.name))
        curve = held_out.curve()
        if beta is None:
            beta = _best_beta(parent, held_out)
        steps = [*earlier_steps, replace(last_step, beta=beta)]
        record = replace(record, steps=steps, confidence=held_out.confidence(beta).to_json())
        record = replace(record, promise=None, promise_lapsed=lapses_from([record]))

    points = [{"beta": value, "accuracy": accuracy} for value, accuracy in curve.items()]
    metrics = {**parent.manifest.run.metrics, "beta": beta, "beta_curve": points}
    run = replace(parent.manifest.run, stage="calibrate-beta", request=None, metrics=metrics)
    manifest = replace(parent.manifest, model=record, run=run)
    files = {name: parent.file(name) for name in parent.tensor_files}
    return destination.write(manifest.as_json(), files, parents=[parent]).path


def _best_beta(parent: Artifact, held_out: HeldOutLogits) -> float:
    metrics = parent.manifest.run.metrics
    if metrics.get("guided_replay") and metrics.get("beta_from") != "statistics":
        log.info("Guided samples are too easy to choose β by, so it is the usual %s.", _USUAL_BETA)
        return _USUAL_BETA
    return held_out.best_beta()
