"""`cilkit train-base`."""

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags, without
from cilkit.cli.results import announce
from cilkit.settings.schemas import (
    Calibration,
    FirstStep,
    Memory,
    Network,
    Recipe,
    Values,
)


@with_flags(
    data=options.DATA,
    settings=without(setting_flags(Network, FirstStep, Recipe, Memory, Calibration), "peaks"),
    running=options.PRESET + options.LONG_STAGE,
)
def train_base(
    data: Values,
    settings: Values,
    running: Values,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Train a classifier on the first classes.

    Example: `cilkit train-base --data digits --classes 0-4 --memory 100 --out runs/base`
    """
    from cilkit.papers.stages import train_base as stage

    path = stage.train_base(options.data_choice(data), options.job(running, settings, config))
    announce(path, json)
