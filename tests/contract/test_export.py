"""An exported model answers as `cilkit predict` does."""

import io
import json
import runpy
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from support import (
    COLOURS,
    REPOSITORY,
    blobs,
    cilkit,
    manifest,
    paint,
    photo_tree,
    refused,
    save_vectors,
    tiny_hf,
)

from cilkit import api
from cilkit.networks.exporting import onnx_graph
from cilkit.papers.heads import STREAMING_HEADS


def deployed(model):
    path = cilkit(f"export --model {model}").out.strip()
    session = onnxruntime.InferenceSession(path)
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    return session, facts


def assert_same_answers(model, source, inputs):
    session, facts = deployed(model)
    probabilities, familiarity, _ = session.run(None, inputs)
    answers = cilkit(f"predict --json --precision fp32 --model {model} {source}").lines
    assert [facts["classes"][i] for i in probabilities.argmax(1)] == [a["label"] for a in answers]
    assert probabilities.max(1) == pytest.approx([a["confidence"] for a in answers], abs=1e-3)
    assert familiarity == pytest.approx([a["familiarity"] for a in answers], rel=1e-3, abs=1e-3)
    return facts


@pytest.mark.parametrize("head", STREAMING_HEADS)
def test_every_head(head):
    features, labels = blobs(0)
    cilkit(f"slda-stream --data {save_vectors('v.npz', features, labels)} --head {head} --out m")
    facts = assert_same_answers("m", "v.npz", {"vectors": features.float().numpy()})
    assert facts["preprocessing"] is None


@pytest.mark.parametrize(("method", "backbone"), [("wu", "wide"), ("icarl", "resnet32")])
def test_trained_classifiers_with_their_beta(method, backbone):
    data = f"--data {photo_tree('photos', count=4)} --epochs 3"
    cilkit(f"train-base {data} --classes 0-2 --memory 12 --backbone {backbone} --out base")
    cilkit(f"increment {data} --classes 3-5 --model base --method {method} --out m")
    if method == "wu":
        cilkit("calibrate-beta --model m --beta 0.3 --out m --force")
    images = np.stack([Image.open(path) for path in sorted(Path("photos").rglob("*.png"))])
    facts = assert_same_answers("m", "photos", {"images": images})
    assert facts["beta"] == (0.3 if method == "wu" else 1)
    assert facts["preprocessing"] == manifest("m")["preprocessing"]


def test_a_model_of_photos_a_picture_and_words_on_several_blocks(tiny_aliases):
    for name, count in (("red", 6), ("green", 6), ("blue", 1)):
        for index in range(count):
            paint(Path(f"photos/{name}/{index}.png"), COLOURS[name], index, side=32)
    cilkit("learn --data photos --describe cyan --out m")
    images = np.stack([Image.open(path) for path in sorted(Path("photos").rglob("*.png"))])
    facts = assert_same_answers("m", "photos", {"images": images})
    assert facts["classes"] == ["blue", "green", "red", "cyan"]


@pytest.mark.parametrize("family", ["timm", "dinov2"])
def test_the_example_predicts_as_cilkit_does_without_torch(family, tiny):
    if family == "dinov2":
        tiny_hf(family)
    backbone = tiny if family == "timm" else "hf:local"
    photo_tree("photos", ["red", "green", "blue"], 20)
    Path("photos/red").rename("photos/赤 <b>")
    cilkit(f"slda-stream --data photos --backbone {backbone} --out m")
    cilkit("export --model m --out shop.onnx")
    paint(Path("wide.png"), (220, 30, 30), 0, 34)
    Image.open("wide.png").crop((0, 0, 34, 24)).save("wide.png")
    paths = ["wide.png", "photos/blue/0.png", "photos/green/1.png"]
    program = f"""
import runpy, sys
sys.modules["torch"] = sys.modules["cilkit"] = None
runpy.run_path({str(REPOSITORY / "examples/predict_onnx.py")!r}, run_name="__main__")
"""
    shown = subprocess.check_output([sys.executable, "-c", program, "shop.onnx", *paths])
    theirs = [json.loads(line) for line in shown.splitlines()]
    ours = cilkit("predict --json --reject --precision fp32 --model m", *paths).lines
    assert [answer["label"] for answer in theirs] == ["赤 <b>", "blue", "green"]
    for one, other in zip(theirs, ours, strict=True):
        assert one["confidence"] == pytest.approx(other["top"][0]["confidence"], abs=0.01)
    assert [answer["rejected"] for answer in theirs] == [answer["rejected"] for answer in ours]
    assert str(REPOSITORY).encode() not in Path("shop.onnx").read_bytes()


def test_a_small_file_that_takes_whole_photos_is_checked_on_the_users(shop):
    photos = photo_tree("photos", ["red", "blue"], 2, seed=1)
    Image.open("photos/red/0.png").resize((70, 40)).save("photos/red/0.png")
    assert "Add --data" in refused(f"export --model {shop} --precision int8")
    exported = cilkit(
        f"export --model {shop} --precision int8 --resize-inside --data {photos} --json"
    )
    check = exported.json["check"]
    assert (check["images"], check["changed"]) == (4, [])
    assert 0 < check["largest_confidence_change"] < 0.05 and "Of your 4 images" in exported.err
    weights = onnx.load("v2.onnx").graph.initializer
    floats, whole = (
        sum(np.prod(weight.dims) for weight in weights if weight.data_type == kind)
        for kind in (onnx.TensorProto.FLOAT, onnx.TensorProto.INT8)
    )
    assert whole > 2 * floats

    facts = json.loads(Path("v2.json").read_bytes())
    assert facts["classes"] == manifest(shop)["classes"]
    assert facts["preprocessing"] == {"inside": True}
    assert facts["threshold"] == manifest(shop)["confidence"]["threshold"]
    with redirect_stdout(io.StringIO()) as shown:
        runpy.run_path(str(REPOSITORY / "examples/predict_onnx.py"))["main"](
            "v2.onnx", "photos/red/0.png"
        )
    assert json.loads(shown.getvalue())["label"] == "red"


def test_a_graph_that_answers_otherwise_is_not_saved(monkeypatch):
    for seed in (0, 1):
        cilkit(f"slda-stream --data {save_vectors('v.npz', *blobs(seed))} --out m{seed}")
    Path("m1.json").write_text("{}")
    assert "is no export's" in cilkit("export --model m1").err
    assert Path("m1.json").read_text() == "{}"
    other_graph = api.load("m1").state.head.onnx_graph()
    monkeypatch.setattr(onnx_graph, "convert", lambda *_: other_graph)
    assert "answers differ" in cilkit("export --model m0", code=1).err
    assert not Path("m0.onnx").exists()


def test_it_replaces_only_an_onnx_file_and_only_when_forced(shop, weak_gan):
    Path("v2.onnx").write_text("earlier")
    assert "--force" in refused(f"export --model {shop}")
    assert ".onnx" in refused(f"export --model {shop} --out notes.txt --force")
    assert "is a generator" in refused(f"export --model {weak_gan}")
    assert Path("v2.onnx").read_text() == "earlier"
