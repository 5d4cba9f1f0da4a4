"""An experiment's YAML file. docs/experiments.md lists the keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from cilkit.data.named import NAMED
from cilkit.errors import InputError, unknown
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.methods import METHODS
from cilkit.settings import presets
from cilkit.settings.schemas import (
    Fraction,
    Memory,
    Momentum,
    Network,
    Recipe,
    Seed,
    Stream,
    Values,
    as_list,
    build,
    check_keys,
    keys,
    settings,
)
from cilkit.settings.yaml_files import as_mapping, read_yaml
from cilkit.storage.files import typed_path

_BLOCKS = ("base", "gan", "sample")


@settings
class Protocol:
    name: str
    data: str
    test_data: str | None = None
    split: Literal["test", "val", "holdout"] | None = None
    holdout: Momentum = 0
    per_class: PositiveInt | None = None
    label_from: Literal["top", "leaf"] | None = None
    path_column: str | None = None
    label_column: str | None = None
    class_order: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)] = (
        "natural",
    )
    seeds: Annotated[tuple[Seed, ...], BeforeValidator(as_list), Field(min_length=1)] = (0,)
    steps: Annotated[tuple[PositiveInt, ...], BeforeValidator(as_list)] = ()
    parts: PositiveInt | None = None
    preset: str = "fast"

    def step_sizes(self, classes: int) -> list[int]:
        if self.steps and self.parts:
            raise InputError("The file has both `steps` and `parts`. Keep one.")
        parts = self.parts or 1
        sizes = self.steps or [classes // parts + (i < classes % parts) for i in range(parts)]
        if sum(sizes) > classes or not all(sizes):
            raise InputError(f"The steps need more than the {classes} classes of {self.data}.")
        return list(sizes)


@settings
class Choice:
    method: str | None = None
    head: str | None = None
    replay: Literal["gan", "guided"] | None = None
    beta: Fraction | None = None  # None: chosen on the validation images


@dataclass(frozen=True)
class Entry:
    """One row of the comparison."""

    name: str
    choice: Choice
    values: Values  # for each later step
    blocks: dict[str, Values]  # for train-base, train-gan and sample


@dataclass(frozen=True)
class Experiment:
    protocol: Protocol
    entries: list[Entry]
    wanted: set[str]  # the entries to run now


def pick(values: Values, *kinds: type[Any]) -> dict[str, Any]:
    """The values that belong to these settings classes."""
    return {key: values[key] for key in keys(*kinds) if key in values}


def read(
    path: Path, flags: Values, only: Sequence[str] = (), config: Values | None = None
) -> Experiment:
    """`flags` override the file's top level, and `config` its shared settings."""
    file = read_yaml(path)
    check_keys(file, [*keys(Protocol), *_BLOCKS, "settings", "methods"], "experiment")
    for key in ("data", "test_data"):
        if isinstance(file.get(key), str):
            file[key] = _located(file[key], path.parent)
    protocol = build(Protocol, {"name": path.stem, **file, **flags})
    presets.check(protocol.preset)

    shared = as_mapping(file.get("settings"), "`settings`") | dict(config or {})
    heads = [head.Settings for head in STREAMING_HEADS.values()]
    check_keys(shared, keys(Network, Recipe, Memory, Stream, *METHODS.values(), *heads), "shared")
    listed = file.get("methods")
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        listed = dict.fromkeys(listed)
    if not listed or not isinstance(listed, dict):
        raise InputError(f"{path} needs `methods`: names, each with its settings below it.")
    groups = {
        name: _entries(name, as_mapping(body, f"The method {name!r}"), shared, file)
        for name, body in listed.items()
    }
    entries = [entry for group in groups.values() for entry in group]
    choices = {**{entry.name: [entry] for entry in entries}, **groups}
    for name in only:
        if name not in choices:
            raise unknown("entry", name, choices)
    wanted = {entry.name for name in only or groups for entry in choices[name]}
    return Experiment(protocol, entries, wanted)


def _located(data: str, folder: Path) -> str:
    """A path is relative to the experiment's file, where it exists there."""
    if data in NAMED:
        return data
    beside = typed_path(folder, data)
    return str(beside) if beside.exists() else data.replace("\\", "/")


def _entries(name: str, body: dict[str, Any], shared: Values, file: Values) -> list[Entry]:
    """One entry, or one for each combination in its sweep."""
    sweep = as_mapping(body.pop("sweep", None), f"The sweep of {name!r}")
    for key, values in sweep.items():
        if not values or not isinstance(values, list):
            raise InputError(f"The sweep of {key!r} in {name!r} must be a list such as [1, 2].")
    entries = []
    for combination in product(*sweep.values()):
        point = dict(zip(sweep, combination, strict=True))
        title = " ".join([name, *(f"{key}={value}" for key, value in point.items())])
        entries.append(_entry(name, title, body | point, shared, file))
    return entries


def _entry(name: str, title: str, body: Values, shared: Values, file: Values) -> Entry:
    """`body` is what stands below the entry's name, and `shared` is the file's `settings`."""
    choice = _choice(name, body)
    kinds: list[type[Any]]
    if choice.head:
        kinds = [Network, Stream, STREAMING_HEADS.named(choice.head).Settings]
        unsuited = keys(Recipe)  # a shared rate is the training loop's, and would not suit a head
    else:
        method = METHODS.named(choice.method or "")
        kinds = [Network, Recipe, Memory, method]
        uses_exemplars = method.needs.exemplars and not choice.replay
        unsuited = [] if uses_exemplars else keys(Memory)
    check_keys(body, [*keys(Choice, *kinds), *_BLOCKS, "sweep"], repr(name))
    inherited = {key: value for key, value in shared.items() if key not in unsuited}
    values = pick({**inherited, **body}, *kinds)

    blocks: dict[str, Values] = {}
    for block in _BLOCKS:
        for_all_entries = as_mapping(file.get(block), f"`{block}`")
        blocks[block] = for_all_entries | as_mapping(body.get(block), f"`{block}`")
    blocks["base"] = {**pick(shared, Recipe), **pick(values, Network), **blocks["base"]}
    # Generated images stand in for the network's frames, so both must see images in one way.
    view = {key: blocks["base"][key] for key in ("fit", "pixel_range") if key in blocks["base"]}
    blocks["gan"] = view | dict(blocks["gan"])
    return Entry(title, choice, values, blocks)


def _choice(name: str, body: Values) -> Choice:
    """Without `method` or `head`, the entry's name is that of one."""
    if "method" not in body and "head" not in body:
        if name not in METHODS and name not in STREAMING_HEADS:
            error = unknown("method", name, [*METHODS, *STREAMING_HEADS])
            raise InputError(f"{error} For a name of your own, add `method:` or `head:` below it.")
        body = {"method" if name in METHODS else "head": name, **body}
    choice = build(Choice, body)
    if bool(choice.method) == bool(choice.head):
        raise InputError(f"The entry {name!r} needs either `method` or `head`, not both.")
    method = METHODS.named(choice.method) if choice.method else None
    wrong_replay = choice.replay and not (method and method.needs.replay_will_do)
    wrong_beta = choice.beta is not None and not (method and method.chooses_beta)
    if wrong_replay or wrong_beta:
        raise InputError(f"`replay` and `beta` are for the method wu. Remove them from {name!r}.")
    return choice
