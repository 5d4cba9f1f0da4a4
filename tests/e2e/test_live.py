"""`api.Model` learning one photo at a time."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from safetensors.torch import load_file
from support import COLOURS, blobs, cilkit, manifest, photo_tree, save_vectors

from cilkit import api
from cilkit.model.history.history import History
from cilkit.papers.heads import STREAMING_HEADS

pytestmark = pytest.mark.usefixtures("tiny_aliases")


def frame(colour, seed):
    noise = np.random.default_rng([seed, *COLOURS[colour]]).normal(0, 25, (24, 24, 3))
    return (noise + COLOURS[colour]).clip(0, 255).astype(np.uint8)


def assert_same_statistics(one, other):
    assert manifest(one)["classes"] == manifest(other)["classes"]
    ours, theirs = (load_file(f"{model}/head.safetensors") for model in (one, other))
    for name in ("statistics.counts", "statistics.means", "statistics.scatter"):
        torch.testing.assert_close(ours[name], theirs[name], atol=1e-4, rtol=1e-4)


def test_one_photo_at_a_time_gives_the_commands_model():
    photo_tree("photos", ["blue", "red"], 6)
    model = api.new(precision="fp32")
    with pytest.raises(api.InputError, match="knows no class yet"):
        model.predict(frame("red", 0))
    for path in sorted(Path("photos").glob("*/*.png")):
        assert model.learn(path, path.parent.name) == 1
        assert model.predict(frame(path.parent.name, 9))[0].label == path.parent.name
    assert model.predict(frame("yellow", 0), reject=True)[0].rejected
    model.save("live", source="camera")
    cilkit("learn --data photos --out command --precision fp32")
    assert_same_statistics("live", "command")
    assert manifest("live")["confidence"] == pytest.approx(manifest("command")["confidence"], 1e-3)
    assert [(step["source"], step["images"]) for step in api.history("live")] == [("camera", 12)]
    assert "no new photo" in cilkit("learn --data photos --model live").err


def test_every_form_of_an_image_is_the_same_photo_to_it():
    model = api.new("fast")
    pixels = frame("red", 0)
    Image.fromarray(pixels).save("red.png")
    embedded = model.embed([pixels, Image.fromarray(pixels), "red.png"])
    assert embedded.dtype == np.float32
    np.testing.assert_allclose(embedded, embedded[[0, 0, 0]], atol=1e-2)
    assert model.learn(np.stack([pixels, frame("blue", 0)]), ["red", "blue"]) == 2
    assert model.learn([Image.fromarray(pixels)], "red") + model.learn(embedded[0], "red") == 0
    assert model.learnt_as([pixels[:, :, 0], pixels]) == [None, "red"]
    assert model.counts == {"red": 1, "blue": 1}
    turned = Image.fromarray(pixels)
    turned.getexif()[ExifTags.Base.Orientation] = 6
    assert model.learnt_as(turned) == [None]  # it has other features


def test_forgetting_is_exact_before_and_after_a_save(caplog):
    good = [frame(colour, seed) for colour in ("red", "blue") for seed in range(4)]
    names = ["red"] * 4 + ["blue"] * 4
    clean = api.new("fast", precision="fp32")
    clean.learn(good, names)
    clean.save("clean")

    model = api.new("fast", precision="fp32")
    model.learn([*good, frame("green", 0)], [*names, "red"])
    model.save("shop")
    model = api.load("shop", precision="fp32")
    model.learn([frame("cyan", 0), frame("cyan", 1)], ["cyan", "blue"])
    assert model.learn(frame("green", 0), "green") == 0 and "forget them first" in caplog.text
    with pytest.raises(api.InputError, match="as 'red', and never as 'blue'"):
        model.forget([frame("cyan", 0), frame("green", 0)], ["cyan", "blue"])
    model.forget([frame("cyan", 0), frame("green", 0)], ["cyan", "red"])
    model.forget(frame("cyan", 1), "blue")
    model.save("shop", force=True)
    assert_same_statistics("shop", "clean")
    assert [step["images"] for step in model.history()] == [8]


def test_saves_share_the_backbone_and_need_no_earlier_folder():
    model = api.new("fast", history=False)
    for number, colour in enumerate(["red", "green", "blue"]):
        model.learn(frame(colour, 0), colour)
        model.save(f"v{number}")
    assert Path("v0/backbone.safetensors").samefile("v2/backbone.safetensors")
    with pytest.raises(api.InputError, match="exists"):
        model.save("v2")
    shutil.rmtree("v2")
    assert api.load(model.save("again")).classes == ["red", "green", "blue"]
    assert not list(Path("again").glob("history*"))


def test_threads_may_learn_predict_and_save_at_once():
    model = api.new("fast")
    model.learn(frame("purple", 0), "purple")

    def work(colour):
        for seed in range(5):
            model.learn(frame(colour, seed), colour)
            assert model.predict(frame(colour, 99))[0].label == colour
        model.forget(frame(colour, 0), colour)
        model.save("shop", force=True)

    colours = ["red", "green", "blue", "yellow"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, colours))
    assert api.load("shop").counts == {"purple": 1, **dict.fromkeys(colours, 4)}
    assert sum(step["images"] for step in api.history("shop")) == 17


@pytest.mark.parametrize("name", STREAMING_HEADS)
def test_every_streaming_head_learns_live(name):
    features, labels = blobs(0)
    is_new = labels == 3
    save_vectors("old.npz", features[~is_new], labels[~is_new])
    save_vectors("new.npz", features[is_new], labels[is_new])
    model = api.load(api.slda_stream("old.npz", head=name))
    for vector in model.embed("new.npz"):
        model.learn(vector, "d")
    answers = model.predict("new.npz", reject=True)
    assert np.mean([answer.top[0].label == "d" for answer in answers]) > 0.7
    assert (
        api.load(model.save("saved")).predict("new.npz", top=1)[0].label == answers[0].top[0].label
    )
    assert api.history("saved")[-1]["undoable"] == (name in ("slda", "cosine"))


@pytest.mark.parametrize(
    "wrong",
    [
        None,
        3,
        torch.zeros(3, 8, 8),
        np.zeros((8, 8, 3)),
        np.zeros((3, 8, 8), np.uint8),
        [["a.png"]],
    ],
    ids=["none", "number", "tensor", "floats", "channels first", "nested"],
)
def test_a_wrong_type_is_told_what_is_taken(shop, wrong):
    with pytest.raises(TypeError, match=r"a path, .*bytes, a PIL image, or a uint8 array"):
        api.load(shop).learn(wrong, "red")


def test_other_mistakes_change_nothing(shop, base):
    model = api.load(shop)
    embedded = model.embed(frame("red", 0))
    with pytest.raises(TypeError, match="as a str"):
        model.learn(embedded, 3)
    with pytest.raises(TypeError, match="computed from"):
        model.learn(embedded * 2, "red")
    with pytest.raises(api.InputError, match="1 images and 2 labels"):
        model.learn(embedded, ["red", "blue"])
    with pytest.raises(api.InputError, match="cannot be called"):
        model.learn(embedded, " ")
    with pytest.raises(api.InputError, match="another backbone"):
        model.learn(api.Embeddings(embedded, [1], "other"), "red")
    with pytest.raises(api.InputError, match="not in its history"):
        model.forget(embedded, "red")
    assert len(model.history()) == 2
    with pytest.raises(api.InputError, match="cannot learn live"):
        api.load(base).learn(frame("red", 0), "red")


def test_embeddings_that_were_changed_in_place_are_refused(shop):
    model = api.load(shop)
    embedded = model.embed([frame("red", 0), frame("blue", 0)])
    embedded[0] /= 2
    for changed in (embedded, embedded[0], list(embedded)):
        with pytest.raises(TypeError, match="computed from"):
            model.learn(changed, "red")
    assert model.learn(embedded[1], "blue") == 1


def test_a_failed_call_leaves_a_model_that_can_be_saved(stall, monkeypatch):
    model = api.load(stall)
    model.learn(frame("cyan", 0), "cyan")
    counts = model.counts
    with pytest.raises(TypeError, match="as a str"):
        model.save("shop", source=Path("camera"))
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(History, "statistics", mock.Mock(side_effect=MemoryError))
        model.undo(1)
    assert api.load(model.save("shop")).counts == counts
