"""A new look in a step, and drift in a batch, on vectors whose truth is known."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import cilkit

from cilkit import api

WIDTH = 96
NAMES = np.array(list("abcdefgh"))
_random = np.random.default_rng(0)
MEANS = _random.normal(size=(len(NAMES), WIDTH))
CAMERAS = 1.1 * _random.normal(size=(2, WIDTH))


def photos(classes, count, seed, camera=None):
    """Another camera adds its own look, and washes out some of what tells the classes apart."""
    labels = np.repeat([ord(name) - ord("a") for name in classes], count)
    means = MEANS[labels] if camera is None else 0.35 * MEANS[labels] + CAMERAS[camera]
    rows = means + np.random.default_rng(seed).normal(size=means.shape)
    return rows.astype(np.float32), NAMES[labels]


def file_of(name, *parts):
    rows, labels = map(np.concatenate, zip(*parts, strict=True))
    np.savez(f"{name}.npz", x=rows, y=labels)
    return f"{name}.npz"


def teach(model, rows, labels):
    model.learn(model.embed(file_of("lesson", (rows, labels))), labels.tolist())
    return model.end_step()


def scores(model, rows):
    logits = model.state.head.answer(rows).logits * model.state.head.temperature
    return logits[:, np.argsort(model.classes)]


def top1(model, rows, labels):
    return 100 * np.mean(NAMES[scores(model, rows).argmax(1)] == labels)


OLD, NEW = photos(NAMES, 30, 1), photos("abc", 30, 2, camera=0)
OTHERS = photos("defgh", 200, 3, camera=0)


@pytest.fixture
def model():
    return api.load(api.learn(file_of("old", OLD), out="first"))


def test_a_new_look_of_some_classes_is_named_and_costs_the_others_nothing(model):
    learnt = cilkit(f"learn --model first --data {file_of('new', NEW)} --out second --json")
    assert learnt.json["health"]["new_looks"] == [{"classes": ["a", "b", "c"], "corrected": True}]
    assert "'a', 'b', 'c' share a look" in learnt.err and "Health check: no" not in learnt.err
    second, at_once = api.load("second"), api.load(api.learn(file_of("both", OLD, NEW)))
    assert top1(at_once, *OTHERS) < top1(model, *OTHERS) - 10
    assert top1(second, *OTHERS) > top1(model, *OTHERS) - 3
    for exam in (photos(NAMES, 100, 4), photos("abc", 200, 5, camera=0)):
        assert top1(second, *exam) > top1(model, *exam) - 3


def test_lessons_of_one_photo_show_each_of_two_looks(model):
    for camera, classes in enumerate(("ab", "cd")):
        for seed in range(6):
            for name in classes:
                teach(model, *photos(name, 1, [camera, seed, ord(name)], camera))
        assert [look["classes"] for look in model.health()["new_looks"]] == [list(classes)]


@pytest.mark.parametrize(
    "step",
    [
        photos("abc", 30, 2),
        photos("a", 30, 2, camera=0),
        photos(NAMES, 30, 2, camera=0),
        (photos("h", 60, 2)[0], np.repeat(["a", "b"], 30)),
    ],
    ids=["the same camera", "one class", "every class", "another class's photos"],
)
def test_any_other_step_is_as_if_learnt_at_once(model, step):
    teach(model, *step)
    assert model.health()["new_looks"] == []
    at_once = api.load(api.learn(file_of("both", OLD, step)))
    np.testing.assert_allclose(scores(model, OTHERS[0]), scores(at_once, OTHERS[0]), atol=1e-4)


def test_photos_sorted_by_a_light_that_all_classes_have_show_no_new_look():
    def lit(classes, seed, least, most):
        rows, labels = photos(classes, 90, seed)
        light = np.random.default_rng(seed).uniform(least, most, (len(rows), 1))
        return (rows + light * CAMERAS[0]).astype(np.float32), labels

    model = api.load(api.learn(file_of("old", lit("ab", 1, 0, 0.2), lit("cdefgh", 2, 0, 1))))
    teach(model, *lit("ab", 3, 0.8, 1))
    assert model.health()["new_looks"] == []


@pytest.mark.parametrize("undone", [0, 1])
def test_undo_leaves_no_trace_in_the_correction(model, undone):
    steps = [photos("abd", 20, 6), NEW]
    numbers = [teach(model, *step) for step in steps]
    after = api.undo(model.save("both"), step=numbers[undone])
    without = api.load("first")
    teach(without, *steps[1 - undone])
    assert ("looks.shifts" in load_file(after / "head.safetensors")) == (undone == 0)
    np.testing.assert_allclose(
        scores(api.load(after), OTHERS[0]), scores(without, OTHERS[0]), atol=1e-4
    )


def test_the_correction_outlives_the_history(model):
    teach(model, *NEW)
    sealed = api.load(api.seal(model.save("second")))
    site = api.load(api.learn(file_of("site", photos("ef", 10, 7)), history=False))
    for each in (model, sealed):
        teach(each, *photos("gh", 10, 8))
        each.edit_classes(rename={"h": "hh"})
    np.testing.assert_allclose(scores(sealed, OTHERS[0]), scores(model, OTHERS[0]), atol=0.02)
    site.merge(sealed)
    assert top1(site, *OTHERS) > top1(model, *OTHERS) - 3
    site.edit_classes(remove="b")
    labels = load_file(site.save("fewer") / "head.safetensors")["looks.labels"]
    assert sorted(site.classes[label] for label in labels) == ["a", "c"]


def test_a_head_that_cannot_correct_it_says_so():
    streamed = api.slda_stream(file_of("old", OLD))
    learnt = cilkit(f"learn --model {streamed} --data {file_of('new', NEW)} --json")
    assert learnt.json["health"]["new_looks"] == [{"classes": ["a", "b", "c"], "corrected": False}]
    assert api.load(streamed).drift("new.npz").drifted


def test_a_batch_drifts_with_the_camera_and_not_with_the_mix_of_classes(model):
    def drifted(*parts):
        return model.drift(file_of("batch", *parts)).drifted

    for classes in (NAMES, "ab", "h"):
        count = 100 // len(classes)
        assert drifted(photos(classes, count, 9)) is False
        assert drifted(photos(classes, count, 9, camera=1)) is True
    assert drifted(photos("a", 29, 9, camera=1)) is None
    assert drifted(*[photos("a", 1, 9)] * 100) is None
    assert drifted(*[photos("a", 1, 9, camera=1)] * 100) is True
    teach(model, *photos(NAMES, 30, 10, camera=1))
    assert drifted(photos(NAMES, 12, 9, camera=1)) is False


def test_classes_of_one_picture_raise_no_alarm():
    pictures = photos("efgh", 1, 1, camera=1)
    model = api.load(api.learn(file_of("old", photos("abcd", 30, 1), pictures)))
    assert not model.drift(file_of("batch", photos("efgh", 25, 2))).drifted


def test_predict_warns_once_of_all_of_a_long_batch(model, caplog):
    usual, shifted = photos(NAMES, 55, 9), photos(NAMES, 200, 9, camera=1)
    assert "Drift" not in cilkit(f"predict --model first {file_of('usual', usual)}").err
    predicted = cilkit(f"predict --model first {file_of('batch', usual, shifted)} --json")
    assert predicted.err.count("Drift:") == 1 and len(predicted.lines) == 2040
    caplog.clear()
    model.predict("batch.npz")
    assert caplog.text.count("Drift:") == 1
