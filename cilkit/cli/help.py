"""What Typer lacks: a switch that `--help` shows with no `<bool>`, and a flag's optional value."""

from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperGroup


def _with_bare_switches(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A flag whose value is shown in brackets, and is left out, gets an empty one."""
        optional = [p.opts[0] for p in self.params if (p.metavar or "").startswith("[")]
        for at, word in enumerate(args):
            if word in optional and not self._has_value(ctx, args, at):
                args = [*args[:at], f"{word}=", *args[at + 1 :]]
        return super().parse_args(ctx, args)

    def _has_value(self, ctx: Any, args: list[str], at: int) -> bool:
        """In `predict --boxes photos/`, the next word is the argument that the command needs."""
        if at + 1 == len(args) or args[at + 1].startswith("-"):
            return False
        given, *_ = self.make_parser(ctx).parse_args(list(args))
        wanted = [given.get(p.name) for p in self.params if p.param_type_name == "argument"]
        if not wanted:
            return True
        from cilkit.data.folders import is_image  # so that --help does not wait for Pillow

        path = Path(args[at + 1])
        if path.is_dir() or path.suffix.lower() == ".zip":  # of boxes, or of photos
            return all(isinstance(words, tuple) and words for words in wanted)
        return not is_image(path)


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))
