"""`best` and `fast` without torch, against torch and transformers on tiny checkpoints."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from PIL import Image
from support import cilkit, photo_tree, standing_for

from cilkit import plugins
from cilkit.errors import InputError
from cilkit.features import choosing, engine
from cilkit.features.choosing import for_vectors, new_extractor, same_backbone, stored_extractor
from cilkit.features.graphs import vision
from cilkit.networks import backbones
from cilkit.networks.backbones.words import embed_words
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network
from cilkit.storage.artifact import Artifact

pytestmark = pytest.mark.usefixtures("tiny_aliases")
ON_CPU = RunOptions(device="cpu")


def new(backbone="best", **settings):
    return new_extractor(Network(backbone=backbone, **settings), ON_CPU)


def frames_for(extractor):
    coarse = np.random.default_rng(0).integers(256, size=(4, 5, 7, 3), dtype=np.uint8)
    images = [np.asarray(Image.fromarray(levels).resize((70, 50))) for levels in coarse]
    return np.stack([extractor.frame(image) for image in images])


@torch.no_grad()
def by_torch(backbone, frames):
    return backbone.describe(torch.from_numpy(frames).permute(0, 3, 1, 2)).numpy()


@pytest.mark.parametrize(
    "settings",
    [
        {"backbone": "best"},
        {"backbone": "best", "image_size": 52, "fit": "crop", "pixel_range": (5, 900)},
        {"backbone": "fast"},
        {"backbone": "fast", "image_size": 68, "fit": "pad"},
    ],
    ids=str,
)
def test_the_features_are_torchs_but_for_rounding_whatever_the_batch(settings):
    extractor = new(**settings)
    backbone = backbones.create(Network(**settings), 32)
    assert extractor.preprocessing == backbone.preprocessing
    assert extractor.parameters == backbone.parameter_count()
    assert {**extractor.spec, "config": None} == {**backbone.spec, "config": None}

    frames = frames_for(extractor)
    exact = by_torch(backbone, frames)
    ours = extractor.embed(frames)
    between_images = np.linalg.norm(exact[1:] - exact[:-1], axis=1).min()
    assert 0 < np.linalg.norm(ours - exact, axis=1).max() < between_images / 5
    assert np.array_equal(extractor.embed(frames[2:3])[0], ours[2])

    plain = extractor.onnx_graph()
    onnx.checker.check_model(plain, full_check=True)
    assert [(opset.domain, opset.version) for opset in plain.opset_import] == [("", 18)]
    session = engine.open_session(plain.SerializeToString(), 1)
    np.testing.assert_allclose(session.run(["features"], {"images": frames})[0], exact, atol=1e-5)

    weights = safetensors.torch.load(extractor.weights())
    restored = backbones.restore(extractor.spec, extractor.preprocessing, weights)
    assert np.array_equal(by_torch(restored, frames), exact)


def test_images_smaller_than_a_patch_are_refused(tiny_checkpoints_by_alias):
    shutil.copytree(tiny_checkpoints_by_alias["fast"].removeprefix("hf:"), "copy")
    config = Path("copy/config.json")
    config.write_text(config.read_text().replace('"patch_size": 8', '"patch_size": 14'))
    with standing_for({"fast": "hf:copy"}), pytest.raises(InputError, match="14 or more"):
        new("fast", image_size=13)


def test_words_are_those_of_transformers():
    texts = ["red", "dark green", *["blue"] * 40]
    theirs = embed_words(backbones.create(Network(backbone="best"), 32), texts)
    np.testing.assert_allclose(new().embed_words(texts), theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("backbone", "text", "message"),
    [
        ("fast", "red", "no text side"),
        ("best", "mauve", "cannot read all"),
        ("best", "red " * 64, "limit of 64"),
    ],
)
def test_words_that_cannot_be_read_are_refused(backbone, text, message):
    with pytest.raises(InputError, match=message):
        new(backbone).embed_words([text])


def test_other_weights_are_another_backbone_and_suit_no_text_side(tiny_checkpoints_by_alias):
    shutil.copytree(tiny_checkpoints_by_alias["best"].removeprefix("hf:"), "copy")
    with standing_for({"best": "hf:copy"}):
        before = new()
        weights = safetensors.numpy.load_file("copy/model.safetensors")
        weights["vision_model.post_layernorm.bias"] += 1
        Path("copy/model.safetensors").unlink()
        safetensors.numpy.save_file(weights, "copy/model.safetensors")
        after = new()
    assert same_backbone(before, new()) and not same_backbone(before, after)
    assert not np.allclose(*(each.embed(frames_for(each)) for each in (before, after)))
    with pytest.raises(InputError, match="no longer has the weights"):
        before.embed_words(["red"])


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() == "DEFAULT", reason="It has no FMA.")
def test_positions_are_stretched_to_torchs_last_digit_so_that_stored_models_answer_as_ever():
    grid = torch.randn(1, 37, 37, 8)
    expected = torch.nn.functional.interpolate(grid.permute(0, 3, 1, 2), (16, 16), mode="bicubic")
    stretched = vision._stretched(grid.reshape(-1, 8).numpy(), 16, 16)
    np.testing.assert_array_equal(stretched, expected[0].flatten(1).T.numpy())


def test_a_backbone_that_torch_read_is_the_same_unless_it_sees_images_otherwise():
    backbone = backbones.create(Network(backbone="best"), 32)
    weights = {name: tensor.numpy() for name, tensor in backbone.weights().items()}
    in_torch = mock.Mock(spec=["spec", "preprocessing", "identity", "weights"])
    in_torch.configure_mock(spec=backbone.spec, preprocessing=backbone.preprocessing)
    in_torch.weights.return_value = weights
    assert same_backbone(in_torch, new()) and same_backbone(in_torch, new(ground="contrast"))
    for other in (new(fit="pad"), new("fast"), for_vectors(48)):
        assert not same_backbone(in_torch, other)
    in_torch.spec["mirror"] = True
    assert not same_backbone(in_torch, new())


def test_vectors_pass_through():
    extractor = for_vectors(3)
    assert extractor.identity.backbone == backbones.for_vectors(3).fingerprint()
    vectors = np.arange(6, dtype=np.float32).reshape(2, 3)
    session = engine.open_session(extractor.onnx_graph().SerializeToString(), 1)
    assert np.array_equal(session.run(["features"], {"vectors": vectors})[0], vectors)
    assert np.array_equal(extractor.embed(vectors), vectors)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"backbone": "hf:a/b"}, {}, "The backbone hf:a/b needs torch"),
        ({"backbone": "bset"}, {}, "Did you mean 'best'"),
        ({"mirror": True}, {}, "mirror needs torch"),
        ({}, {"precision": "fp32"}, "--precision fp32 needs torch"),
        ({}, {"device": "cuda"}, "--device cuda needs torch"),
        ({}, {"precision": "fp8"}, "fp8"),
        ({}, {"seed": -1}, "seed"),
    ],
)
def test_what_onnx_cannot_do_names_its_cause(settings, options, message, monkeypatch):
    monkeypatch.setattr(plugins, "has_torch", lambda: False)
    with pytest.raises(InputError, match=message):
        new_extractor(Network(**{"backbone": "best", **settings}), RunOptions(**options))


def test_a_new_model_takes_a_gpu_and_a_stored_one_stays_in_8_bits(learnt, monkeypatch):
    monkeypatch.setattr(choosing, "_has_gpu", lambda: True)
    monkeypatch.setattr(plugins, "with_torch", lambda name, what: lambda *arguments: "torch's")
    assert new_extractor(Network(backbone="best"), RunOptions()) == "torch's"
    assert stored_extractor(Artifact.open(learnt), RunOptions(precision="fp32")) == "torch's"
    assert stored_extractor(Artifact.open(learnt), RunOptions()).identity.precision == "int8"


def test_models_and_threads_share_one_session():
    cilkit(f"learn --data {photo_tree('photos', count=1)} --image-size 40 --device cpu --out m")
    shutil.copytree("m", "other")
    extractors = [stored_extractor(Artifact.open(Path(name)), ON_CPU) for name in ("m", "other")]
    extractors.append(pickle.loads(pickle.dumps(extractors[0])))
    frames = frames_for(extractors[0])
    shutil.rmtree("m")
    extractors[0]._engine.start_afresh()
    with (
        mock.patch.object(engine, "open_session", wraps=engine.open_session) as opening,
        ThreadPoolExecutor(6) as pool,
    ):
        first, *others = pool.map(lambda extractor: extractor.embed(frames), extractors * 2)
    assert opening.call_count == 1
    assert all(np.array_equal(first, features) for features in others)


def test_a_forked_process_gets_the_same_features(monkeypatch):
    monkeypatch.setattr(engine, "thread_count", lambda: 2)
    extractor = new()
    frame = frames_for(extractor)[:1]
    expected = extractor.embed(frame)
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: np.save("forked.npy", extractor.embed(frame)), daemon=True
    )
    with extractor._engine._opening:  # as another thread may hold it just then
        worker.start()
    worker.join(30)
    assert worker.exitcode == 0 and np.array_equal(np.load("forked.npy"), expected)


def test_a_stored_model_needs_no_torch_opens_no_connection_and_leaves_only_its_graph(learnt):
    program = f"""
import sys
from pathlib import Path
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
from cilkit.features.choosing import Artifact, RunOptions, np, stored_extractor
extractor = stored_extractor(Artifact.open(Path({str(learnt)!r})), RunOptions())
extractor.embed(np.zeros((1, 32, 32, 3), np.uint8))
assert not events and not {{"torch", "transformers", "huggingface_hub"}}.intersection(sys.modules)
"""
    home = Path("home").absolute()
    home.mkdir()
    # ONNX Runtime reports nothing where it finds CI's variables, so none is passed on.
    environment = {"HOME": str(home), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert [file.suffix for file in home.rglob("*") if file.is_file()] == [".graph"]
