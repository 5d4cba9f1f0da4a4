"""`cilkit slda-stream`."""

from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags, without
from cilkit.cli.results import announce
from cilkit.papers.heads import DEFAULT_HEAD, STREAMING_HEADS
from cilkit.settings.heads import HEAD_SETTINGS
from cilkit.settings.schemas import (
    Calibration,
    Network,
    Stream,
    Values,
)

_HEAD_HELP = f"One of {', '.join(STREAMING_HEADS)}. Default: that of --model, else {DEFAULT_HEAD}."


@with_flags(
    data=options.DATA,
    settings=without(setting_flags(Network, Calibration, Stream, *HEAD_SETTINGS), "peaks"),
    running=options.PRESET + options.LONG_STAGE + options.FEATURE_CACHE,
)
def slda_stream(
    *,
    data: Values,
    model: Annotated[
        str | None,
        Option(metavar="PATH", help="A stream to continue or a classifier to freeze; - for stdin."),
    ] = None,
    head: Annotated[str | None, Option(metavar="NAME", help=_HEAD_HELP)] = None,
    settings: Values,
    config: options.Config = None,
    eval_data: Annotated[
        str | None,
        Option(
            metavar="SOURCE",
            help="The images for --eval-every. Default: the test split of --data.",
            rich_help_panel="Data",
        ),
    ] = None,
    running: Values,
    json: options.Json = False,
) -> None:
    """Learn classes in one pass on a frozen backbone, keeping no image.

    Example: `cilkit slda-stream --model shop-v1 --data autumn/ --out shop-v2`
    """
    from cilkit.papers.stages import slda_stream as stage

    choice = options.data_choice(data)
    parent = options.artifact_path(model) if model else None
    job = options.job(running, settings, config)
    announce(stage.slda_stream(choice, job, parent, head, eval_data), json)
