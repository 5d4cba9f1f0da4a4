"""A program written against a release keeps working. promises/record.py recorded each release."""

import contextlib
import copy
from pathlib import Path

import pytest
import yaml
from promises import surface

RECORDS = sorted(Path(surface.__file__).parent.glob("*.yaml"))
# In 0.2.0 these flags declared no default, and the stage applied the one that their help gave.
DEFAULTS_APPLIED_LATER = {"--checkpoint-every": 30}
# No doc promised these: a file with no vectors, and the passing import that `learn` built on.
NEVER_PROMISED = {
    " > manifests > learnt-words > files > history-1.safetensors is gone",
    " > manifests > imported-hf > parents[] is gone",
}


def broken_promises(promised, present, where=""):
    """A line for each thing that is gone or has changed. Additions break nothing."""
    if isinstance(promised, dict) and isinstance(present, dict):
        lines = []
        for key in promised:
            if key in present:
                lines += broken_promises(promised[key], present[key], f"{where} > {key}")
            else:
                lines.append(f"{where} > {key} is gone")
        return lines
    if promised and isinstance(promised, list) and isinstance(present, list):
        return [f"{where} > {name} is gone" for name in promised if name not in present]
    return [] if promised == present else [f"{where} was {promised!r}, and is {present!r}"]


def new_requirements(promised, present):
    """Parameters that an old command or function has gained, and cannot do without."""
    return [
        f"{name} now requires {parameter}"
        for name in promised.keys() & present.keys()
        for parameter, facts in present[name].items()
        if parameter not in promised[name] and "optional" not in facts
    ]


@pytest.fixture(scope="module", params=RECORDS, ids=lambda path: path.stem)
def release(request):
    promised = yaml.safe_load(request.param.read_bytes())
    for flags in promised["commands"].values():
        for flag, default in DEFAULTS_APPLIED_LATER.items():
            if flag in flags and flags[flag]["default"] is None:
                flags[flag]["default"] = default
    return promised


def test_every_command_flag_and_argument_remains(release):
    present = surface.commands()
    assert broken_promises(release["commands"], present) == []
    assert new_requirements(release["commands"], present) == []


def test_every_public_name_argument_and_keyword_remains(release):
    promised = release["python api"]
    present = surface.python_api()
    assert broken_promises(promised, present) == []
    functions = {name: facts for name, facts in promised.items() if name.islower()}
    assert new_requirements(functions, present) == []


def test_every_setting_and_every_key_of_the_output_remains(release, everything):
    assert set(broken_promises(release, everything)) <= NEVER_PROMISED


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("promises")):
        return surface.everything()


def test_a_removal_a_changed_default_and_a_new_requirement_are_noticed(release):
    present = copy.deepcopy(release)
    present["commands"]["eval"]["--optional"] = {"kind": "switch", "optional": True}
    present["manifests"]["wide"]["."].append("history")
    assert broken_promises(release, present) == []
    assert new_requirements(release["commands"], present["commands"]) == []

    del present["commands"]["eval"]["--baseline"]
    present["commands"]["predict"]["--top"]["default"] = 3
    present["commands"]["merge"]["--name"] = {"kind": "value"}
    present["manifests"]["wide"]["steps[]"].remove("beta")
    assert sorted(broken_promises(release, present)) == [
        " > commands > eval > --baseline is gone",
        " > commands > predict > --top > default was 5, and is 3",
        " > manifests > wide > steps[] > beta is gone",
    ]
    assert new_requirements(release["commands"], present["commands"]) == [
        "merge now requires --name"
    ]
