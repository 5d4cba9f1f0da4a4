"""`cilkit learn`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags, without
from cilkit.cli.results import announce
from cilkit.settings.backbones import ALIASES, DEFAULT_ALIAS
from cilkit.settings.schemas import Network, Values

_BACKBONE_HELP = " ".join(
    [
        f"For a new model; cilkit upgrade changes it later. The default is {DEFAULT_ALIAS}.",
        *(f"**{name}**: {alias.cost}." for name, alias in ALIASES.items()),
        "Any hf:OWNER/NAME or timm:NAME works too.",
    ]
)


@with_flags(
    choices=without(options.DATA, "data"),
    settings=without(setting_flags(Network), "backbone"),
    running=options.LONG_STAGE + options.FEATURE_CACHE,
)
def learn(
    *,
    data: Annotated[
        str | None,
        Option(
            metavar="SOURCE", help="A folder with a folder of photos for each class, or a table."
        ),
    ] = None,
    boxes: options.Boxes = None,
    model: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="The model to add to, - for stdin, or hf: or timm: with a classifier to "
            "import. Default: start a new one.",
        ),
    ] = None,
    describe: Annotated[
        list[str] | None,
        Option(metavar="NAME[=TEXT]", help="A class from words, with no photo. Repeatable."),
    ] = None,
    describe_file: Annotated[
        Path | None, Option(metavar="FILE", help="A text file with such a class on each line.")
    ] = None,
    backbone: Annotated[str | None, Option(metavar="NAME", help=_BACKBONE_HELP)] = None,
    history: Annotated[
        bool | None,
        Option(
            "--history/--no-history",
            help="Keep what undo needs, and a hash of each photo. Default: yes, or as --model.",
            show_default=False,
        ),
    ] = None,
    relearn: Annotated[
        bool, Option("--relearn", help="Take back photos that were picked out and undone.")
    ] = False,
    unlabelled: Annotated[
        Path | None,
        Option(metavar="DIR", help="Everyday photos of the model's classes, with no labels."),
    ] = None,
    balance: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="For an imported model: from -1, which favours its own classes, to 1, which "
            "favours added ones. Default: 0, or as --model.",
        ),
    ] = None,
    choices: Values,
    settings: Values,
    running: Values,
    json: options.Json = False,
) -> None:
    """Learn classes from a few photos, a catalogue picture or a name, keeping no photo.

    Example: `cilkit learn --model shop-v1 --data autumn/ --out shop-v2`
    """
    skip_bad = bool(unlabelled and choices.get("skip_bad"))
    options.check_options_have_data(data, sum(map(bool, choices.values())) > skip_bad)
    from cilkit.data import descriptions
    from cilkit.jobs import learn as stage

    lines = list(describe or ())
    if describe_file:
        lines += descriptions.read_lines(describe_file)
    described = descriptions.as_descriptions(lines)
    choice = None if data is None else options.data_choice({"data": data, **choices})
    parent = options.artifact_path(model) if model else None
    if backbone is not None:
        settings = {**settings, "backbone": backbone}
    job = options.job(running, settings)
    asked = (choice, parent, described, history, relearn, unlabelled, balance)
    request = stage.Request(*asked, skip_bad=skip_bad, boxes=options.boxes(boxes))
    learnt = stage.learn(request, job)
    more = {"missing": learnt.missing} if unlabelled else {}
    announce(learnt.path, json, health=asdict(learnt.health) if learnt.health else None, **more)
