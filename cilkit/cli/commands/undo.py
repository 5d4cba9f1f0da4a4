"""`cilkit undo`."""

from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags, without
from cilkit.cli.results import announce
from cilkit.settings.schemas import Values


@with_flags(
    reading=without(options.DATA_OF_KNOWN_CLASSES, "data", "holdout", "skip_bad"),
    running=options.OUTPUT + options.DEVICE + options.FEATURE_CACHE,
)
def undo(
    *,
    model: options.Model,
    step: Annotated[
        int | None, Option(metavar="N", help="The step to take back, as history numbers it.")
    ] = None,
    names: Annotated[
        list[str] | None, Option("--class", metavar="NAME", help="Only this class. Repeatable.")
    ] = None,
    new_name: Annotated[
        str | None,
        Option("--as", metavar="NAME", help="Move the step's photos of --class to this class."),
    ] = None,
    data: Annotated[
        str | None,
        Option(metavar="SOURCE", help="Photos to take out, under the labels that they came with."),
    ] = None,
    boxes: options.Boxes = None,
    reading: Values,
    running: Values,
    json: options.Json = False,
) -> None:
    """Take back a step, a wrong label or some photos, as if they had never been learnt.

    Example: `cilkit undo --model shop-v2 --step 2 --class weed --as aster --out fixed`
    """
    options.check_options_have_data(data, bool(reading))
    from cilkit.jobs import undo as stage

    choice = None if data is None else options.data_choice({"data": data, **reading})
    mistake = stage.Mistake(step, names or (), new_name, choice, options.boxes(boxes))
    announce(stage.undo(options.artifact_path(model), options.job(running), mistake), json)
