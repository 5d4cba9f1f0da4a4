"""Turns the fields of settings classes into a command's flags.

Typer reads a command's flags from its function's parameters. So a flag here is a `Parameter`,
and `with_flags` puts such parameters into the function's signature.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import MISSING
from functools import wraps
from inspect import Parameter, signature
from keyword import iskeyword
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typer import Option

from cilkit.settings.flags import Declared, declared

Command = Callable[..., None]
Flags = list[Parameter]

_REQUIRED = Parameter.empty
_METAVARS = {int: "N", float: "NUMBER", Path: "PATH"}


def with_flags(**groups: Flags) -> Callable[[Command], Command]:
    """Let a parameter of a command stand for a whole group of flags.

    With `@with_flags(data=DATA)`, the command has all the flags of `DATA`, and its parameter
    `data` receives a dictionary of their values. A flag whose value is None is left out of it.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_groups(**values: Any) -> None:
            gathered = {group: _take(values, flags) for group, flags in groups.items()}
            command(**values, **gathered)

        parameters = []
        for own in signature(command).parameters.values():
            parameters += groups.get(own.name, [own.replace(kind=Parameter.KEYWORD_ONLY)])
        with_groups.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        with_groups.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_groups

    return decorate


def _take(values: dict[str, Any], flags: Flags) -> dict[str, Any]:
    """Remove these flags from `values`, and return those that have a value."""
    taken = {flag.name: values.pop(flag.name) for flag in flags}
    # A parameter cannot be called `lambda`, so the flag of that key is `lambda_`.
    return {name.rstrip("_"): value for name, value in taken.items() if value is not None}


def option_flags(kind: type[Any], panel: str | None = None) -> Flags:
    """The flags of `DataOptions` or `RunOptions`, with their fields' defaults.

    `panel` is the heading that `--help` shows them under.
    """
    flags = []
    for field in declared(kind):
        if field.flag is None:
            continue
        default = _REQUIRED if field.default is MISSING else field.default
        flags.append(_flag(field, None if default == () else default, panel))
    return flags


def setting_flags(*kinds: type[Any], required: Collection[str] = ()) -> Flags:
    """The flags of these settings classes. The keys in `required` must be typed.

    The others default to None, so that the preset and `--config` decide unless they are typed.
    A key that several classes have, such as two heads' `lr`, is one flag with the first's help.
    """
    flags: dict[str, Parameter] = {}
    for kind in kinds:
        for field in declared(kind):
            if field.flag is not None and field.key not in flags:
                default = _REQUIRED if field.key in required else None
                flags[field.key] = _flag(field, default, "Settings")
    return list(flags.values())


def only(flags: Flags, *names: str) -> Flags:
    """The flags of these fields."""
    by_name = {flag.name: flag for flag in flags}
    return [by_name[name] for name in names]


def without(flags: Flags, *names: str) -> Flags:
    """All the flags but those of these fields."""
    unwanted = only(flags, *names)
    return [flag for flag in flags if flag not in unwanted]


def _flag(field: Declared, default: Any, panel: str | None) -> Parameter:
    assert field.flag is not None
    typed = _typed_as(field.type)
    option = Option(
        field.flag.name or "--" + field.key.replace("_", "-"),
        help=_with_choices(field.flag.help, field.type),
        metavar=field.flag.metavar or _METAVARS.get(typed, "TEXT"),
        show_default=default is not None and typed is not bool,
        rich_help_panel=panel,
    )
    annotation = Annotated[typed | None if default is None else typed, option]  # type: ignore[valid-type]
    name = f"{field.key}_" if iskeyword(field.key) else field.key
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _alternatives(annotation: Any) -> list[Any]:
    """The bare types that an annotation allows, apart from None."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [bare for member in get_args(annotation) for bare in _alternatives(member)]
    return [] if annotation is NoneType else [annotation]


def _typed_as(annotation: Any) -> Any:
    """The type that Typer reads. Anything richer stays text, which the settings class checks."""
    alternatives = _alternatives(annotation)
    if alternatives == [tuple[str, ...]]:
        return list[str]  # a flag that may be repeated
    if alternatives in ([bool], [int], [float], [Path]):
        return alternatives[0]
    return str


def _with_choices(help: str, annotation: Any) -> str:
    """The help, followed by the values that a `Literal` allows unless it names them itself."""
    alternatives = _alternatives(annotation)
    if len(alternatives) > 1 or get_origin(alternatives[0]) is not Literal:
        return help
    choices = [str(choice) for choice in get_args(alternatives[0])]
    words = re.findall(r"[\w-]+", help)
    if all(choice in words for choice in choices):
        return help
    return f"{help} One of {', '.join(choices)}."
