"""`cilkit train-gan`."""

from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags
from cilkit.cli.results import announce
from cilkit.settings.schemas import (
    GanRecipe,
    Values,
)


@with_flags(
    data=options.DATA,
    settings=setting_flags(GanRecipe),
    running=options.PRESET + options.LONG_STAGE,
)
def train_gan(
    data: Values,
    settings: Values,
    running: Values,
    guide: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="A classifier of these classes. It steers a class-conditional generator.",
        ),
    ] = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Train a generator that stands in for these classes' images later.

    Example: `cilkit train-gan --data digits --classes 0-4 --out runs/gan`
    """
    from cilkit.papers.stages import train_gan as stage

    classifier = options.artifact_path(guide) if guide else None
    choice = options.data_choice(data)
    job = options.job(running, settings, config)
    announce(stage.train_gan(choice, job, classifier), json)
