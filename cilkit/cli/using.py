"""The commands that use a model and change nothing."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from cilkit.artifact import Artifact
from cilkit.cli import options as o
from cilkit.cli.terminal import print_json, print_table, printable, say
from cilkit.errors import listing

_SCORES = {"top1": "Top-1", "top5": "Top-5", "old_top1": "Old classes", "new_top1": "New classes"}


def eval(
    context: Context,
    model: o.Model,
    data: o.Data,
    split: o.Split = None,
    classes: o.Classes = None,
    names: o.Names = None,
    class_order: o.ClassOrder = None,
    per_class: o.PerClass = None,
    holdout: o.Holdout = None,
    data_root: o.DataRoot = None,
    json: o.Json = False,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
) -> None:
    """Score a model on labelled images.

    Example: `cilkit eval --model runs/final --data digits`
    """
    from cilkit.stages.evaluate import evaluate

    summary = evaluate(o.model_path(model), o.selection(context), o.job(context), split).summary
    if summary["unknown_classes"]:
        say(f"Left out, as the model does not know them: {listing(summary['unknown_classes'])}.")
    if json:
        print_json(summary)
        return
    rows = [(name, f"{summary[k]:.2%}") for k, name in _SCORES.items() if summary[k] is not None]
    print_table(["", ""], [*rows, ("Images", f"{summary['count']} ({summary['split']})")])


def predict(
    context: Context,
    inputs: Annotated[list[Path], Argument(help="Image files, folders, or one .npz file.")],
    model: o.Model,
    top: Annotated[int, Option(min=1, help="How many classes `top` lists in the JSON.")] = 5,
    json: o.Json = False,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
) -> None:
    """Name the class of each image.

    Example: `cilkit predict --model shop-v2 photo.jpg more-photos/`
    """
    from cilkit.stages.predict import predict

    for answer in predict(o.model_path(model), inputs, o.job(context), top):
        if json:
            print_json(answer)
        else:
            cells = answer["path"], answer["label"], f"{answer['confidence']:.3f}"
            print("\t".join(map(printable, cells)))


def inspect(
    artifact: Annotated[str, Argument(help="Any artifact's folder, or - for stdin.")],
    json: o.Json = False,
) -> None:
    """Check an artifact's files, and show what it holds and how it was made.

    Example: `cilkit inspect shop-v2 --json`
    """
    opened = Artifact.open(o.model_path(artifact))
    if json:
        print_json(opened.manifest)
    else:
        print_table(["", ""], _facts(opened))


def _facts(artifact: Artifact) -> list[tuple[str, Any]]:
    manifest = artifact.manifest
    facts = [
        ("Kind", f"{manifest['kind']}, from {manifest['stage']}"),
        ("Classes", f"{len(artifact.classes)}: {listing(artifact.classes, 12)}"),
        ("Holds real images", "yes" if manifest["holds_real_images"] else "no"),
    ]
    if "backbone" in manifest:
        facts += [("Backbone", manifest["backbone"]["name"]), ("Head", manifest["head"]["name"])]
    for number, step in enumerate(manifest.get("steps", ()), 1):
        beta = f", β = {step['beta']}" if step["beta"] != 1 else ""
        facts.append((f"Step {number}", f"{len(step['classes'])} classes, {step['method']}{beta}"))
    settings = (f"{k}={v}" for k, v in manifest["settings"].items() if v not in (None, []))
    facts.append(("Settings", ", ".join(settings)))
    sizes = {name: (artifact.path / name).stat().st_size for name in manifest["files"]}
    return [*facts, *((name, f"{size:,} bytes") for name, size in sizes.items())]
