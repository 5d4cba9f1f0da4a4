"""`cilkit classes`."""

import unicodedata
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags
from cilkit.cli.results import announce
from cilkit.cli.terminal import print_json, print_table
from cilkit.errors import InputError, unknown
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import MODEL_KINDS, Artifact


@with_flags(output=options.OUTPUT)
def classes(
    *,
    model: options.Model,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a class. Repeatable.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="Remove a class. Repeatable.")
    ] = None,
    join: Annotated[
        list[str] | None,
        Option(metavar="A=B", help="Make class A a part of class B. Repeatable."),
    ] = None,
    output: Values,
    json: options.Json = False,
) -> None:
    """List a model's classes and their sizes, or write a copy with some renamed, joined or removed.

    Example: `cilkit classes --model shop-v2 --rename tulp=tulip --remove weed --out shop-v3`
    """
    artifact = Artifact.open(options.artifact_path(model), *MODEL_KINDS)
    if rename or remove or join:
        renamed = _pairs("--rename", rename or [], artifact.classes)
        joined = _pairs("--join", join or [], artifact.classes)
        from cilkit.jobs.editing import edit_classes

        job = options.job(output)
        announce(edit_classes(artifact.path, job, renamed, remove or (), joined), json)
    elif "out" in output:
        raise InputError("--out is for a changed model. Add --rename, --join or --remove.")
    else:
        _list_classes(artifact, json)


def _list_classes(artifact: Artifact, as_json: bool) -> None:
    step_of = {}
    for step in artifact.manifest.steps:
        for name in step.classes:
            step_of[name] = step.record.number
    photos = _photo_counts(artifact)
    if as_json:
        print_json({"classes": artifact.classes, "step": step_of, "photos": photos})
    else:
        shown = {name: "?" if count is None else count for name, count in photos.items()}
        rows = [(name, step, shown[name]) for name, step in step_of.items()]
        print_table(["Class", "Added in step", "Photos"], rows)


def _photo_counts(artifact: Artifact) -> dict[str, int | None]:
    """None where an earlier release has not recorded it. No head is built, which may need torch."""
    records = [step.record.per_class for step in artifact.manifest.steps]
    if None not in records:
        return {
            name: sum((each or {}).get(name, 0) for each in records) for name in artifact.classes
        }
    counts = artifact.tensors("head").get("statistics.counts") if artifact.has("head") else None
    if counts is None or len(counts) != len(artifact.classes):
        return dict.fromkeys(artifact.classes)
    return dict(zip(artifact.classes, map(int, counts), strict=True))


def _pairs(flag: str, pairs: list[str], known: list[str]) -> dict[str, str]:
    """Read each OLD=NEW. Names may hold = themselves, so the `known` classes say where to split."""
    new_names: dict[str, str] = {}
    for typed in pairs:
        text = unicodedata.normalize("NFC", typed)
        candidates = [name for name in known if text.startswith(f"{name}=")]
        if "=" in text and not candidates:
            raise unknown("class", text.partition("=")[0], known)
        if len(candidates) != 1:
            raise InputError(f"Cannot tell the two names in {flag} {text!r} apart. Write OLD=NEW.")
        old = candidates[0]
        if old in new_names:
            raise InputError(f"{flag} gives one class two names. Keep one.")
        new_names[old] = text.removeprefix(f"{old}=")
    return new_names
