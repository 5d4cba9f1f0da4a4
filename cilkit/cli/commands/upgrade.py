"""`cilkit upgrade`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import setting_flags, with_flags, without
from cilkit.cli.results import announce
from cilkit.settings.backbones import DEFAULT_ALIAS
from cilkit.settings.schemas import Network, Values


@with_flags(
    choices=without(options.DATA, "data"),
    settings=without(setting_flags(Network), "backbone"),
    running=options.LONG_STAGE + options.FEATURE_CACHE,
)
def upgrade(
    *,
    model: options.Model,
    unlabelled: Annotated[
        Path, Option(metavar="DIR", help="Everyday photos of the model's classes, in any order.")
    ],
    backbone: Annotated[
        str, Option(metavar="NAME", help="The one to move to: best, fast, or as for learn.")
    ] = DEFAULT_ALIAS,
    data: Annotated[
        str | None,
        Option(metavar="SOURCE", help="Any labelled photos that remain, or that it asked for."),
    ] = None,
    choices: Values,
    settings: Values,
    running: Values,
    json: options.Json = False,
) -> None:
    """Move a model to a better backbone with unlabelled photos, or decline if it shows no gain.

    Example: `cilkit upgrade --model old-model --unlabelled camera/ --out new`
    """
    has_options = any(value for key, value in choices.items() if key != "skip_bad")
    options.check_options_have_data(data, has_options)
    from cilkit.jobs import upgrade as stage

    choice = None if data is None else options.data_choice({"data": data, **choices})
    job = options.job(running, {**settings, "backbone": backbone})
    skip_bad = bool(choices.get("skip_bad"))
    done = stage.upgrade(options.artifact_path(model), unlabelled, choice, job, skip_bad)
    health = asdict(done.health) if done.health else None
    expected = health and health["expected"]
    announce(
        done.path,
        json,
        carried=done.carried,
        missing=done.missing,
        expected=expected,
        health=health,
    )
