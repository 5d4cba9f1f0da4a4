"""`cilkit report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cilkit.cli import options
from cilkit.cli.flags import only, with_flags, without
from cilkit.settings.schemas import (
    Values,
)


@with_flags(output=without(options.OUTPUT, "out"), data=only(options.DATA, "data_root"))
def report(
    *,
    folder: Annotated[Path, Argument(help="A folder that `cilkit run` wrote.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="An .html report, .csv, .tex or .md tables, or the first plot as .png.",
        ),
    ] = None,
    output: Values,
    real_images: Annotated[
        bool, Option("--real-images", help="Show real training images beside generated ones.")
    ] = False,
    data: Values,
) -> None:
    """Write a run's report, or export its tables.

    Example: `cilkit report runs/digits --out report.html`
    """
    from cilkit.papers.experiments.report import export

    print(export(folder, out, output["force"], real_images, data.get("data_root")))
