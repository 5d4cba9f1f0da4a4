"""`cilkit audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags, without
from cilkit.cli.terminal import print_json, print_table, printable, say
from cilkit.errors import listing
from cilkit.settings.schemas import (
    Values,
)


@with_flags(
    reading=without(options.DATA_OF_KNOWN_CLASSES, "data"),
    running=without(options.OUTPUT, "out") + options.SEED,
)
def audit(
    *,
    artifact: options.AnyArtifact,
    data: Annotated[
        str | None,
        Option(
            metavar="SOURCE", help="For a generator or a replay set: the images it learnt from."
        ),
    ] = None,
    unseen: Annotated[
        str | None,
        Option(
            metavar="SOURCE",
            help="Other images of its classes. Default: the holdout, or the test split.",
        ),
    ] = None,
    draws: Annotated[
        int, Option(min=1, max=20_000, metavar="N", help="Images to draw from a generator.")
    ] = 1000,
    reading: Values,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The .png of the closest pairs. Default: a new one under runs/."
        ),
    ] = None,
    running: Values,
    json: options.Json = False,
) -> None:
    """Say what an artifact gives away of the images that it learnt from.

    Example: `cilkit audit runs/gan --data digits`
    """
    from cilkit.papers.stages import audit as stage

    choice = options.data_choice({"data": data, **reading}) if data else None
    job = options.job({"out": out, **running})
    report = stage.audit(options.artifact_path(artifact), choice, job, unseen, draws)
    if json:
        print_json(report)
        return
    if report["memorisation"]:
        _show_distances(report["memorisation"])
    for finding in report["findings"]:
        names = f" Classes: {listing(finding['classes'], 20)}." if finding["classes"] else ""
        print(printable(f"Flagged: {finding['message']}{names}"))
    if not report["flagged"]:
        print("Nothing is flagged.")
    say("Keeping no image is not a formal privacy guarantee, and neither is this audit.")


def _show_distances(measured: Values) -> None:
    header = ["Images", "Count", "Median distance to training", "Smallest", "Copies"]
    rows = [_row("generated", measured["samples"]), _row("unseen", measured["held_out"])]
    print_table(header, rows)
    print(f"Telling training from unseen images by the samples: AUROC {measured['auroc']:.2f}.")
    say(f"The closest pairs are in {measured['picture']}, which shows real images.")


def _row(title: str, distances: Values) -> list[object]:
    return [
        title,
        distances["count"],
        f"{distances['median_distance']:.3f}",
        f"{distances['smallest_distance']:.3f}",
        f"{distances['copy_share']:.1%}",
    ]
