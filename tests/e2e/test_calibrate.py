"""`cilkit calibrate`, and where its promise shows. unit/test_bounds.py tests the bound."""

import csv
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from serving import client_of, files, ok
from support import COLOURS, cilkit, paint, photo_tree, refused

from cilkit import api

NAMES = ["blue", "green", "red"]


def vectors(path, count, seed, copies=1, names=("bad", "good")):
    """Two classes that overlap."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % len(names)
    x = (random.normal(size=(count, 24)) + 0.55 * (labels[:, None] - 0.5)).repeat(copies, 0)
    x += random.normal(0, 0.01, x.shape)
    np.savez(path, x=x.astype("f4"), y=np.array(names)[labels].repeat(copies))
    return np.array(names)[labels].repeat(copies)


@pytest.fixture
def inspector():
    vectors("train.npz", 300, 0)
    vectors("checks.npz", 600, 1)
    cilkit("learn --data train.npz --out m")
    return "calibrate --model m --data checks.npz"


@pytest.fixture(scope="module")
def promised(stall, tmp_path_factory):
    """A model of photos with a promise. `camera` beside it has a red photo and a purple one."""
    folder = tmp_path_factory.mktemp("promised")
    checks = photo_tree(folder / "checks", NAMES, count=12, seed=1)
    cilkit(f"calibrate --model {stall} --data {checks} --max-error 0.3 --out {folder}/m")
    for name in ("purple", "red"):
        paint(folder / "camera" / f"{name}.png", COLOURS[name], [0, 0, *COLOURS[name]])
    return folder / "m"


def test_both_promises_hold_on_new_data_and_eval_shows_it(inspector):
    made = cilkit(f"{inspector} --max-error 0.06 --max-pass good=0.03 --out m2 --json").json
    assert made["bound"] <= 0.06 and made["terms"] == api.load("m2").promise["terms"]
    truth = vectors("exam.npz", 3000, 2)
    rows = cilkit("predict --model m2 exam.npz --json").lines
    labels, is_sure = (np.array([row[key] for row in rows]) for key in ("label", "sure"))
    error = (labels != truth)[is_sure].mean()
    passed = (is_sure & (labels == "good"))[truth == "bad"].mean()
    assert error <= 0.06 < (labels != truth).mean() and passed <= 0.03
    assert 0.5 < is_sure.mean() == pytest.approx(made["sure_share"], abs=0.05)
    shown = cilkit("eval --model m2 --data exam.npz --json --report r.html").json["sure"]
    assert [term["observed"] for term in shown["terms"]] == pytest.approx([error, passed])
    assert f"sure: {is_sure.mean():.1%}" in Path("r.html").read_text("utf-8")
    assert "sure" not in cilkit("predict --model m exam.npz --json").lines[0]


def test_learnt_photos_and_bursts_support_no_promise(inspector):
    assert "very photos" in refused("calibrate --model m --data train.npz --max-error 0.2")
    vectors("bursts.npz", 20, 3, copies=15)
    message = refused("calibrate --model m --data bursts.npz --max-error 0.05 --out m2")
    assert "a burst counts as one, of 300" in message and not Path("m2").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "nothing to promise"),
        ("--max-error 5", "below 1"),
        ("--max-error nan", "below 1"),
        ("--max-pass red", "good=0.05"),
        ("--max-pass rad=0.1", "red"),
        ("--max-pass red=0.1 --max-pass red=0.2", "two limits"),
    ],
)
def test_wrong_limits_are_refused(stall, flags, cause):
    assert cause in refused(f"calibrate --model {stall} --data nowhere {flags}")


@pytest.mark.parametrize(
    ("command", "lapses"),
    [
        ("learn --data more.npz", True),
        ("classes --remove bad", True),
        ("undo --step 1 --class bad", True),
        ("classes --rename good=fine", False),
        ("history --seal", False),
        ("learn --data train.npz", False),
    ],
)
def test_a_promise_lapses_just_when_the_answers_change(inspector, command, lapses):
    cilkit(f"{inspector} --max-pass good=0.05 --out m2")
    vectors("more.npz", 2, 4)
    changed = cilkit(f"{command} --model m2 --out m3")
    after = cilkit("predict --model m3 more.npz --json")
    assert ("lapsed" in changed.err, "lapsed" in after.err) == (lapses, lapses)
    assert ("sure" in after.lines[0]) != lapses


def test_sorting_keeps_the_unsure_apart_until_a_person_moves_them(promised):
    cilkit(f"predict --model {promised} {promised.parent}/camera --sort-into sorted --csv a.csv")
    with Path("a.csv").open(encoding="utf-8-sig") as table:
        assert [row["sure"] for row in csv.DictReader(table)] == ["false", "true"]
    assert Path("sorted/red/red.png").exists() and list(Path().glob("sorted/_unsure/*/purple.png"))
    again = cilkit(f"learn --model {promised} --data sorted --out m3")
    assert "_unsure" in again.err and api.load("m3").counts == api.load(promised).counts


def test_the_service_says_what_is_sure_until_it_learns(promised):
    photos = files(*sorted(promised.parent.glob("camera/*")))
    with client_of(promised) as client:
        answers = ok(client.post("/predict", files=photos))["predictions"]
        assert [answer["sure"] for answer in answers] == [False, True]
        ok(client.post("/learn", files=photos[:1], data={"label": "purple"}))
        assert "sure" not in ok(client.post("/predict", files=photos))["predictions"][0]


def test_an_export_says_what_is_sure(inspector):
    made = cilkit(f"{inspector} --max-error 0.06 --max-pass good=0.03 --out m2 --json").json
    cilkit("export --model m2 --out m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    [is_sure] = session.run(["sure"], {"vectors": np.load("checks.npz")["x"]})
    rows = cilkit("predict --model m2 checks.npz --json").lines
    assert is_sure.tolist() == [row["sure"] for row in rows]
    assert json.loads(Path("m.json").read_bytes())["promise"]["bound"] == made["bound"]


def shoot(folder, bursts, frames):
    """Shifted frames of random scenes, under names that say nothing. Returns each one's scene."""
    scene_of = {}
    for burst in bursts:
        random = np.random.default_rng(burst)
        scene = Image.fromarray(random.integers(256, size=(5, 5, 3), dtype="u1")).resize((66, 66))
        for frame in frames:
            path = Path(
                folder, "ab"[burst % 2], f"{np.random.default_rng([burst, frame]).random()}.png"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            left, top = frame % 3, frame // 3
            scene.crop((left, top, left + 64, top + 64)).save(path)
            scene_of[path] = burst
    return scene_of


def test_a_holdout_keeps_each_burst_on_its_side_as_the_folder_grows(tiny):
    def held_scenes(model, scene_of):
        learnt_as = api.load(model).learnt_as(list(scene_of))
        sides = list(zip(scene_of.values(), learnt_as, strict=True))
        held = [scene for scene, name in sides if name is None]
        assert set(held).isdisjoint(scene for scene, name in sides if name)
        assert cilkit(f"eval --model {model} --data d --json").json["count"] == len(held)
        return set(held)

    scene_of = shoot("d", range(24), range(3))
    cilkit(f"learn --data d --holdout 0.3 --backbone {tiny} --out m")
    first = held_scenes("m", scene_of)
    assert 3 <= len(first) <= 12
    scene_of |= shoot("d", range(30), range(3, 5))
    cilkit("learn --model m --data d --out m2")
    assert held_scenes("m2", scene_of) & set(range(24)) == first
