"""Everything of cilkit's that a user's program can depend on, read from the running code.

Each function gives nested dictionaries whose leaves are plain values or lists of names.
record.py stores them for a release, and contract/test_promises.py compares.
"""

import dataclasses
import inspect
import json
import re
import typing
from collections import defaultdict
from pathlib import Path
from unittest import mock

import onnx
import typer
import yaml
from formats import kinds
from support import cilkit, photo_tree, refused, standing_for, undrawn_figures

from cilkit import api, cli

METHODS = ("anchor", "wu", "finetune", "lwf", "icarl", "end-to-end", "gem", "offline")
HEADS = ("slda", "ncm", "sqda", "exstream", "finetune", "offline")
UNKNOWN = "zzz"

# The keys of these objects are the user's data: names of classes or of a run's stages.
KEYED_BY_DATA = (
    "undone",
    "former_names",
    "per_class",
    "step",
    "holdouts",
    "passed",
    "kept",
    "stage_seconds",
)
# This object is transformers' own, and changes with its releases.
FOREIGN = "backbone.config"


def commands():
    """Each command's flags and arguments."""
    program = typer.main.get_command(cli.app)
    found = {"cilkit": _command_parameters(program)}
    for name, command in program.commands.items():
        found[name] = _command_parameters(command)
    return found


def _command_parameters(command):
    found = {}
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for position, argument in enumerate(arguments, 1):
        found[f"argument {position}"] = _command_parameter(argument)
    for option in command.params:
        if option.param_type_name == "option":
            for flag in (*option.opts, *option.secondary_opts):
                found[flag] = _command_parameter(option)
    return found


def _command_parameter(parameter):
    if getattr(parameter, "is_flag", False):
        return {"kind": "switch", "optional": True, "default": bool(parameter.default)}
    repeatable = parameter.multiple or parameter.nargs == -1
    kind = "repeatable" if repeatable else "value"
    if parameter.required:
        return {"kind": kind}
    default = list(parameter.default or ()) if repeatable else parameter.default
    return {"kind": kind, "optional": True, "default": default}


def python_api():
    """Each public name, with its parameters or its members."""
    found = {}
    for name in api.__all__:
        value = getattr(api, name)
        if inspect.isfunction(value):
            found[name] = _function_parameters(value)
        elif issubclass(value, BaseException):
            found[name] = {"is an exception": True}
        else:
            found[name] = _class_members(value)
    return found


def _class_members(cls):
    found = {}
    if dataclasses.is_dataclass(cls):
        for position, field in enumerate(dataclasses.fields(cls), 1):
            found[field.name] = {"field": position}
    for name, member in inspect.getmembers(cls):
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            found[name] = _function_parameters(member)
        elif isinstance(member, property):
            found[name] = {"is a property": True}
    return found


def _function_parameters(function):
    found = {}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind is parameter.VAR_KEYWORD:
            unpacked = typing.get_type_hints(function)[parameter.name]
            (keywords,) = typing.get_args(unpacked)
            for name in keywords.__annotations__:
                found[name] = {"optional": True}
            continue
        facts = {}
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            facts["position"] = position
        if parameter.default is not parameter.empty:
            facts["optional"] = True
            facts["default"] = json.loads(json.dumps(parameter.default))
        found[parameter.name] = facts
    return found


def write_artifacts():
    """Fill the current folder for the functions below. Gives what each command printed."""
    kinds.write_inputs()
    printed = {}
    with standing_for(kinds.ALIASES):
        for name, command in kinds.COMMANDS.items():
            if name not in kinds.LARGE_NETWORKS:
                printed[name] = cilkit(f"{command} --json --out {name}").json
    return printed


def names():
    """The names of settings, and the words that can be chosen, wherever a user writes them."""
    train_base = f"train-base {kinds.OLD}"
    train_gan = f"train-gan {kinds.OLD}"
    increment = f"increment {kinds.NEW} --model wide"
    stream = f"slda-stream {kinds.VECTORS}"

    settings = {
        "train-base": _settings_of(train_base),
        "train-gan": _settings_of(train_gan),
        "sample": _settings_of("sample --gan gan --model wide"),
    }
    for method in METHODS:
        settings[f"increment --method {method}"] = _settings_of(f"{increment} --method {method}")
    for head in HEADS:
        settings[f"slda-stream --head {head}"] = _settings_of(f"{stream} --head {head}")

    choices = {
        "--backbone": _offered(f"{train_base} --backbone {UNKNOWN}"),
        "--preset": _offered(f"{train_base} --preset {UNKNOWN}"),
        "--precision": _offered(f"{train_base} --precision {UNKNOWN}"),
        "--loss": _offered(f"{train_base} --loss {UNKNOWN}"),
        "--selection": _offered(f"{train_base} --selection {UNKNOWN}"),
        "--lipschitz": _offered(f"{train_gan} --lipschitz {UNKNOWN}"),
        "--method": _offered(f"{increment} --method {UNKNOWN}"),
        "--head": _offered(f"{stream} --head {UNKNOWN}"),
        "--covariance": _offered(f"{stream} --covariance {UNKNOWN}"),
        "--shrinkage": _offered(f"{stream} --shrinkage {UNKNOWN}"),
        "--ordering": _offered(f"{stream} --ordering {UNKNOWN}"),
        "--layers": _offered(f"{stream} --head finetune --layers {UNKNOWN}"),
    }

    experiment = {
        "top level": _experiment_keys({UNKNOWN: 1}),
        "settings": _experiment_keys({"settings": {UNKNOWN: 1}}),
        "a method": _experiment_keys({"methods": {"wu": {UNKNOWN: 1}}}),
        "a head": _experiment_keys({"methods": {"slda": {UNKNOWN: 1}}}),
    }
    return {"settings": settings, "choices": choices, "an experiment's file": experiment}


def _offered(command):
    """The names that cilkit offers when it refuses an unknown one."""

    def unabridged(names, limit=None):
        return ", ".join(repr(str(name)) for name in names)

    with mock.patch("cilkit.errors.listing", unabridged):
        message = refused(command)
    offered = set(re.findall(r"'([\w:/-]+)'", message)) - {UNKNOWN}
    assert offered, message
    return sorted(offered)


def _settings_of(command):
    Path("unknown.yaml").write_text(f"{UNKNOWN}: 1")
    return _offered(f"{command} --config unknown.yaml")


def _experiment_keys(changes):
    experiment = {"data": "photos", "steps": [2, 2], "methods": ["lwf"], **changes}
    Path("unknown.yaml").write_text(yaml.safe_dump(experiment))
    return _offered("run unknown.yaml --dry-run")


def keys_of(document):
    """For each object in a JSON document, by its path, its keys. `[]` stands for a list's items."""
    found = defaultdict(set)

    def visit(value, path):
        if isinstance(value, list):
            for item in value:
                visit(item, f"{path}[]")
        elif isinstance(value, dict) and path != FOREIGN:
            keyed_by_data = path.rpartition(".")[2] in KEYED_BY_DATA
            for key, child in value.items():
                name = "*" if keyed_by_data else key
                found[path or "."].add(name)
                visit(child, f"{path}.{name}" if path else name)

    visit(document, "")
    return {path: sorted(keys) for path, keys in found.items()}


def json_output(printed):
    """The keys of every `--json` but that of `inspect`. Takes what `write_artifacts` gave."""
    by_command = defaultdict(list)
    for name, result in printed.items():
        command = kinds.COMMANDS[name].split()[0]
        by_command[command].append(result)
    found = {command: keys_of(results) for command, results in by_command.items()}

    for seed, folder in enumerate(["many-photos", "unseen-photos"]):
        photo_tree(folder, ["blue", "green"], count=6, seed=seed)
        Path(folder, "blue").rename(Path(folder, "bleu é"))
    Path("mislabelled.csv").write_text(
        "path,label\nphotos/red/0.png,green\nphotos/green/0.png,red\ndamaged/red/broken.png,red\n"
    )
    for command in (
        "eval --model continued --data photos",
        "eval --model continued --data mislabelled.csv --skip-bad --baseline timm",
        "predict --model continued photos/red/0.png",
        "predict --model continued photos/red/0.png --threshold 9",
        "classes --model continued",
        "audit wide",
        "audit gan --data many-photos --unseen unseen-photos --draws 20",
    ):
        found[command] = keys_of(cilkit(f"{command} --json").json)
    return found


def manifests(printed):
    """The keys of `inspect --json` for each kind of artifact."""
    return {name: keys_of(cilkit(f"inspect {name} --json").json) for name in printed}


def results_file():
    """The keys of a run's results.json, with two seeds so that it has deviations."""
    with undrawn_figures():
        cilkit("run experiment.yaml --seed 0 --seed 1 --out run")
    return keys_of(json.loads(Path("run/results.json").read_bytes()))


def onnx_files():
    """The inputs, outputs and metadata of an exported model of images, and of one of vectors."""
    found = {}
    for name in ("timm", "slda"):
        printed = cilkit(f"export --model {name} --json").json
        model = onnx.load(printed["path"])
        metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
        found[name] = {
            "export --json": keys_of(printed),
            "inputs": _onnx_values(model.graph.input),
            "outputs": _onnx_values(model.graph.output),
            "metadata": keys_of(metadata),
        }
    return found


def _onnx_values(values):
    found = {}
    for position, value in enumerate(values, 1):
        tensor = value.type.tensor_type
        found[value.name] = {
            "position": position,
            "type": onnx.TensorProto.DataType.Name(tensor.elem_type),
            "shape": " x ".join(str(side.dim_value or "any") for side in tensor.shape.dim),
        }
    return found


def everything():
    """The whole surface. It writes into the current folder."""
    printed = write_artifacts()
    return {
        "commands": commands(),
        "python api": python_api(),
        "names": names(),
        "json output": json_output(printed),
        "manifests": manifests(printed),
        "results.json": results_file(),
        "onnx": onnx_files(),
    }
