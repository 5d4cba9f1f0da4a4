"""What `import` is told of a classifier, and how `learn` weighs its classes against new ones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from cilkit.errors import InputError
from cilkit.settings.flags import Flag
from cilkit.settings.schemas import Fit, PixelRange, Side, as_list, settings

LIBRARIES = ("hf", "timm", "torchvision")


def _three(given: Any) -> Any:
    """`0.5` stands for all channels, and `0.485,0.456,0.406` for red, green and blue."""
    parts = list(as_list(given))
    return parts * 3 if len(parts) == 1 else parts


_Level = Annotated[float, Field(ge=0, le=1)]
_Spread = Annotated[float, Field(gt=0, le=1)]
Means = Annotated[tuple[_Level, _Level, _Level], BeforeValidator(_three)]
Deviations = Annotated[tuple[_Spread, _Spread, _Spread], BeforeValidator(_three)]


@settings
class View:
    """How the classifier was shown its images. What is None comes from the checkpoint."""

    image_size: Annotated[Side | None, Flag("The side in pixels of the images that it takes.")] = (
        None
    )
    resize: Annotated[
        Side | None, Flag("The side that an image is scaled to, before its centre is cut out.")
    ] = None
    fit: Annotated[
        Fit | None, Flag("How an image is fitted to the frame: crop, pad or squash.")
    ] = None
    interpolation: Annotated[
        Literal["bilinear", "bicubic"] | None, Flag("The filter that scales an image.")
    ] = None
    mean: Annotated[Means | None, Flag("What is taken from pixels of 0 to 1.", metavar="R,G,B")] = (
        None
    )
    std: Annotated[Deviations | None, Flag("What they are then divided by.", metavar="R,G,B")] = (
        None
    )
    pixel_range: Annotated[
        PixelRange | None,
        Flag("The values of 16-bit images that become black and white.", metavar="LOW-HIGH"),
    ] = None


@dataclass(frozen=True)
class Source:
    """Where a classifier that was made elsewhere is."""

    name: str  # such as hf:google/vit-base-patch16-224
    weights: Path | None = None
    names: Path | tuple[str, ...] | None = None  # the classes in output order, or a file of them
    outputs: tuple[int, ...] | None = None  # the outputs to keep, where only some are classes
    transform_input: bool | None = None  # of torchvision's googlenet and inception_v3

    def __post_init__(self) -> None:
        if not is_source(self.name):
            raise InputError(
                f"Cannot tell which library made {self.name!r}. Write hf: or timm: before a hub "
                "name or a folder, or give timm:ARCH or torchvision:ARCH with --weights FILE."
            )
        takes_transform = self.name in ("torchvision:googlenet", "torchvision:inception_v3")
        if self.transform_input is not None and not takes_transform:
            raise InputError(f"{self.name} has no transform_input. Leave that option out.")

    @property
    def library(self) -> str:
        return self.name.partition(":")[0]

    @property
    def model(self) -> str:
        """A hub name, a folder or an architecture."""
        return self.name.partition(":")[2]


def as_outputs(given: str | Iterable[int] | None) -> tuple[int, ...] | None:
    """`0-2,7` stands for the outputs 0, 1, 2 and 7."""
    if given is None:
        return None
    outputs: list[int] = []
    for part in as_list(given):
        match = re.fullmatch(r"\s*([0-9]{1,6})(?:\s*-\s*([0-9]{1,6}))?\s*", str(part))
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(f"--outputs cannot be {part!r}. Give numbers or ranges, as in 0-2,7.")
        outputs += range(int(match[1]), int(match[2] or match[1]) + 1)
    if not 1 < len(outputs) == len(set(outputs)):
        raise InputError("--outputs needs two outputs or more, and none twice.")
    return tuple(outputs)


def is_source(text: str) -> bool:
    """Whether this names a classifier of another library."""
    library, _, model = text.partition(":")
    return library in LIBRARIES and bool(model)


@settings
class Balance:
    """The settings of the head `imported`."""

    balance: Annotated[float, Field(ge=-1, le=1)] = 0.0  # above 0, it favours added classes
