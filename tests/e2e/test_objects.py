"""The commands on photos with several objects."""

import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import ExifTags, Image
from support import cilkit, refused, standing_for, write_trays

from cilkit import api
from cilkit.api import Findings, Found

ODD = '=<b>rød</b>: "1"'


@pytest.fixture(scope="module")
def made(tmp_path_factory, tiny_checkpoints_by_alias):
    """`first` has learnt the red and green objects of `trays`, and `second` the blue ones too."""
    root = tmp_path_factory.mktemp("objects")
    write_trays(root / "trays", ["red", "green", "blue"], 6)
    write_trays(root / "checks", ["red", "green", "blue"], 3, seed=1)
    learn = f"learn --data {root}/trays --boxes --class"
    with standing_for(tiny_checkpoints_by_alias):
        cilkit(f"{learn} red --class green --backbone fast --out {root}/first")
        cilkit(f"{learn} blue --model {root}/first --out {root}/second")
    return root


@pytest.fixture(autouse=True)
def here(made, tiny_aliases):
    shutil.copytree(made, Path.cwd(), dirs_exist_ok=True)


def drawn(*where):
    return {
        scene.photo.name: [
            (marked.label, pytest.approx(marked.box, abs=0.02)) for marked in scene.objects
        ]
        for scene in api.read_scenes(*where)
    }


def answered(rows):
    return {
        Path(row["path"]).name: [(found["label"], tuple(found["box"])) for found in row["objects"]]
        for row in rows
    }


def test_scenes_are_learnt_once_and_taken_back():
    assert api.load("first").counts == {"green": 6, "red": 6}
    cilkit("learn --model second --data trays --boxes trays --out again")
    assert api.load("again").counts == {"green": 6, "red": 6, "blue": 6}
    api.learn("checks", boxes=True, model="second", out="more")
    assert api.load("more").counts["red"] == 9
    cilkit("undo --model more --data checks --boxes --out less")
    assert api.load("less").counts == api.load("second").counts


def test_a_redrawn_box_replaces_the_old_one_and_a_further_class_joins_it():
    assert "other boxes" not in cilkit("learn --model first --data trays --boxes").err
    file = Path("trays/2.xml")
    file.write_text(
        re.sub(r"\d+(?=</xmax>)", lambda x: str(int(x[0]) - 2), file.read_text(), count=1)
    )
    said = cilkit(
        "learn --model second --data trays --boxes --class red --class green --out re"
    ).err
    assert "learnt 'trays/2.png' with other boxes" in said
    assert "the same model" not in said
    redrawn = api.load("re")
    assert redrawn.counts == api.load("second").counts
    assert None not in redrawn.learnt_as(api.read_scenes("trays")[2].regions)


def test_a_model_with_no_history_knows_its_scenes_as_a_set():
    cilkit("learn --data trays --boxes --backbone fast --no-history --out once")
    cilkit("learn --data trays --boxes --model once --out twice")
    assert api.load("twice").counts["red"] == 6
    assert cilkit("eval --model once --data trays --boxes --json").json["learnt"]["in_scores"]


def test_a_promise_is_for_given_boxes_and_counts_a_scene_as_one():
    write_trays("many", ["red", "green"], 12, seed=2)
    command = "calibrate --model first --boxes --max-error 0.45 --json --data"
    made = cilkit(f"{command} many --out promised").json
    assert made["images"] == 24 and made["bursts"] <= 12
    rows = cilkit("predict --model promised --boxes many many --json --csv a.csv").lines
    assert Path("a.csv").read_text("utf-8").count('"true"') == round(24 * made["sure_share"])
    assert len(drawn("many", "a.csv")) == 12
    assert sum(found["sure"] for row in rows for found in row["objects"]) == pytest.approx(
        24 * made["sure_share"]
    )
    assert "very photos" in refused(f"{command} trays")


def test_found_objects_are_sure_only_by_a_promise_that_counts_false_boxes():
    def sure_ones(model):
        rows = cilkit(f"predict --model {model} --find many --min-confidence 0 --json").lines
        return [found for row in rows for found in row["objects"] if found["sure"]]

    write_trays("many", ["red", "green"], 12, seed=2)
    command = "calibrate --model first --max-error 0.8 --json --data many --out"
    cilkit("predict --model first --find many --coco own.json")
    found = cilkit(f"{command} promised --boxes own.json").json["found"]
    assert 0 < len(sure_ones("promised")) == round(found["images"] * found["sure_share"])

    model = api.load("promised")
    model.learn_scenes(api.scene_of(Image.new("RGB", (80, 64), "grey"), []))
    assert model.promise is None

    for file in Path("many").glob("*.xml"):  # the names stay right, but no found box fits
        narrowed = re.sub(r"<xmax>(\d+)", lambda x: f"<xmax>{int(x[1]) - 19}", file.read_text())
        file.write_text(narrowed)
    assert cilkit(f"{command} unfit --boxes").json["found"] is None
    assert sure_ones("unfit") == []


def test_held_out_scenes_are_scored_and_not_learnt():
    write_trays("many", ["red", "green"], 12, seed=2)
    cilkit("learn --data many --boxes --backbone fast --holdout 0.4 --out held")
    scores = cilkit("eval --model held --data many --boxes --json").json
    assert (scores["split"], scores["learnt"]["count"]) == ("holdout", 0)
    assert 0 < scores["scenes"] == 12 - api.load("held").counts["red"]
    assert "held out 0%" in refused("eval --model second --data trays --boxes --split holdout")


@pytest.mark.parametrize("words", ["--boxes checks", "checks --boxes", "--boxes checks checks"])
def test_any_model_names_given_boxes(stall, words):
    rows = cilkit(f"predict --json --model {stall} {words}").lines
    assert answered(rows) == drawn("checks")
    assert rows[0]["counts"] == {"red": 1, "green": 1, "blue": 1}
    assert set(rows[0]["objects"][0]) == {"label", "confidence", "box"}


def test_another_detectors_results_need_no_names_and_may_pass_over_a_photo(stall):
    [(_, box), *_] = [(m.label, m.box) for m in api.read_scenes("checks")[1].objects]
    corner = [box[0], box[1], box[2] - box[0], box[3] - box[1]]
    Path("theirs.json").write_text(json.dumps([{"image_id": 1, "category_id": 7, "bbox": corner}]))
    rows = cilkit(f"predict --json --model {stall} --boxes theirs.json checks").lines
    assert answered(rows) == {"0.png": [], "1.png": [("red", box)], "2.png": []}
    command = f"predict --model {stall} --boxes theirs.json checks/1.png --threshold 9"
    assert cilkit(command).out.startswith("checks/1.png\tunknown: 1\n\tunknown\t")


def test_guesses_are_read_back_from_each_form_as_they_were_found():
    Path("camera/day 2").mkdir(parents=True)
    shutil.copy("checks/0.png", "camera/day 2/a.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open("checks/1.png").rotate(90, expand=True).save("camera/turned.png", exif=exif)
    api.edit_classes("second", rename={"red": ODD}, out="odd")
    command = "predict --model odd --find camera --min-confidence 0 --json"
    rows = cilkit(f"{command} --coco a.json --yolo yolo --csv a.csv --draw drawn").lines
    assert ODD in rows[0]["counts"]
    for file in ("a.json", "yolo", "a.csv"):
        assert answered(rows) == drawn("camera", file), file
    same = api.find(api.load("odd"), "camera", min_confidence=0)
    assert json.loads(json.dumps([row.as_json() for row in same])) == rows
    for name in ("day 2/a.jpg", "turned.jpg"):
        assert Image.open(Path("drawn", name)).size == Image.open("checks/0.png").size
    cilkit("learn --model odd --data camera --boxes a.json --out corrected")
    assert api.load("corrected").counts[ODD] > 6


def test_a_box_is_drawn_where_it_lies():
    Image.new("RGB", (300, 200)).save("black.png")
    row = Findings.of("black.png", (300, 200), [Found("unknown", 0, (100, 120, 250, 180))])
    left, top, right, bottom = api.draw(api.load("first"), "black.png", row).getbbox()
    assert (left, right, bottom) == (100, 251, 181) and 95 < top < 120  # with the caption


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--find --draw checks/drawn", "within checks"),
        ("--find --draw . --force", "holds the photo"),
        ("--find --draw first", "an artifact"),
        ("--find --coco taken.json", "add --force"),
        ("--find --yolo taken --force", "of another photo"),
        ("--find --min-confidence 50", "a fraction"),
        ("--find --boxes", "Drop one"),
        ("--find --sort-into sorted", "whole photos"),
        ("--draw drawn", "Add --find"),
        ("--boxes absent.json", "does not exist"),
    ],
)
def test_what_predict_refuses_before_it_writes(words, message):
    Path("taken/labels/train").mkdir(parents=True)
    for file in ("taken.json", "taken/labels/train/9.txt"):
        Path(file).touch()
    before = sorted(Path().rglob("*"))
    assert message in refused(f"predict --model first checks {words}")
    assert sorted(Path().rglob("*")) == before


def test_a_forgotten_flag_is_named():
    assert "add --boxes" in refused("learn --data trays")
    assert "add --boxes" in refused("eval --model first --data checks")


@pytest.fixture
def scripted(monkeypatch):
    """`first` finds all that it knows. `second` misses a red one, and calls a green one red."""

    def find(model, photos, **_):
        rows = []
        for scene in api.read_scenes("checks"):
            found = [Found(m.label, 0.99, m.box) for m in scene.objects if m.label in model.classes]
            if "blue" in model.classes and scene.photo.name == "0.png":
                found = [Found("red", 1, found[1].box), found[2], Found("blue", 0.98, (0, 0, 2, 2))]
            rows.append(Findings.of(str(scene.photo), scene.size, found))
        return rows

    monkeypatch.setattr(api.Model, "find", find)


def test_scores_changes_and_the_report(scripted):
    command = "eval --model second --baseline first --data checks --boxes"
    scores = cilkit(f"{command} --json --report report.html").json
    assert scores["per_class"] == pytest.approx({"red": 4 / 9, "green": 2 / 3, "blue": 1})
    assert scores["map50"] == pytest.approx(19 / 27)
    assert (scores["any_ap50"], scores["top1"]) == pytest.approx((8 / 9, 7 / 9))
    assert [mistake["kind"] for mistake in scores["mistakes"]] == ["misnamed", "false", "missed"]
    assert scores["baseline"]["per_class"]["blue"] == {"before": None, "after": 1}
    page = Path("report.html").read_text("utf-8")
    assert page.count("<img") == 1 and "green as red" in page and str(Path.cwd()) not in page
    assert "mAP50 1.000 before, 0.556 now" in cilkit(command).out
    assert api.evaluate("first", "checks", boxes=True)["unknown_classes"] == ["blue"]


@pytest.mark.parametrize(
    ("gate", "passes", "fails"),
    [("--min-map50", 0.7, 0.71), ("--min-top1", 0.77, 0.78), ("--max-class-drop", 0.56, 0.55)],
)
def test_gates(scripted, gate, passes, fails):
    command = f"eval --model second --baseline first --data checks --boxes {gate}"
    cilkit(command, passes)
    assert "Failed" in cilkit(command, fails, code=1).err


def test_learnt_scenes_pass_no_gate_and_are_left_out_beside_others():
    command = "eval --model second --data trays --boxes --min-map50 0 --json"
    assert "has learnt" in cilkit(command, code=1).err
    shutil.copytree("checks", "trays/later")
    scores = cilkit(command).json
    assert (scores["scenes"], scores["learnt"]) == (3, {"count": 6, "in_scores": False})
