"""A setting is declared once: its field is the flag, and the API's keyword."""

import inspect
from typing import Annotated, Literal, get_args, get_type_hints

import pytest
import typer
from support import cilkit

from cilkit import api
from cilkit.cli import app
from cilkit.cli.flags import setting_flags, with_flags
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.methods import METHODS
from cilkit.settings.data_options import DataOptions
from cilkit.settings.flags import Flag, Key, declared
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import build, keys, settings

COMMANDS = typer.main.get_command(app).commands
WITH_DATA = [name for name in COMMANDS if "data" in [p.name for p in COMMANDS[name].params]]
CHOICE_OF_CLASSES = {"classes", "names", "class_order"}
# Here the model or the experiment's file has decided these already.
DECIDED_ELSEWHERE = {
    "keep-exemplars": CHOICE_OF_CLASSES,
    "audit": CHOICE_OF_CLASSES,
    "export": set(keys(DataOptions)) - {"data"},  # its photos have no labels
    "undo": {"classes", "class_order", "holdout", "skip_bad"},  # it takes exactly what it is given
    "run": CHOICE_OF_CLASSES | {"holdout"},
}


def flags_of(command):
    return {parameter.name.rstrip("_") for parameter in COMMANDS[command].params}


def flagged(*kinds):
    return {field.key for kind in kinds for field in declared(kind) if field.flag}


def keywords_of(function):
    [typed_dict] = get_args(get_type_hints(function)["options"])
    named = set(inspect.signature(function).parameters) - {"options"}
    return named | set(get_type_hints(typed_dict))


@pytest.mark.parametrize("command", WITH_DATA)
def test_a_command_with_data_has_every_data_option(command):
    missing = set(keys(DataOptions)) - flags_of(command)
    assert missing == DECIDED_ELSEWHERE.get(command, set())


@pytest.mark.parametrize(
    "function",
    [
        api.slda_stream,
        api.train_base,
        api.train_gan,
        api.increment,
        api.keep_exemplars,
        api.evaluate,
    ],
)
def test_a_function_with_data_has_every_data_option(function):
    assert set(keys(DataOptions)) <= keywords_of(function)


def test_the_typed_keywords_are_the_schemas_fields_and_no_others():
    own = {"model", "head", "eval_data", "settings"}
    assert keywords_of(api.slda_stream) == flagged(DataOptions, RunOptions) | own


def test_every_methods_and_heads_flag_is_on_its_command():
    assert {"lambda", "temperature"} <= flagged(*METHODS.values()) <= flags_of("increment")
    heads = [head.Settings for head in STREAMING_HEADS.values()]
    assert {"covariance", "prototypes"} <= flagged(*heads) <= flags_of("slda-stream")


def test_a_field_with_a_flag_is_all_that_a_new_flag_needs():
    @settings
    class Baking:
        minutes: Annotated[int, Flag("How long.")] = 30
        heat: Annotated[Literal["fan", "grill"], Flag("How."), Key("oven_mode")] = "fan"
        lambda_: Annotated[float | None, Flag("A keyword as a name.")] = None
        cover: Annotated[bool, Flag("With a lid.")] = False
        salt: float = 1

    received = []

    @with_flags(given=setting_flags(Baking))
    def bake(given):
        received.append(given)

    kitchen = typer.Typer(add_completion=False)
    kitchen.command()(bake)
    kitchen([], standalone_mode=False)
    line = "--minutes 0 --oven-mode grill --lambda 0.5 --cover"
    kitchen(line.split(), standalone_mode=False)

    untyped, typed = received
    assert untyped == {}  # so the preset decides
    assert build(Baking, typed) == Baking(minutes=0, heat="grill", lambda_=0.5, cover=True)
    helps = {p.opts[0]: p.help for p in typer.main.get_command(kitchen).params}
    assert list(helps) == ["--minutes", "--oven-mode", "--lambda", "--cover"]
    assert helps["--oven-mode"] == "How. One of fan, grill."


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_a_switch_without_a_value(command):
    shown = cilkit(f"{command} --help").out
    assert "--help" in shown
    assert "<bool>" not in shown


def test_every_flag_has_help():
    for name, command in COMMANDS.items():
        assert [p.name for p in command.params if not p.help] == [], name
