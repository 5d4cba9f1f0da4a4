"""`best` and `fast` in 8 bits."""

import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import pytest
from support import COLOURS, cilkit, manifest, paint, photo_tree, refused

from cilkit import api
from cilkit.features import inputs
from cilkit.features.choosing import same_backbone

pytestmark = pytest.mark.usefixtures("tiny_aliases")


@pytest.fixture
def model():
    cilkit(
        f"learn --data {photo_tree('photos', ['red', 'green', 'blue'], 5)} --describe cyan --out m"
    )
    photo_tree("new", ["red", "blue", "yellow"], 1, seed=1)
    return "m"


def test_the_manifest_says_what_made_the_features_and_other_models_keep_torch(model):
    cilkit("learn --data photos --precision fp32 --out exact")
    cilkit("slda-stream --data photos --backbone best --out stream")
    made_by = {name: manifest(name)["extractor"] for name in (model, "exact", "stream")}
    assert (made_by[model]["engine"], made_by[model]["precision"]) == ("onnxruntime", "int8")
    assert made_by["exact"]["engine"] == made_by["stream"]["engine"] == "torch"
    assert same_backbone(api.load("exact").extractor, api.load(model).extractor)


def test_a_model_goes_on_learning_in_the_precision_that_it_began_with(model):
    cilkit("learn --data photos --precision fp32 --out exact")
    cilkit("learn --data new --model exact --out exact --force")
    assert manifest("exact")["extractor"]["engine"] == "torch"
    for command in ("learn --data new", "undo --data photos --class red", "slda-stream --data new"):
        assert "has learnt in int8" in refused(f"{command} --model {model} --precision fp32")
    with mock.patch("uvicorn.Server.run"):
        serving = f"serve --model {model} --out live --port 0 --precision fp32"
        assert "has learnt in int8" in refused(serving)
    assert "only m has learnt in int8" in refused(f"merge exact {model}")
    cilkit(f"learn --describe yellow --model {model} --precision fp32 --out worded")
    assert manifest("worded")["extractor"] == manifest(model)["extractor"]

    loaded = api.load(model, precision="fp32")
    assert loaded.predict("new/red")[0].label == "red" and not loaded.can_learn
    with pytest.raises(api.InputError, match="has learnt in int8"):
        loaded.learn("new/red", "red")
    with pytest.raises(api.InputError, match="another backbone"):
        api.load(model).learn(loaded.embed("new/red"), "red")


def test_the_command_answers_as_the_api_does(model):
    shown = cilkit(f"predict --model {model} new --reject --top 9 --json").lines
    expected = [asdict(answer) for answer in api.load(model).predict("new", top=9, reject=True)]
    assert [line["label"] for line in shown] == ["blue", "red", "unknown"]
    for ours, theirs in zip(shown, expected, strict=True):
        assert ours.pop("top") == [pytest.approx(entry, abs=1e-4) for entry in theirs.pop("top")]
        assert ours == pytest.approx(theirs, abs=1e-4)
    Path("new/bad.png").write_text("no image")
    assert "new/bad.png" in refused(f"predict --model {model} new")
    assert len(cilkit(f"predict --model {model} new --skip-bad --json").lines) == 3


def test_a_model_that_is_replaced_while_predict_starts_gives_no_mixed_answer(model):
    cilkit(f"classes --model {model} --remove blue --out newer")
    check_photos = inputs.readable

    def replace_model(*arguments):
        Path(model).rename("older")
        Path("newer").rename(model)
        return check_photos(*arguments)

    with mock.patch.object(inputs, "readable", replace_model):
        assert cilkit(f"predict --model {model} new/blue --json").json["label"] == "blue"
    assert cilkit("predict --model older new/red --json").json["label"] == "red"


def test_a_second_call_needs_no_transformers(model):
    expected = cilkit(f"predict --model {model} new --device cpu").out
    photo_tree("later", ["purple"], 2)
    program = f"""
import sys
from cilkit.cli import app
app("predict --model {model} new --device cpu".split(), standalone_mode=False)
app("learn --model {model} --data later --out more --device cpu".split(), standalone_mode=False)
heavy = {{"transformers", "timm", "torchvision", "sklearn", "matplotlib", "onnx"}}
assert not heavy.intersection(sys.modules), heavy.intersection(sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == f"{expected}more\n"
    )


def test_a_loaded_model_can_be_saved_after_its_folder_is_gone(model):
    loaded = api.load(model)
    weights = Path(model, "backbone.safetensors").read_bytes()
    Path(model).rename("elsewhere")
    paint(Path("p.png"), COLOURS["purple"], 0)
    loaded.learn("p.png", "purple")
    assert Path(loaded.save("saved"), "backbone.safetensors").read_bytes() == weights
