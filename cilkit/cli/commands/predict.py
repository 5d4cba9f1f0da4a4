"""`cilkit predict`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cilkit.cli import options
from cilkit.cli.flags import only, with_flags
from cilkit.cli.objects import print_findings
from cilkit.cli.terminal import print_json, printable
from cilkit.errors import InputError
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import MODEL_KINDS, Artifact

_of_objects = partial(Option, rich_help_panel="Objects")


def _refuse(reason: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} {reason}.")


@with_flags(data=only(options.DATA, "skip_bad"), running=options.DEVICE + options.FEATURE_CACHE)
def predict(
    inputs: Annotated[list[Path], Argument(help="Image files, folders, or one .npz file.")],
    model: options.Model,
    data: Values,
    running: Values,
    top: Annotated[
        int, Option(min=1, metavar="N", help="How many classes `top` lists in the JSON.")
    ] = 5,
    reject: Annotated[
        bool, Option("--reject", help="Answer unknown for what is of no class that was taught.")
    ] = False,
    threshold: Annotated[
        float | None,
        Option(metavar="NUMBER", help="Reject below this familiarity, instead of the model's own."),
    ] = None,
    csv: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write a table, to correct and give to learn as --data."),
    ] = None,
    decimal_comma: Annotated[
        bool, Option("--decimal-comma", help="Write --csv with 0,5 and semicolons between cells.")
    ] = False,
    sort_into: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also link or copy each photo into a folder for its class."),
    ] = None,
    find: Annotated[
        bool, _of_objects("--find", help="Find and count each photo's objects.")
    ] = False,
    boxes: Annotated[
        str | None,
        _of_objects(metavar="[FILE]", help="Name the boxes in FILE, or those beside the photos."),
    ] = None,
    min_confidence: Annotated[
        float | None,
        _of_objects(metavar="NUMBER", help="Find only objects as sure as this, such as 0.5."),
    ] = None,
    draw: Annotated[
        Path | None, _of_objects(metavar="DIR", help="Also write the photos with their boxes.")
    ] = None,
    coco: Annotated[
        Path | None, _of_objects(metavar="FILE", help="Also write the objects as COCO's .json.")
    ] = None,
    yolo: Annotated[
        Path | None, _of_objects(metavar="DIR", help="Also write the objects as YOLO's files.")
    ] = None,
    explain: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write a heat map of where each answer came from."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace existing files.")] = False,
    json: options.Json = False,
) -> None:
    """Name the class of each image, or find the objects in it.

    Example: `cilkit predict --model shop-v2 --reject photo.jpg more-photos/`
    """
    from cilkit.jobs import heat_maps
    from cilkit.jobs.sorting import Sorting
    from cilkit.model.model import load
    from cilkit.model.predictions import Question

    if decimal_comma and not csv:
        raise InputError("--decimal-comma is for the table. Add --csv FILE, or drop it.")
    question = Question(top, reject, threshold)
    if find or boxes is not None:
        from cilkit.jobs.scenes.outputs import Outputs
        from cilkit.jobs.scenes.predict import Search, predict_objects

        if find and boxes is not None:
            raise InputError("--find finds boxes, and --boxes names given ones. Drop one.")
        _refuse("is for whole photos. Drop it", sort_into=sort_into, explain=explain)
        search = Search(options.boxes(boxes), min_confidence, question, data["skip_bad"])
        outputs = Outputs(draw, coco, yolo, csv, decimal_comma, force)
        loaded = load(
            Artifact.open(options.artifact_path(model), *MODEL_KINDS), options.job(running)
        )
        print_findings(predict_objects(loaded, inputs, search, outputs), json)
        return
    of_objects = {"min_confidence": min_confidence, "draw": draw, "coco": coco, "yolo": yolo}
    _refuse("is for objects. Add --find or --boxes", **of_objects)
    sorting = Sorting.checked(inputs, csv, sort_into, force, decimal_comma)
    if explain:
        heat_maps.check_folder(explain, inputs)
    loaded = load(Artifact.open(options.artifact_path(model), *MODEL_KINDS), options.job(running))
    maps = heat_maps.HeatMaps(explain, loaded) if explain else None
    show = maps.write if maps else None
    for answer in sorting.predict(loaded, inputs, question, data["skip_bad"], show):
        if json:
            print_json(asdict(answer) | ({"heat_map": str(maps.last)} if maps else {}))
        else:
            confidence = "-" if answer.confidence is None else f"{answer.confidence:.3f}"
            sure = [] if answer.sure is None else ["sure" if answer.sure else "unsure"]
            print(printable(answer.path), printable(answer.label), confidence, *sure, sep="\t")
