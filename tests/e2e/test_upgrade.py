"""`upgrade` and `learn --unlabelled` as commands. tests/unit/test_guessing.py has their rules."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import cilkit, manifest, refused, save_vectors, write_blurred

from cilkit import api
from cilkit.features.passes import Pass
from cilkit.jobs import upgrade as job


@pytest.fixture(scope="module")
def originals(tmp_path_factory, tiny):
    """The old model sees only the middle of each photo, where its colour is least reliable."""
    root = tmp_path_factory.mktemp("blurred")
    for seed, folder in enumerate(["spring", "camera", "checks"]):
        write_blurred(root / folder, ["blue", "green", "red"], 24, seed)
    cilkit(f"slda-stream --data {root}/spring --backbone {tiny} --fit crop --out {root}/old")
    return root


@pytest.fixture
def upgrading(originals, tiny):
    shutil.copytree(originals, Path.cwd(), dirs_exist_ok=True)
    return f"upgrade --model old --unlabelled camera --backbone {tiny}"


def top1(model, data="checks"):
    return api.evaluate(model, data)["top1"]


def test_an_upgrade_is_an_ordinary_model_and_the_old_one_is_kept(upgrading):
    before = top1("old")
    result = cilkit(f"{upgrading} --out old --force --json").json
    assert result["carried"] == result["classes"] == ["blue", "green", "red"]
    assert result["missing"] == [] and result["expected"]["low"] < result["expected"]["top1"] < 1
    assert top1("old") > before + 0.08
    assert [top1(kept) for kept in Path().glob("old.kept-*")] == [before]
    assert manifest("old")["head"]["name"] == "cosine"
    assert "guessed" in cilkit("history --model old").out

    cilkit("learn --model old --data camera --per-class 3 --out more")
    assert [step["guessed"] for step in api.history("more")] == [True, False]
    cilkit("undo --model more --step 2 --out undone")
    assert api.load("undone").counts == api.load("old").counts


def test_labelled_photos_become_a_step_of_their_own(upgrading):
    cilkit(f"{upgrading} --data checks --per-class 2 --out new")
    steps = api.history("new")
    assert [(s["source"], s["guessed"]) for s in steps] == [("camera", True), ("checks", False)]
    Path("checks/red").rename("checks/rose")
    assert "it has no 'rose'" in refused(f"{upgrading} --data checks --out other")


def test_a_refusal_leaves_nothing_behind(upgrading, tiny):
    cilkit(f"slda-stream --data spring --backbone {tiny} --fit squash --out old --force")
    before = set(Path().rglob("*"))
    assert "show no gain" in refused(f"{upgrading} --out new --checkpoint-every 0")
    assert {path for path in Path().rglob("*") if path.is_file()} <= before


def test_both_passes_resume(upgrading, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(job, "upgraded", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        cilkit(f"{upgrading} --out new --checkpoint-every 0", code=130)
    with monkeypatch.context() as patch:
        patch.delattr(Pass, "_embed")
        cilkit(f"{upgrading} --out new --checkpoint-every 0 --resume")
    cilkit(f"{upgrading} --out unbroken")
    assert manifest("new")["files"] == manifest("unbroken")["files"]


def test_learn_takes_unlabelled_photos_as_one_step_that_can_be_undone():
    random = np.random.default_rng(1)
    means = 4.5 * np.eye(6, 40)
    for name, count in (("few", 3), ("pool", 50), ("checks", 80)):
        labels = np.repeat(range(6), count)
        save_vectors(f"{name}.npz", means[labels] + random.normal(size=(len(labels), 40)), labels)
    cilkit("learn --data few.npz --out few")
    assert cilkit("learn --model few --unlabelled pool.npz --out more --json").json["missing"] == []
    assert top1("more", "checks.npz") > top1("few", "checks.npz") + 0.03

    cilkit("learn --model more --unlabelled pool.npz --out again")
    cilkit("learn --data few.npz --unlabelled pool.npz --out at-once")
    for model in ("again", "at-once"):
        assert [step["guessed"] for step in api.history(model)] == [False, True]
    cilkit("undo --model more --step 2 --out undone")
    assert manifest("undone")["confidence"] == manifest("few")["confidence"]
    assert top1("undone", "checks.npz") == top1("few", "checks.npz")

    np.savez("noise.npz", x=random.normal(size=(200, 40)))
    assert "show no gain" in refused("learn --model few --unlabelled noise.npz --out worse")
    said = cilkit("learn --model few --data checks.npz --unlabelled noise.npz --out rest").err
    assert "Learning the rest" in said and len(api.history("rest")) == 2
    assert "takes vectors" in refused("upgrade --model few --unlabelled pool.npz")
