"""`cilkit increment`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags
from cilkit.cli.results import announce
from cilkit.papers.methods import METHODS
from cilkit.settings.methods import WuSettings
from cilkit.settings.schemas import (
    Calibration,
    Memory,
    Recipe,
    Values,
)

_METHOD_HELP = f"One of {', '.join(METHODS)}. Default: the best that the inputs allow."


@with_flags(
    data=options.DATA,
    settings=setting_flags(WuSettings, Recipe, Memory, Calibration),
    running=options.PRESET + options.LONG_STAGE,
)
def increment(
    model: options.Model,
    data: Values,
    settings: Values,
    running: Values,
    method: Annotated[str | None, Option(metavar="NAME", help=_METHOD_HELP)] = None,
    replay: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Generated images from sample. Repeatable.")
    ] = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Add classes to a trained classifier.

    Example: `cilkit increment --model runs/base --data digits --classes 5-9 --out runs/ten`
    """
    from cilkit.papers.stages import increment as stage

    choice = options.data_choice(data)
    job = options.job(running, settings, config)
    path = stage.increment(options.artifact_path(model), choice, job, method, replay or ())
    announce(path, json)
