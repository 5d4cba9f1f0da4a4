"""The families of backbones, and what each one is. `cilkit.networks` builds them in torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cilkit.errors import unknown


@dataclass(frozen=True)
class Family:
    """Backbones that one module builds. A family has either fixed `names` or a `pattern`."""

    name: str
    summary: str  # ends the family's part of `--help`
    module: str  # has `create` and `restore`; see `cilkit.networks.backbones.base.FamilyModule`
    pretrained: bool  # its features are of use before any training
    takes_images: bool = True
    only_imported: bool = False  # it is no --backbone, so its module has no `create`
    names: tuple[str, ...] = ()
    pattern: str | None = None  # what follows "FAMILY:" in a backbone's name, as help shows it

    @property
    def choices(self) -> tuple[str, ...]:
        """The family's backbones, as help and error messages list them."""
        return (f"{self.name}:{self.pattern}",) if self.pattern else self.names

    def has(self, backbone: str) -> bool:
        """Whether a `--backbone` value names one of this family."""
        if self.pattern is None:
            return backbone in self.names
        prefix = f"{self.name}:"
        return backbone.startswith(prefix) and backbone != prefix

    def model_name(self, backbone: str) -> str:
        """A backbone's name as the family's module knows it: "resnet18" for "timm:resnet18"."""
        return backbone.removeprefix(f"{self.name}:")


@dataclass(frozen=True)
class Readout:
    """One part of a transformer's features."""

    source: Literal["pooled", "class token", "patch mean", "patch max", "patch min"]
    block: int | None = None  # counted from 1; the pooled output has none
    weight: float = 1

    @property
    def is_peak(self) -> bool:
        """A peak is a feature's extreme over the patches, which one small defect can move."""
        return self.source in ("patch max", "patch min")


def peak_width(spec: Mapping[str, Any]) -> int:
    """How many of a stored backbone's features are peaks. They are the last."""
    are_peaks = [Readout(**stored).is_peak for stored in spec.get("readouts", ())]
    return int(spec["width"] * sum(are_peaks) // max(len(are_peaks), 1))


@dataclass(frozen=True)
class Alias:
    """A checkpoint, and the way of reading it that did best in docs/benchmarks.md."""

    checkpoint: str  # with its revision, so that every site gets the same weights
    fit: Literal["crop", "pad", "squash"]
    readouts: tuple[Readout, ...]  # peaks last, and so faint that only a head that asks sees them
    cost: str  # as users are told before the download

    def read_with(self, peaks: bool | None) -> list[Readout]:
        return [readout for readout in self.readouts if peaks or not readout.is_peak]


DEFAULT_ALIAS = "best"
ALIASES = {
    "best": Alias(
        checkpoint="hf:google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        fit="squash",
        readouts=(Readout("pooled"), Readout("patch mean", 8, 1.3), Readout("patch max", 9, 0.1)),
        cost="an 813 MB download, 390 MB a model and about 8 photos a second on two cores",
    ),
    "fast": Alias(
        checkpoint="hf:facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
        fit="squash",
        readouts=(
            Readout("class token", 12),
            Readout("patch mean", 12),
            Readout("patch mean", 8, 1.5),
            Readout("patch mean", 4, 2),
            Readout("patch max", 12, 0.1),
            Readout("patch min", 12, 0.1),
        ),
        cost="an 88 MB download, 110 MB a model and about 18 photos a second on two cores",
    ),
}

_DECLARED = (
    Family(
        name="alias",
        summary="pretrained, and chosen for photos",
        module="cilkit.networks.backbones.aliases",
        pretrained=True,
        names=tuple(ALIASES),
    ),
    Family(
        name="scratch",
        summary="trained from scratch",
        module="cilkit.networks.backbones.scratch",
        pretrained=False,
        names=("wide", "wider", "resnet32", "resnet18", "resnet34"),
    ),
    Family(
        name="timm",
        summary="pretrained, from timm or a folder",
        module="cilkit.networks.backbones.timm_models",
        pretrained=True,
        pattern="NAME",
    ),
    Family(
        name="hf",
        summary="pretrained, from Hugging Face or a folder",
        module="cilkit.networks.backbones.hf_models",
        pretrained=True,
        pattern="OWNER/NAME",
    ),
    Family(
        name="torchvision",
        summary="from a weights file",
        module="cilkit.networks.backbones.torchvision_models",
        pretrained=True,
        only_imported=True,
        pattern="ARCH",
    ),
    Family(
        name="none",
        summary="the data is ready vectors",
        module="cilkit.networks.backbones.vectors",
        pretrained=False,
        takes_images=False,
        names=("none",),
    ),
)
FAMILIES: dict[str, Family] = {family.name: family for family in _DECLARED}

# What a user can choose from. Data of ready vectors takes "none" by itself.
_FOR_IMAGES = [family for family in _DECLARED if family.takes_images and not family.only_imported]
IMAGE_BACKBONES = [choice for family in _FOR_IMAGES for choice in family.choices]
BACKBONE_HELP = (
    "; ".join(f"{', '.join(family.choices)} ({family.summary})" for family in _FOR_IMAGES) + "."
)


def family_of(name: str) -> Family:
    """The family of a `--backbone` value. An unknown one raises `InputError`."""
    for family in FAMILIES.values():
        if family.has(name):
            return family
    raise unknown("backbone", name, IMAGE_BACKBONES)


def split_revision(model: str) -> tuple[str, str | None]:
    """A hub's `OWNER/NAME@REVISION` as its name and its revision. A folder's name stays whole."""
    name, _, revision = model.partition("@")
    return (name, revision) if revision and not Path(model).is_dir() else (model, None)


def check_name(name: str) -> None:
    """Raise `InputError` unless `name` is a backbone for images. Nothing is loaded."""
    family = family_of(name)
    if not family.takes_images or family.only_imported:
        raise unknown("backbone", name, IMAGE_BACKBONES)
