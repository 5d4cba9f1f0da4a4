"""`cilkit history`."""

from datetime import datetime
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags
from cilkit.cli.results import announce
from cilkit.cli.terminal import print_json, print_table
from cilkit.errors import InputError
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.steps import Step, listed

_CLASSES_SHOWN = 6
_NOT_RECORDED = "?"


@with_flags(output=options.OUTPUT)
def history(
    *,
    model: options.Model,
    seal: Annotated[
        bool,
        Option("--seal", help="Write a copy that tells less of its photos, and cannot be undone."),
    ] = False,
    output: Values,
    json: options.Json = False,
) -> None:
    """List what a model learnt at each step, or write a copy without that history.

    Example: `cilkit history --model shop-v2`
    """
    path = options.artifact_path(model)
    if seal:
        from cilkit.jobs import editing

        announce(editing.seal(path, options.job(output)), json)
        return
    if "out" in output:
        raise InputError("--out is for a sealed copy. Add --seal, or drop it.")
    from cilkit.model.history.damage import steps_of

    steps = steps_of(Artifact.open(path, *MODEL_KINDS))
    if json:
        print_json({"steps": listed(steps)})
    else:
        header = ["Step", "Date", "Source", "Photos", "Right before", "Undo", "Classes"]
        print_table(header, map(_row, steps))


def _row(step: Step) -> list[object]:
    record = step.record
    date = datetime.fromisoformat(record.date).astimezone() if record.date else None
    before = record.score_before
    photos = _NOT_RECORDED if record.images is None else record.images
    return [
        record.number,
        f"{date:%Y-%m-%d %H:%M}" if date else _NOT_RECORDED,
        record.source or _NOT_RECORDED,
        f"{photos} guessed" if record.guessed else photos,
        f"{before['top1']:.0%} of {before['images']}" if before else "-",
        "yes" if record.undoable else "no",
        _classes(step),
    ]


def _classes(step: Step) -> str:
    """`lemon (12), leek (words)`, with the end cut off for many classes."""
    counts = step.record.per_class or {}
    names = list(dict.fromkeys([*counts, *step.taught]))
    entries = []
    for name in names[:_CLASSES_SHOWN]:
        given = [str(counts[name])] if name in counts else []
        given += ["words"] if name in step.record.described else []
        entries.append(f"{name} ({' and '.join(given)})" if given else name)
    rest = f" and {len(names) - _CLASSES_SHOWN} more" if len(names) > _CLASSES_SHOWN else ""
    marked = [f"none of these ({step.record.unknown})"] if step.record.unknown else []
    marked += [f"not {name} ({count})" for name, count in step.record.ruled_out.items()]
    return "; ".join(filter(None, [", ".join(entries) + rest, ", ".join(marked)]))
