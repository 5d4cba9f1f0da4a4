"""Whatever is learnt and undone, by whichever way in, the model is the one of a plain refit."""

import itertools
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run
from PIL import Image
from reference import Reference
from safetensors.numpy import load_file
from serving import caught_up, client_of, files, ok
from support import COLOURS, cilkit, paint

from cilkit import api
from cilkit.server import keeper

PHOTOS = 14
FIXED = 2  # of them, in a first step that stays, since a model cannot be empty
NAMES = st.sampled_from("abcd")
SOME = st.sets(st.integers(FIXED, PHOTOS - 1), min_size=1, max_size=6)
LABELLED = st.dictionaries(st.integers(FIXED, PHOTOS - 1), NAMES, min_size=1, max_size=8)
STORED_WAYS = st.sampled_from(["command", "api"])
ANY_WAY = st.sampled_from(["command", "api", "http"])
numbers = itertools.count()


def photo(number):
    return Path(f"photos/{number}.png")


def folder_of(labelled):
    folder = Path(f"folder-{next(numbers)}")
    for number, label in labelled.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo(number), folder / label)
    return folder


class Shop(RuleBasedStateMachine):
    """One folder, which the command, a live model and a service take turns to change."""

    def __init__(self, start, features):
        super().__init__()
        self.features = features
        self.folder = shutil.copytree(start, Path(f"shop-{next(numbers)}"))
        self.live = api.load(self.folder)
        self.running = ExitStack()
        self.service = self.running.enter_context(client_of(self.folder, out=self.folder))
        self.reference = Reference()
        self.reference.learn([(number, "first") for number in range(FIXED)])
        self.before_undo = None  # the way of the last change, if it was an undo, and the reference

    def change(self, way, command, call, **request):
        self.before_undo = None
        if way == "command":
            cilkit(f"{command} --model {self.folder} --out {self.folder} --force")
        elif way == "http":
            ok(caught_up(self.service).post(**request))
        else:
            self.live.take_up(self.folder)
            call(self.live)
            self.live.save(self.folder, force=True)

    @property
    def steps(self):
        return [number for number in self.reference.history if number > 1]

    @property
    def classes(self):
        return [name for name in self.reference.classes if name != "first"]

    @rule(way=STORED_WAYS, labelled=LABELLED, relearn=st.booleans())
    def learn(self, way, labelled, relearn):
        paths, labels = list(map(photo, labelled)), list(labelled.values())
        command = f"learn --data {folder_of(labelled)} {'--relearn' * relearn}"
        self.change(way, command, lambda model: model.learn(paths, labels, relearn=relearn))
        self.reference.learn(labelled.items(), relearn=relearn)

    @precondition(lambda self: self.classes)
    @rule(way=STORED_WAYS, more=st.dictionaries(st.integers(FIXED, PHOTOS - 1), NAMES, max_size=2))
    def learn_a_grown_folder_again(self, way, more):
        known = {number: name for number, name in self.reference.labels.items() if number >= FIXED}
        self.learn(way, known | more, relearn=False)

    @rule(way=st.sampled_from(["api", "http"]), some=SOME, label=NAMES)
    def move(self, way, some, label):
        paths = list(map(photo, some))
        request = {"url": "/learn", "data": {"label": label}, "files": files(*paths)}
        self.change(way, "", lambda model: model.teach(paths, label, move=True), **request)
        self.reference.learn([(number, label) for number in some], moves=True)

    @precondition(lambda self: self.steps)
    @rule(way=ANY_WAY, data=st.data())
    def undo(self, way, data):
        step = data.draw(st.sampled_from(self.steps))
        command, url = f"undo --step {step}", f"/undo?step={step}"
        self.change(way, command, lambda model: model.undo(step), url=url)
        self.before_undo = (way, self.reference.copy())
        self.reference.undo(step)

    @precondition(lambda self: self.before_undo and self.before_undo[0] != "command")
    @rule()
    def redo(self):
        way, self.reference = self.before_undo
        self.change(way, "", lambda model: model.redo(), url="/redo")

    @precondition(lambda self: self.steps)
    @rule(way=STORED_WAYS, data=st.data(), new=st.none() | NAMES)
    def undo_a_class_of_a_step(self, way, data, new):
        step = data.draw(st.sampled_from(self.steps))
        old = data.draw(st.sampled_from([label for _, label in self.reference.step(step).photos]))
        target = self.reference.name_today(new)
        if old != target:
            command = f"undo --step {step} --class {old}" + (f" --as {new}" if new else "")
            self.change(way, command, lambda model: model.undo(step, names=old, relabel_as=new))
            self.reference.relabel(step, old, target)

    @rule(way=STORED_WAYS, some=SOME)
    def pick_out(self, way, some):
        labels = {number: name for number, name in self.reference.labels.items() if number in some}
        if labels:
            paths, command = list(map(photo, labels)), f"undo --data {folder_of(labels)}"
            self.change(way, command, lambda model: model.forget(paths, labels.values()))
            self.reference.forget(labels)

    @precondition(lambda self: self.classes)
    @rule(way=STORED_WAYS, data=st.data(), new=NAMES)
    def rename_or_join(self, way, data, new):
        old = data.draw(st.sampled_from(self.classes))
        how = "join" if new in self.classes else "rename"
        if old != new:
            command = f"classes --{how} {old}={new}"
            self.change(way, command, lambda model: model.edit_classes(**{how: {old: new}}))
            self.reference.rename(old, new)

    @precondition(lambda self: self.classes)
    @rule(way=STORED_WAYS, data=st.data())
    def remove(self, way, data):
        name = data.draw(st.sampled_from(self.classes))
        self.change(way, f"classes --remove {name}", lambda model: model.edit_classes(remove=name))
        self.reference.remove(name)

    @rule(way=STORED_WAYS, labelled=LABELLED)
    def merge_with_a_site_that_went_on_from_here(self, way, labelled):
        site = api.learn(folder_of(labelled), model=self.folder, out=f"site-{next(numbers)}")
        self.before_undo = None
        if way == "command":
            cilkit(f"merge {self.folder} {site} --out {self.folder} --force")
        else:
            self.change(way, "", lambda model: model.merge(api.load(site)))
        self.reference.learn(labelled.items())

    @rule()
    def load(self):
        self.live = api.load(self.folder)
        self.before_undo = None

    @invariant()
    def has_the_statistics_and_the_steps_of_the_reference(self):
        model = api.load(self.folder)
        labels = self.reference.labels
        assert model.learnt_as(self.features) == [labels.get(number) for number in range(PHOTOS)]
        assert {step["step"]: step["images"] for step in model.history()} == self.reference.history
        assert sorted(model.classes) == self.reference.classes

        head = load_file(self.folder / "head.safetensors")
        scatter = 0
        for label, name in enumerate(model.classes):
            rows = np.array([self.features[n] for n in labels if labels[n] == name], np.float64)
            assert head["statistics.counts"][label] == len(rows)
            np.testing.assert_allclose(head["statistics.means"][label], rows.mean(0), atol=1e-5)
            scatter += (rows - rows.mean(0)).T @ (rows - rows.mean(0))
        np.testing.assert_allclose(head["statistics.scatter"], scatter, atol=1e-5)

        refit = api.new("fast")
        refit.learn(self.features[list(labels)], labels.values())
        ours, theirs = (each.predict(self.features) for each in (model, refit))
        familiarity = [answer.familiarity for answer in theirs]
        assert [answer.familiarity for answer in ours] == pytest.approx(familiarity, abs=2e-3)

    def teardown(self):
        self.running.close()
        assert list(Path().glob(f"{self.folder}[!0-9]*")) == []  # nothing was lost, so none is kept


def test_any_history_gives_the_model_of_a_refit(tiny_aliases, monkeypatch):
    monkeypatch.setattr(keeper, "_SECONDS_BETWEEN_LOOKS", 3600)  # so that no clock decides
    colours = list(COLOURS.values())
    for number in range(PHOTOS):
        paint(photo(number), colours[number % len(colours)], number)
    for number in range(PHOTOS - 3, PHOTOS):
        cut_out = Image.new("RGB", (32, 32), "white")
        cut_out.paste(colours[number % len(colours)], (6, 6, 26, 26))
        cut_out.save(photo(number))
    first = folder_of(dict.fromkeys(range(FIXED), "first"))
    start = api.learn(first, backbone="fast", out="start")
    features = api.load(start).embed(map(photo, range(PHOTOS)))
    run(
        lambda: Shop(start, features),
        settings=settings(
            max_examples=6,
            stateful_step_count=25,
            derandomize=True,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
