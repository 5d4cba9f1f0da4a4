"""The options that say which images a command reads. Each field is a flag and an API keyword."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cilkit.errors import InputError
from cilkit.settings.flags import Flag


@dataclass(frozen=True)
class DataOptions:
    """An option that is None is inherited from the model, if the command has one."""

    data: Annotated[
        str,
        Flag(
            "Class folders, a table, an export, a zip of those, an .npz, or one of "
            "digits, cifar100, flowers102 and core50."
        ),
    ]
    classes: Annotated[str | None, Flag("Positions in the class order: 0-49 or 0-9,20.")] = None
    names: Annotated[tuple[str, ...], Flag("A class by name. Repeatable.", "--class")] = ()
    real_classes: Annotated[
        tuple[str, ...],
        Flag(
            "A class whose name looks like no label, or like several. Repeatable.", "--real-class"
        ),
    ] = ()
    class_order: Annotated[str | None, Flag("natural, or a seed. Inherited from --model.")] = None
    per_class: Annotated[int | None, Flag("At most this many images a class.")] = None
    holdout: Annotated[
        float | None, Flag("A share of the training images that only eval sees. Inherited.")
    ] = None
    data_root: Annotated[
        Path | None, Flag("Where named sets live. Default: $CILKIT_DATA, else the cache folder.")
    ] = None
    skip_bad: Annotated[bool, Flag("Go on without bad images, rows and folders.")] = False
    label_from: Annotated[
        Literal["top", "leaf"] | None,
        Flag("Which of nested folders names the class: the outermost or the innermost. Inherited."),
    ] = None
    path_column: Annotated[
        str | None,
        Flag("The table's column of image files, if not path. Inherited."),
    ] = None
    label_column: Annotated[
        str | None, Flag("The table's column of classes, if not label. Inherited.")
    ] = None

    def __post_init__(self) -> None:
        if self.per_class is not None and self.per_class < 1:
            raise InputError(f"--per-class cannot be {self.per_class}. Give 1 or more.")
        if self.label_from not in (None, "top", "leaf"):
            raise InputError(f"--label-from cannot be {self.label_from!r}. Give top or leaf.")
        if self.holdout is not None and not 0 <= self.holdout < 1:
            raise InputError(f"--holdout cannot be {self.holdout}. Give a share such as 0.2.")
