"""Settings: their types, their defaults, and how plain values become them.

Every field is a key of `--config` files. One with a `Flag` is also a flag of the commands that
name its class, and the flag's help describes it. A preset may change the defaults (presets.py).
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

import pydantic
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
)

from cilkit.errors import InputError, unknown
from cilkit.settings.backbones import BACKBONE_HELP
from cilkit.settings.flags import Flag, declared

T = TypeVar("T")
Values = Mapping[str, Any]


def as_list(value: Any) -> Any:
    """Let a list be written as one number, or as text with commas."""
    if isinstance(value, str):
        return value.split(",")
    if isinstance(value, int | float):
        return [value]
    return value


def _two_ends(value: Any) -> Any:
    ends = value.split("-") if isinstance(value, str) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError("Give the darkest and the brightest value, such as 7000-9000")
    return ends


def _rising(ends: tuple[int, int]) -> tuple[int, int]:
    low, high = ends
    if low >= high:
        raise ValueError("Give the lower value first, such as 7000-9000")
    return ends


Fraction = Annotated[float, Field(ge=0, le=1)]
Fractions = Annotated[tuple[Fraction, ...], BeforeValidator(as_list)]
UpToHalf = Annotated[float, Field(ge=0, le=0.5)]
Momentum = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0)]
BatchSize = Annotated[int, Field(ge=2)]  # batch norm needs two images
Side = Annotated[int, Field(ge=8, le=2048)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Fit = Literal["crop", "pad", "squash"]
PixelValue = Annotated[int, Field(ge=0, le=65535)]
PixelRange = Annotated[
    tuple[PixelValue, PixelValue], BeforeValidator(_two_ends), AfterValidator(_rising)
]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make a frozen dataclass that checks its values and reads numbers from text."""
    checked = pydantic.dataclasses.dataclass(
        frozen=True, kw_only=True, config=pydantic.ConfigDict(allow_inf_nan=False)
    )
    return checked(cls)  # type: ignore[return-value]


@settings
class Network:
    """The backbone, and how images are shown to it. Only `upgrade` changes a model's."""

    backbone: Annotated[str, Flag(BACKBONE_HELP, metavar="NAME")] = "wide"
    image_size: Annotated[
        Side | None,
        Flag("The side in pixels that images are brought to. Default: the backbone's own."),
    ] = None
    fit: Annotated[
        Fit | None,
        Flag(
            "How an image is fitted to the frame: crop, pad or squash. Default: squash for learn, "
            "else the backbone's."
        ),
    ] = None
    pixel_range: Annotated[
        PixelRange | None,
        Flag(
            "The values of 16-bit images that become black and white, such as 7000-9000.",
            metavar="LOW-HIGH",
        ),
    ] = None
    mirror: bool = False  # score the mean features of each image and its mirror image
    peaks: Annotated[
        bool | None, Flag("With best or fast, add features that show a small defect.")
    ] = None
    ground: Annotated[
        Literal["white", "contrast"] | None,
        Flag("Behind transparent pixels: white or contrast. Default: contrast for learn."),
    ] = None

    def seeing_everything(self) -> "Network":
        """With the defaults of a model that `learn` starts, in which no part of a photo is lost."""
        return replace(self, fit=self.fit or "squash", ground=self.ground or "contrast")


@settings
class Recipe:
    """How the classifier loop trains. The defaults are the `quick` preset's first step."""

    epochs: Annotated[PositiveInt, Flag("Passes over the images.")] = 10
    min_steps: NonNegativeInt = 0  # small sets get more epochs, to reach this many updates
    batch_size: Annotated[BatchSize, Flag("Images in each update.")] = 125
    optimizer: Literal["muon", "sgd", "adamw"] = "muon"  # what turns gradients into updates
    lr: Annotated[Rate, Flag("The learning rate.")] = 0.08
    head_lr: Rate | None = None  # the head's learning rate; None: the same as lr
    weight_decay: NonNegativeFloat = 2e-4  # how hard weights are pulled towards zero
    milestones: Fractions = ()  # shares of the run where lr drops; none: warm-up, then linear decay
    decay: Fraction = 0.1  # what lr is multiplied by at each milestone
    frozen: Fraction = 0  # the share of the backbone's tensors, from the input on, left unchanged
    shift: UpToHalf = 1 / 16  # the largest random shift of an image, as a share of its side
    flip: bool = True  # mirror images at random
    jitter: Fraction = 0  # the strength of random changes of brightness and contrast


@settings
class FirstStep:
    """What only the first classes' training has."""

    loss: Annotated[
        Literal["softmax", "sigmoid"], Flag("softmax, or sigmoid for iCaRL's first step.")
    ] = "softmax"
    # Also learn which way up an image is, in four times as long. "auto": where that would help.
    rotations: bool | Literal["auto"] = False


@settings
class Memory:
    """The real images that a model keeps, which are called exemplars."""

    memory: Annotated[
        NonNegativeInt | Literal["all"],
        Flag("Real images to keep over all classes.", metavar="N|all"),
    ] = 0
    selection: Annotated[Literal["herding", "random"], Flag("How exemplars are chosen.")] = (
        "herding"
    )


@settings
class Calibration:
    """How a model learns what its confidence is worth."""

    calibration: Annotated[
        UpToHalf, Flag("The share of images that calibrates confidence and --reject, or 0.")
    ] = 0.1


@settings
class GanRecipe:
    """How a generator and its critic train."""

    image_size: Annotated[Side | None, Flag("The side in pixels of the generated images.")] = None
    fit: Annotated[
        Fit | None, Flag("The model's --fit: crop, pad or squash. Default: that of --guide.")
    ] = None
    pixel_range: Annotated[
        PixelRange | None,
        Flag("The model's --pixel-range. Default: that of --guide.", metavar="LOW-HIGH"),
    ] = None
    steps: Annotated[PositiveInt, Flag("Updates of the generator.")] = 5000
    epochs: Annotated[PositiveInt | None, Flag("Passes over the images, instead of --steps.")] = (
        None
    )
    batch_size: Annotated[BatchSize, Flag("Images in each update.")] = 32
    width: PositiveInt = 32  # channels in the narrowest layer of both networks
    latent: PositiveInt = 100  # the length of the noise vector that becomes an image
    lipschitz: Annotated[
        Literal["r1", "penalty", "clip"],
        Flag("How the critic is bounded: r1, or for a Wasserstein GAN penalty or clip."),
    ] = "penalty"
    r1: NonNegativeFloat = 0.1  # the weight of the R1 penalty
    penalty: NonNegativeFloat = 10  # the weight of the gradient penalty
    clip: Rate = 0.01  # the size that the critic's weights are clipped to
    critic_steps: PositiveInt = 1  # updates of the critic for each of the generator
    lr: Annotated[Rate, Flag("The generator's learning rate.")] = 5e-4
    critic_lr: Rate = 1e-3  # the critic's learning rate
    average: Momentum = 0.995  # the momentum of the running average of weights that is saved
    guidance: NonNegativeFloat = 0.5  # the weight of the classifier's loss, with --guide


@settings
class Sampling:
    """Which generated images are kept as replay."""

    theta: Annotated[Momentum, Flag("The confidence that a sample must exceed.")] = 0.95
    top_k: Annotated[PositiveInt, Flag("Training images to keep of each class.")] = 50
    validation: Annotated[NonNegativeInt, Flag("Further images a class, for choosing beta.")] = 10
    draws: Annotated[PositiveInt, Flag("The most images to generate.")] = 100_000
    strict: Annotated[
        bool, Flag("Leave a class short, rather than fill it with samples below --theta.")
    ] = False


@settings
class Stream:
    """How images are fed to a streaming head."""

    ordering: Annotated[
        Literal["iid", "class-iid", "instance", "class-instance"],
        Flag("The images' order: class-iid (default), iid, instance or class-instance."),
    ] = "class-iid"
    base_classes: Annotated[
        str | None, Flag("Positions of the classes to learn at once, before the stream.")
    ] = None
    inherit: bool = True  # start from the classes of a classifier given as --model
    eval_every: Annotated[PositiveInt | None, Flag("Score the model after every N images.")] = None


def keys(*kinds: type[Any]) -> list[str]:
    """The keys of these settings classes, as `--config` files and manifests spell them."""
    return [field.key for kind in kinds for field in declared(kind)]


def check_keys(values: Values, valid: list[str], where: str) -> None:
    """Refuse a key that is not among the `valid` ones. `where` names their owner in the message."""
    invalid = [key for key in values if key not in valid]
    if invalid:
        raise unknown(f"{where} setting", invalid[0], valid)


def build(kind: type[T], values: Values) -> T:
    """Make settings of the class `kind` from those `values` that are its own."""
    key_of = {field.name: field.key for field in declared(kind)}
    own = {name: values[key] for name, key in key_of.items() if key in values}
    try:
        return kind(**own)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = key_of[str(first["loc"][0])]
        if first["type"] == "missing":
            raise InputError(f"The setting {key!r} is missing. Add it.") from None
        reason = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{key} cannot be {first['input']!r}. {reason}.") from None


def as_values(*groups: Any) -> dict[str, Any]:
    """The inverse of `build`: the keys and values of these settings, for manifests."""
    return {
        field.key: getattr(group, field.name) for group in groups for field in declared(type(group))
    }
