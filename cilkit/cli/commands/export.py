"""`cilkit export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags, without
from cilkit.cli.terminal import print_json
from cilkit.settings.schemas import (
    Values,
)


@with_flags(output=without(options.OUTPUT, "out"))
def export(
    *,
    model: options.Model,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="The .onnx file, or the folder. Default: the model's name."),
    ] = None,
    format: Annotated[
        str,
        Option(
            metavar="NAME",
            help="onnx, for any model. transformers or timm, for one network with a linear head.",
        ),
    ] = "onnx",
    precision: Annotated[
        str,
        Option(metavar="NAME", help="fp32, or int8 for a quarter of the size. It needs --data."),
    ] = "fp32",
    resize_inside: Annotated[
        bool, Option("--resize-inside", help="Let the graph take photos of any size.")
    ] = False,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="Photos on which to compare the file with the model."),
    ] = None,
    find: Annotated[
        bool, Option("--find", help="Let the graph find objects, as predict --find does.")
    ] = False,
    output: Values,
    json: options.Json = False,
) -> None:
    """Write a model for ONNX, transformers or timm, and check it by loading it there.

    Example: `cilkit export --model shop-v2 --out shop.onnx`
    """
    from cilkit.jobs.exporting import export as stage
    from cilkit.jobs.exporting.onnx_file import OnnxOptions

    onnx_options = OnnxOptions(precision, resize_inside, data, find)
    exported = stage.export(
        options.artifact_path(model), out, output["force"], format, onnx_options
    )
    if json:
        check = asdict(exported.check) if exported.check else None
        print_json({"path": str(exported.path), "check": check})
    else:
        print(exported.path)
