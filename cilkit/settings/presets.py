"""The presets: what each changes from the settings' own defaults, by stage and by data.

A method or a head declares for itself what a preset changes for it alone.
"""

from dataclasses import dataclass, field
from typing import Any

from cilkit.errors import unknown
from cilkit.settings.backbones import family_of
from cilkit.settings.schemas import Values

PRESETS = ("fast", "quick", "paper", "smoke")
STREAM_BACKBONE = "hf:facebook/dinov2-small"


@dataclass(frozen=True)
class MethodPresets:
    """A method's own changes to the training recipe."""

    paper: Values = field(default_factory=dict)
    fast: Values = field(default_factory=dict)  # also for `quick` and `smoke`
    fine_tuning: Values = field(default_factory=dict)  # over `fast`, unless it trains from scratch
    smoke: Values = field(default_factory=dict)


# Wu et al. 2018, section 5.2. Photos other than Flowers-102 get its recipe for faces.
_PAPER_SGD = {"optimizer": "sgd", "lr": 0.1, "head_lr": None, "min_steps": 0}
_PAPER_SMALL = {
    **_PAPER_SGD,
    "epochs": 70,
    "milestones": (0.7, 0.9),
    "weight_decay": 2e-4,
    "batch_size": 128,
    "shift": 1 / 8,
}
_PAPER_PHOTOS = {
    **_PAPER_SGD,
    "epochs": 90,
    "milestones": (1 / 3, 2 / 3),
    "weight_decay": 1e-4,
    "batch_size": 256,
}
_PAPER_BACKBONES = {
    "cifar100": "resnet32",
    "digits": "resnet32",
    "flowers102": "timm:resnet18.a1_in1k",
}
_PAPER_SAMPLING = {
    "resnet32": {"theta": 0.95, "top_k": 50},
    "timm:resnet18.a1_in1k": {"theta": 0.3, "top_k": 60},
    "resnet34": {"theta": 0.3, "top_k": 10},
}

_QUICK_FIRST = {"head_lr": 0.2, "min_steps": 150}
_QUICK_LATER = {**_QUICK_FIRST, "epochs": 6, "lr": 0.03}
# `fast` is `quick` with these, and with mirrored scoring.
_FAST_FIRST = {"epochs": 20, "shift": 3 / 32}
_FAST_LATER = {"epochs": 12, "shift": 3 / 32}
_PRETRAINED = {
    "optimizer": "adamw",
    "lr": 5e-4,
    "head_lr": 5e-3,
    "weight_decay": 0.01,
    "epochs": 3,
    "batch_size": 32,
    "frozen": 0.5,
    "min_steps": 60,
}
_VECTORS = {"optimizer": "adamw", "lr": 5e-3, "head_lr": None, "min_steps": 500}
_SMOKE = {"epochs": 1, "min_steps": 0, "batch_size": 32}


def check(preset: str) -> None:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)


def backbone(preset: str, data: str) -> str:
    """The backbone that `train-base` starts from."""
    return _PAPER_BACKBONES.get(data, "resnet34") if preset == "paper" else "wide"


def mirrors(preset: str) -> bool:
    """Whether a new model scores each image together with its mirror image."""
    return preset == "fast"


def first_step(preset: str) -> Values:
    return {"rotations": "auto"} if preset == "fast" else {}


def training(
    preset: str, data: str, backbone: str, method: MethodPresets, from_start: bool
) -> Values:
    """For `train-base` and `increment`. `from_start` says that the weights are untrained."""
    values: dict[str, Any]
    if preset == "paper":
        small = backbone == "resnet32" or data in ("cifar100", "digits")
        values = {**(_PAPER_SMALL if small else _PAPER_PHOTOS), **method.paper}
    else:
        values = {**(_QUICK_FIRST if from_start else _QUICK_LATER), **method.fast}
        family = family_of(backbone)
        if family.pretrained:
            values |= {**_PRETRAINED, **method.fine_tuning}
        elif not family.takes_images:
            values |= {**_VECTORS, **method.fine_tuning}
        elif preset == "fast":
            values |= _FAST_FIRST if from_start else _FAST_LATER
    if preset == "smoke":
        values |= {**_SMOKE, **method.smoke}
    if data == "digits":
        values["flip"] = False  # a mirrored digit is not that digit
    return values


def lipschitz(preset: str, data: str, guided: bool) -> str:
    """R1 is for hard images and little time. A guide's weight suits the Wasserstein loss."""
    return "penalty" if preset == "paper" or data == "digits" or guided else "r1"


def gan(preset: str, data: str, lipschitz: str) -> Values:
    values: dict[str, Any] = {}
    if preset == "paper":  # Wu et al. give no schedule: this is DCGAN's width with WGAN's steps
        values = {"steps": 50_000, "batch_size": 64, "width": 64, "critic_steps": 5}
        values |= {"lr": 1e-4, "critic_lr": 1e-4}
    elif preset == "smoke":
        values = {"steps": 10, "width": 8, "batch_size": 16}
    elif data == "digits":
        values = {"steps": 1500, "width": 16}
    if lipschitz == "r1":
        values |= {"critic_steps": 1, "lr": 2e-3, "critic_lr": 2e-3}
    if lipschitz == "clip":
        values |= {"critic_steps": 5, "lr": 5e-5, "critic_lr": 5e-5}
    return values


def largest_gan_side(preset: str) -> int:
    """The side at which a generator draws large photos, unless `image_size` gives one."""
    return 64 if preset == "paper" else 32


def sampling(preset: str, backbone: str) -> Values:
    if preset == "paper":
        return {"draws": 1_000_000, "strict": True, **_PAPER_SAMPLING.get(backbone, {})}
    return {"draws": 2000} if preset == "smoke" else {}


def calibration(preset: str, streaming: bool) -> Values:
    """A stream learns from its probes too, so it can afford more. The papers set none aside."""
    if streaming:
        return {"calibration": 0.25}
    return {} if preset in ("fast", "quick") else {"calibration": 0}


def overridden(preset_values: Values, overrides: Values) -> dict[str, Any]:
    """A user's number of epochs is exact, and another optimiser does not get our head's rate."""
    values = dict(preset_values)
    if "epochs" in overrides:
        values.pop("min_steps", None)
    if "optimizer" in overrides and overrides["optimizer"] != values.get("optimizer", "muon"):
        values.pop("head_lr", None)
    return {**values, **overrides}
