"""`cilkit calibrate-beta`."""

from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags
from cilkit.cli.results import announce
from cilkit.cli.terminal import say
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import Artifact

_FULL_BAR = 40  # characters, for an accuracy of 100%


@with_flags(output=options.OUTPUT)
def calibrate_beta(
    model: options.Model,
    output: Values,
    beta: Annotated[
        float | None, Option(metavar="NUMBER", help="Use this beta instead of the best one.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Remove the bias towards new classes that the method wu leaves.

    Example: `cilkit calibrate-beta --model runs/ten --out runs/final`
    """
    from cilkit.papers.stages import calibrate_beta as stage

    job = options.job(output)
    path = stage.calibrate_beta(options.artifact_path(model), job.out, job.force, beta)
    _show_curve(Artifact.open(path).manifest.run.metrics)
    announce(path, json)


def _show_curve(metrics: Values) -> None:
    if metrics["beta_curve"]:
        say("  β  validation accuracy")
    for point in metrics["beta_curve"]:
        bar = "#" * round(_FULL_BAR * point["accuracy"])
        mark = "  <- chosen" if point["beta"] == metrics["beta"] else ""
        say(f"{point['beta']:.1f}  {point['accuracy']:6.1%} {bar}{mark}")
