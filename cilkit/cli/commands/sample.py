"""`cilkit sample`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags
from cilkit.cli.results import announce
from cilkit.settings.schemas import (
    Sampling,
    Values,
)


@with_flags(settings=setting_flags(Sampling), running=options.PRESET + options.LONG_STAGE)
def sample(
    gan: Annotated[list[Path], Option(metavar="PATH", help="A generator's folder. Repeatable.")],
    model: options.Model,
    settings: Values,
    running: Values,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Label generated images with the old classifier, and keep the surest as replay.

    Example: `cilkit sample --gan runs/gan --model runs/base --out runs/replay`
    """
    from cilkit.papers.stages import sample as stage

    generators = [options.artifact_path(str(path)) for path in gan]
    classifier = options.artifact_path(model)
    job = options.job(running, settings, config)
    announce(stage.sample(generators, classifier, job), json)
