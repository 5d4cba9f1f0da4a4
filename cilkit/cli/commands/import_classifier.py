"""`cilkit import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags, without
from cilkit.cli.results import announce
from cilkit.settings.importing import Source, View, as_outputs
from cilkit.settings.schemas import Values


@with_flags(
    choices=without(options.DATA, "data"),
    settings=setting_flags(View),
    running=options.LONG_STAGE + options.FEATURE_CACHE,
)
def import_(
    source: Annotated[
        str,
        Argument(
            help="hf: or timm: with a hub name or a folder, or timm:ARCH or torchvision:ARCH with "
            "--weights."
        ),
    ],
    *,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="A safetensors or torch file of the weights.")
    ] = None,
    class_names: Annotated[
        Path | None,
        Option(
            "--names",
            metavar="FILE",
            help="A class's name on each line, in output order. Default: the checkpoint's.",
        ),
    ] = None,
    outputs: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="The outputs that are classes, in the names' order, such as 0-2,7. Default: all.",
        ),
    ] = None,
    transform_input: Annotated[
        bool | None,
        Option(
            "--transform-input/--no-transform-input",
            help="As torchvision's googlenet or inception_v3 was built.",
        ),
    ] = None,
    data: Annotated[
        str | None,
        Option(metavar="SOURCE", help="Any labelled photos that remain of its own classes."),
    ] = None,
    choices: Values,
    settings: Values,
    running: Values,
    json: options.Json = False,
) -> None:
    """Take in a transformers, timm or torchvision classifier, so that learn can add classes to it.

    Example: `cilkit import hf:google/vit-base-patch16-224 --out theirs`
    """
    options.check_options_have_data(data, any(choices.values()))
    classifier = Source(source, weights, class_names, as_outputs(outputs), transform_input)
    from cilkit.networks import importing as stage

    choice = None if data is None else options.data_choice({"data": data, **choices})
    announce(stage.import_classifier(classifier, choice, options.job(running, settings)), json)
