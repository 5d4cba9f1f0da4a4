"""Whatever is learnt and corrected, the model is the one that never had the mistakes."""

import itertools
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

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


class Shop:
    """A model on disk, and beside it every sample that it should hold."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.numbers = itertools.count()
        self.samples = []
        self.model = None
        self.new_names = {}  # of the last change
        self.learn()

    def fresh(self, word):
        return f"{word}{next(self.numbers)}"

    def pick(self, choices):
        choices = list(choices)
        return choices[self.random.integers(len(choices))]

    @property
    def classes(self):
        return sorted({sample.label for sample in self.samples})

    def delivery(self):
        source = self.fresh("delivery") + ".npz"
        names = {self.pick([*self.classes, self.fresh("class")]), self.fresh("class")}
        samples = []
        for name in sorted(names):
            rows = self.random.normal(size=(self.pick([1, 2, 5, 12]), WIDTH))
            rows += 3 * self.random.normal(size=WIDTH)
            samples += [Sample(row, name, source) for row in rows.astype(np.float32)]
        return write(source, samples), samples

    def change(self, function, samples, **options):
        if samples:
            self.model = function(self.model, out=self.fresh("model"), **options)
            self.samples = samples

    def a_step(self):
        return self.pick(api.history(self.model))

    def learn(self):
        source, samples = self.delivery()
        self.model = api.learn(source, model=self.model, out=self.fresh("model"))
        self.samples = [*self.samples, *samples]

    def undo_step(self):
        step = self.a_step()
        left = [sample for sample in self.samples if sample.source != step["source"]]
        self.change(api.undo, left, step=step["step"])

    def relabel(self):
        step = self.a_step()
        old = self.pick(step["per_class"])
        new = self.pick(name for name in [*self.classes, self.fresh("class")] if name != old)
        moved = [
            replace(sample, label=new)
            if (sample.source, sample.label) == (step["source"], old)
            else sample
            for sample in self.samples
        ]
        self.change(api.undo, moved, step=step["step"], names=old, relabel_as=new)

    def undo_photos(self):
        is_gone = self.random.random(len(self.samples)) < 0.3
        if is_gone.any():
            gone = write(
                self.fresh("wrong") + ".npz", list(itertools.compress(self.samples, is_gone))
            )
            self.change(api.undo, list(itertools.compress(self.samples, ~is_gone)), data=gone)

    def renamed(self, samples):
        return [replace(s, label=self.new_names.get(s.label, s.label)) for s in samples]

    def rename(self):
        self.new_names = {self.pick(self.classes): self.fresh("class")}
        self.change(api.edit_classes, self.renamed(self.samples), rename=self.new_names)

    def join(self):
        source, target = self.pick(self.classes), self.pick(self.classes)
        if source != target:
            self.new_names = {source: target}
            self.change(api.edit_classes, self.renamed(self.samples), join=self.new_names)

    def remove(self):
        name = self.pick(self.classes)
        self.change(api.edit_classes, [s for s in self.samples if s.label != name], remove=name)

    def merge(self):
        """Another site goes on from this model, while this one changes too."""
        source, theirs = self.delivery()
        site = api.learn(source, model=self.model, out=self.fresh("site"))
        self.new_names = {}
        self.pick(self.changes[:-1])()
        models = [self.model, site][:: self.pick([1, -1])]
        self.model = api.merge(models, out=self.fresh("model"))
        self.samples = [*self.samples, *self.renamed(theirs)]

    @property
    def changes(self):
        corrections = [self.undo_step, self.relabel, self.undo_photos]
        return [self.learn, *corrections, self.rename, self.join, self.remove, self.merge]


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_gives_the_model_of_a_refit(seed):
    shop = Shop(seed)
    for change in shop.random.permutation(3 * shop.changes):
        change()
        assert_statistics_are_of(shop.model, shop.samples)
        steps = api.history(shop.model)
        assert sum(step["images"] for step in steps) == len(shop.samples)
        assert len({step["step"] for step in steps}) == len(steps)

    refit = api.learn(write("all.npz", shop.samples), out="refit")
    np.savez("tests.npz", x=4 * shop.random.normal(size=(300, WIDTH)))
    ours, theirs = (api.load(model).predict("tests.npz") for model in (shop.model, refit))
    assert [answer.label for answer in ours] == [answer.label for answer in theirs]
    familiarities = [[answer.familiarity for answer in side] for side in (ours, theirs)]
    np.testing.assert_allclose(*familiarities, atol=1e-3)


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


def test_a_thousand_cycles_leave_the_covariance_as_it_was():
    samples = samples_of(40, 2, WIDTH, "first.npz")
    model = api.load(api.learn(write("first.npz", samples)))
    first = model.embed("first.npz")
    strays = api.Embeddings(1e3 * torch.randn(1000, WIDTH).numpy(), range(1, 1001))
    for cycle in range(500):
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
