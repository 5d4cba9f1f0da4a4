"""`cilkit calibrate`."""

from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags
from cilkit.cli.results import announce
from cilkit.errors import InputError
from cilkit.settings.schemas import Values


@with_flags(data=options.DATA, running=options.OUTPUT + options.DEVICE + options.FEATURE_CACHE)
def calibrate(
    model: options.Model,
    data: Values,
    running: Values,
    max_error: Annotated[
        float | None,
        Option(metavar="NUMBER", help="At most this share of sure answers is wrong, such as 0.02."),
    ] = None,
    max_pass: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS=NUMBER",
            help="At most this share of the other photos is surely called CLASS. Repeatable.",
        ),
    ] = None,
    split: options.Split = None,
    boxes: options.Boxes = None,
    json: options.Json = False,
) -> None:
    """Promise an error rate: mark each answer as sure, or as one for a person.

    Example: `cilkit calibrate --model shop-v2 --data more-checks/ --max-error 0.05 --out promised`
    """
    passes = _limits_by_class(max_pass or [])
    from cilkit.jobs import calibrate as stage

    path = options.artifact_path(model)
    choice, job = options.data_choice(data), options.job(running)
    result = stage.calibrate(path, choice, job, max_error, passes, split, options.boxes(boxes))
    announce(result.path, json, **result.summary)


def _limits_by_class(pairs: list[str]) -> dict[str, float]:
    limits: dict[str, float] = {}
    for pair in pairs:
        name, _, number = pair.rpartition("=")  # a name may hold = itself
        if name in limits:
            raise InputError(f"--max-pass gives {name!r} two limits. Keep one.")
        try:
            limits[name] = float(number if name else "")
        except ValueError:
            raise InputError(
                f"Cannot read --max-pass {pair!r}. Write a class and a share, such as good=0.05."
            ) from None
    return limits
