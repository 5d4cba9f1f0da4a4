"""`cilkit run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags, without
from cilkit.cli.terminal import print_table, say
from cilkit.settings.schemas import (
    Values,
)
from cilkit.settings.yaml_files import read_yaml

# The file gives the classes and the holdout. --data is optional here, so it is declared below.
_READING = without(options.DATA_OF_KNOWN_CLASSES, "data", "holdout")


@with_flags(reading=_READING, running=options.DEVICE)
def run(
    *,
    file: Annotated[Path, Argument(help="The experiment's YAML file.")],
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="The run's folder. Default: runs/ and the file's name."),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run just this entry. Repeatable.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and stop.")] = False,
    preset: Annotated[str | None, Option(metavar="NAME", help="A preset, over the file's.")] = None,
    seed: Annotated[
        list[int] | None, Option(metavar="N", help="Other seeds than the file's. Repeatable.")
    ] = None,
    data: Annotated[
        str | None,
        Option(metavar="SOURCE", help="Other data than the file's.", rich_help_panel="Data"),
    ] = None,
    reading: Values,
    config: options.Config = None,
    running: Values,
) -> None:
    """Run a comparison of methods. A second call skips what is finished.

    Example: `cilkit run examples/digits.yaml --out runs/digits`
    """
    from cilkit.papers.experiments import runner, spec, tables

    typed = {"preset": preset, "data": data, "seeds": seed, **reading}
    # These two belong to the machine. The other flags replace keys of the file.
    data_root = typed.pop("data_root", None)
    skip_bad = bool(typed.pop("skip_bad"))
    replaced = {key: value for key, value in typed.items() if value is not None}
    experiment = spec.read(file, replaced, only or (), read_yaml(config) if config else {})

    folder = out or Path("runs", file.stem)
    device = running["device"]
    precision = running["precision"]
    planned = runner.Run(experiment, folder, data_root, device, precision, skip_bad)
    if dry_run:
        print_table(["State", "Stage", "Used by"], planned.preview())
        return
    results = planned.execute()
    say(tables.as_text(tables.comparison(results)))
    print(folder)
