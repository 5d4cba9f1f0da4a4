"""`cilkit merge`."""

from typing import Annotated

from typer import Argument

from cilkit.cli import options
from cilkit.cli.flags import with_flags
from cilkit.cli.results import announce
from cilkit.settings.schemas import (
    Values,
)


@with_flags(output=options.OUTPUT)
def merge(
    models: Annotated[list[str], Argument(help="Two or more streaming models; - for stdin.")],
    output: Values,
    json: options.Json = False,
) -> None:
    """Join streaming models that were learnt apart, as if one had seen all their images.

    Example: `cilkit merge north south --out everywhere`
    """
    from cilkit.jobs import editing

    paths = [options.artifact_path(model) for model in models]
    announce(editing.merge(paths, options.job(output)), json)
