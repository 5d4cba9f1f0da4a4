"""Flags that mean the same in every command, and how their values become a stage's request."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cilkit.cli.flags import only, option_flags, without
from cilkit.errors import InputError
from cilkit.runtime import ranks
from cilkit.settings.data_options import DataOptions
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Values
from cilkit.settings.yaml_files import read_yaml

if TYPE_CHECKING:
    from cilkit.jobs.data_choice import DataChoice

# Groups of flags, for `with_flags`. Join them with +.
DATA = option_flags(DataOptions, "Data")
DATA_OF_KNOWN_CLASSES = without(DATA, "classes", "names", "class_order")  # the model chooses

_RUNNING = option_flags(RunOptions, "Running")
OUTPUT = only(option_flags(RunOptions), "out", "force")
PRESET = only(_RUNNING, "preset")
SEED = only(_RUNNING, "seed")
DEVICE = only(_RUNNING, "device", "precision")
FEATURE_CACHE = only(_RUNNING, "feature_cache")
LONG_STAGE = OUTPUT + without(_RUNNING, "out", "force", "preset", "feature_cache")

# Flags that are no field of a settings class, because only the command line has them.
Model = Annotated[
    str, Option(metavar="PATH", help="A model's folder, or - to read its path from stdin.")
]
AnyArtifact = Annotated[str, Argument(help="Any artifact's folder, or - for stdin.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Split = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="test, val, holdout or train. Default: the first that exists.",
        rich_help_panel="Data",
    ),
]
Boxes = Annotated[
    str | None,
    Option(
        metavar="[FILE]",
        help="The photos have boxes, beside them or in FILE: Pascal VOC, COCO, YOLO or CSV.",
    ),
]
Config = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A YAML file of settings. It overrides the preset, and flags override it.",
        rich_help_panel="Settings",
    ),
]


def artifact_path(typed: str) -> Path:
    """The path that the user typed, or for "-" the one that the previous command printed."""
    if typed != "-":
        return Path(typed)
    lines = ranks.by_leader(sys.stdin.read).strip().splitlines()
    if not lines:
        raise InputError("No path arrived on stdin. See the error of the command before this one.")
    return Path(lines[-1])


def boxes(typed: str | None) -> Path | bool:
    """The file that `--boxes` names, or else whether the flag is there."""
    return Path(typed) if typed else typed is not None


def data_choice(data: Values) -> "DataChoice":
    """The images that the values of the `DATA` flags ask for."""
    from cilkit.jobs.data_choice import DataChoice

    values = dict(data)
    for name, value in data.items():
        if isinstance(value, list):  # a repeated flag
            values[name] = tuple(value)
    return DataChoice(**values)


def check_options_have_data(data: str | None, has_options: bool) -> None:
    """For a command whose `--data` may be left out."""
    if data is None and has_options:
        raise InputError("The data options choose among photos. Add --data, or drop them.")


def job(running: Values, settings: Values | None = None, config: Path | None = None) -> RunOptions:
    """A stage's job, from the values of its running flags, its setting flags and `--config`."""
    from_file = read_yaml(config) if config else {}
    return RunOptions(**running, overrides={**from_file, **(settings or {})})
