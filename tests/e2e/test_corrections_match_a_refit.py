"""Corrections at sizes and on models that tests/contract/test_any_history.py does not reach."""

import shutil
import tarfile
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from support import REPOSITORY, manifest

from cilkit import api

WIDTH = 6


@dataclass(frozen=True)
class Sample:
    vector: np.ndarray
    label: str
    source: str


def write(path, samples):
    np.savez(path, x=np.stack([s.vector for s in samples]), y=[s.label for s in samples])
    return path


def assert_statistics_are_of(model, samples, tolerance=1e-5):
    """Against plain NumPy."""
    head = load_file(f"{model}/head.safetensors")
    classes = api.load(model).classes
    assert sorted(classes) == sorted({sample.label for sample in samples})
    scatter = 0
    for label, name in enumerate(classes):
        rows = np.array([sample.vector for sample in samples if sample.label == name], np.float64)
        assert head["statistics.counts"][label] == len(rows)
        np.testing.assert_allclose(head["statistics.means"][label], rows.mean(0), atol=tolerance)
        scatter += (rows - rows.mean(0)).T @ (rows - rows.mean(0))
    error = np.abs(head["statistics.scatter"] - scatter).max()
    assert error <= tolerance * (1 + np.abs(scatter).max())


def samples_of(count, classes, width, source, seed=0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, width)) + 2 * np.eye(width)[np.arange(count) % classes]
    return [
        Sample(row, f"c{position % classes}", source)
        for position, row in enumerate(rows.astype(np.float32))
    ]


def test_a_class_leaves_a_large_step_exactly():
    samples = samples_of(1000, 10, 64, "large.npz")
    model = api.learn(write("large.npz", samples), out="model")
    vectors = load_file("model/history-1.safetensors")["vectors"]
    assert vectors.shape == (10 * (1 + 64), 64)  # a class takes one covariance at most

    left = [sample for sample in samples if sample.label != "c5"]
    assert_statistics_are_of(api.edit_classes(model, remove="c5"), left)
    assert_statistics_are_of(api.undo(model, step=1, names="c5"), left)


def test_hundreds_of_cycles_leave_the_covariance_as_it_was():
    samples = samples_of(40, 2, WIDTH, "first.npz")
    model = api.load(api.learn(write("first.npz", samples)))
    first = model.embed("first.npz")
    strays = api.Embeddings(1e3 * torch.randn(1000, WIDTH).numpy(), range(1, 1001))
    for cycle in range(150):
        model.learn(strays[cycle], "c0")
        model.undo(model.end_step())
        own = cycle % len(samples)
        model.forget(first[own], samples[own].label)
        model.learn(first[own], samples[own].label, relearn=True)
        model.end_step()
    assert_statistics_are_of(model.save("last"), samples, tolerance=1e-4)
    scatter = load_file("last/head.safetensors")["statistics.scatter"]
    assert np.linalg.eigvalsh(scatter).min() > 0


def test_a_step_on_a_model_without_history_can_be_undone_and_its_past_cannot():
    spring = samples_of(30, 3, WIDTH, "spring.npz")
    autumn = samples_of(20, 4, WIDTH, "autumn.npz", seed=1)
    write("spring.npz", spring)
    write("autumn.npz", autumn)
    for first in (api.slda_stream("spring.npz"), api.learn("spring.npz", history=False)):
        second = api.learn("autumn.npz", model=first, history=True)
        before = api.load(first).predict("autumn.npz", reject=True)
        shutil.rmtree(first)
        assert [step["undoable"] for step in api.history(second)] == [False, True]
        with pytest.raises(api.InputError, match="Step 1 is not in its history"):
            api.undo(second, step=1)
        undone = api.undo(second, step=2)
        assert_statistics_are_of(undone, spring)
        after = api.load(undone).predict("autumn.npz", reject=True)
        assert [answer.top[0].label for answer in after] == [
            answer.top[0].label for answer in before
        ]


def test_undo_gives_an_slda_model_the_temperature_that_it_would_have_had():
    for seed, source in enumerate(["spring.npz", "noisy.npz", "autumn.npz"]):
        samples = samples_of(60, 3, WIDTH, source, seed)
        if source == "noisy.npz":
            samples = [replace(s, label=f"c{at % 7 % 3}") for at, s in enumerate(samples)]
        write(source, samples)
    first = api.slda_stream("spring.npz")
    second = api.learn("noisy.npz", model=first)

    def temperature(model):
        return manifest(model)["confidence"]["temperature"]

    assert temperature(second) > 1.2 * temperature(first)
    assert temperature(api.undo(second, step=2)) == temperature(first)
    later = api.undo(api.learn("autumn.npz", model=second), step=2)
    assert temperature(api.undo(later, step=3)) == temperature(first)


def test_a_model_that_has_lost_a_history_file_answers_and_undoes_the_other_steps(caplog):
    spring = samples_of(1200, 12, 128, "spring.npz")
    autumn = samples_of(40, 14, 128, "autumn.npz", seed=1)
    winter = samples_of(20, 2, 128, "winter.npz", seed=2)
    first = api.learn(write("spring.npz", spring))
    model = api.learn(write("autumn.npz", autumn), model=first)
    answers = api.load(model).predict("autumn.npz")
    (model / "history-1.safetensors").unlink()

    assert api.load(model).predict("autumn.npz") == answers
    assert "these steps can no longer be undone: 1." in caplog.text
    assert [step["undoable"] for step in api.history(model)] == [False, True]
    with pytest.raises(api.InputError, match="Step 1 is not in its history"):
        api.undo(model, step=1)
    assert_statistics_are_of(api.undo(model, step=2), spring)
    assert api.load(model).learn("spring.npz", [sample.label for sample in spring]) == 0

    (model / "history.safetensors").unlink()
    assert [step["undoable"] for step in api.history(model)] == [False, False]
    later = api.learn(write("winter.npz", winter), model=model)
    assert_statistics_are_of(later, spring + autumn + winter)
    assert_statistics_are_of(api.undo(later, step=3), spring + autumn)


def test_a_large_step_of_format_3_is_corrected_exactly_or_not_at_all():
    with tarfile.open(REPOSITORY / "tests/formats/version-3-part-2.tar.xz") as archive:
        own = [each for each in archive if each.name.startswith(("large-", "small-"))]
        archive.extractall(".", own, filter="data")
    large, small = (
        [Sample(row, str(label), name) for row, label in zip(*np.load(name).values(), strict=True)]
        for name in ("large-step.npz", "small-step.npz")
    )
    name = large[0].label
    with pytest.raises(api.InputError, match="take them out with undo --data"):
        api.edit_classes("large-then-small", remove=name)
    with pytest.raises(api.InputError, match="one spread for all its classes"):
        api.undo("large-then-small", step=1, names=name)

    assert_statistics_are_of(api.undo("large-then-small", step=1), small)
    gone = write("gone.npz", large[::3])
    left = [sample for at, sample in enumerate(large) if at % 3]
    assert_statistics_are_of(api.undo("large-then-small", data=gone), left + small)
    # Bringing its photos again gives each class a spread of its own.
    mended = api.learn("large-step.npz", model="large-then-small")
    others = [sample for sample in large + small if sample.label != name]
    assert_statistics_are_of(api.edit_classes(mended, remove=name), others)


def test_a_lesson_keeps_an_inherited_holdout_and_eval_leaves_out_what_it_taught():
    samples = samples_of(200, 2, WIDTH, "all.npz")
    first = api.learn(write("all.npz", samples), holdout=0.3)
    held = api.evaluate(first, "all.npz")["count"]
    model = api.load(first)
    taught = model.learn(model.embed("all.npz")[:50], [sample.label for sample in samples[:50]])
    model.save("live")
    assert manifest("live")["holdout"] == 0.3
    assert 0 < taught < held and api.evaluate("live", "all.npz")["count"] == held - taught


def test_a_model_with_no_history_counts_no_photo_twice_in_silence(caplog):
    samples = samples_of(20, 2, WIDTH, "all.npz")
    sealed = api.seal(api.learn(write("all.npz", samples)))
    assert_statistics_are_of(api.learn("all.npz", model=sealed), samples)
    assert "count twice" not in caplog.text
    model = api.load(sealed)
    model.learn(model.embed("all.npz")[:1], "c0")
    assert "If any of those are among these, they will count twice" in caplog.text
