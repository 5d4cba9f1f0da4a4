"""`cilkit keep-exemplars`."""

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags
from cilkit.cli.results import announce
from cilkit.settings.schemas import (
    Memory,
    Values,
)


@with_flags(
    data=options.DATA_OF_KNOWN_CLASSES,
    settings=setting_flags(Memory, required=["memory"]),
    running=options.LONG_STAGE,
)
def keep_exemplars(
    model: options.Model,
    data: Values,
    settings: Values,
    running: Values,
    json: options.Json = False,
) -> None:
    """Choose a classifier's exemplars anew, without training it again.

    Example: `cilkit keep-exemplars --model runs/base --data digits --memory 50`
    """
    from cilkit.papers.stages import keep_exemplars as stage

    choice = options.data_choice(data)
    job = options.job(running, settings)
    announce(stage.keep_exemplars(options.artifact_path(model), choice, job), json)
