"""`cilkit eval` on points along a line, where every answer can be worked out by hand."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import COLOURS, cilkit, paint, photo_tree, refused, save_vectors


def points(path, **positions):
    places = [[x, 0.0] for xs in positions.values() for x in xs]
    labels = [row for row, xs in enumerate(positions.values()) for _ in xs]
    return save_vectors(path, places, labels, list(positions))


@pytest.fixture(autouse=True)
def models(in_scratch_folder):
    """The old model's border is at 5. The new one's are at 2 and 7."""
    cilkit(f"slda-stream --head ncm --data {points('1.npz', low=[0], high=[10])} --out old")
    cilkit(f"slda-stream --model old --data {points('2.npz', mid=[4])} --out new")
    points("test.npz", low=[0, 1, 3, 3], high=[6, 9, 11], mid=[4], alien=[0, 5])


def test_worst_classes_and_confusions():
    scored = cilkit("eval --model new --data test.npz --json").json
    assert (scored["top1"], scored["count"], scored["unknown_classes"]) == (5 / 8, 8, ["alien"])
    assert scored["worst_classes"] == [
        {"label": "low", "top1": 0.5, "count": 4},
        {"label": "high", "top1": 2 / 3, "count": 3},
    ]
    assert scored["confusions"] == [
        {"label": "low", "predicted": "mid", "count": 2},
        {"label": "high", "predicted": "mid", "count": 1},
    ]
    shown = cilkit("eval --model new --data test.npz")
    assert "Worst classes" in shown.out and "Taken for" in shown.out and "'alien'" in shown.err


def test_what_an_update_gained_and_broke():
    changes = cilkit("eval --model new --baseline old --data test.npz --json").json["baseline"]
    assert changes == {
        "count": 7,
        "top1_before": 1.0,
        "top1_after": 4 / 7,
        "gained": 1,
        "broken": 3,
        "per_class": {
            "low": {"before": 1.0, "after": 0.5, "gained": 0, "broken": 2},
            "high": {"before": 1.0, "after": 2 / 3, "gained": 0, "broken": 1},
            "mid": {"before": None, "after": 1.0, "gained": 1, "broken": 0},
        },
        "removed_classes": [],
    }
    table = cilkit("eval --model new --baseline old --data test.npz").out.splitlines()[-3:]
    assert [line.split()[0] for line in table] == ["low", "high", "mid"]


def test_a_baseline_is_matched_by_name_and_not_by_position():
    cilkit("classes --model new --remove high --out fewer")
    scored = cilkit("eval --model fewer --baseline new --data test.npz --json")
    changes = scored.json["baseline"]
    assert "no longer knows 'high'" in scored.err
    assert (changes["gained"], changes["broken"], changes["removed_classes"]) == (0, 0, ["high"])


def test_min_top1_fails_a_script_and_still_prints_the_scores():
    command = "eval --model new --data test.npz --json --min-top1"
    cilkit(command, 0.625)
    failed = cilkit(command, 0.63, code=1)
    assert failed.json["top1"] == 0.625 and "below the required" in failed.err
    assert "fraction" in refused(command, 90)


def test_min_top1_fails_a_model_that_lost_a_tested_class():
    cilkit("classes --model new --remove high --out fewer")
    command = "eval --model fewer --data test.npz --min-top1 0.1"
    cilkit(command)
    assert "only the baseline knows 'high'" in cilkit(f"{command} --baseline new", code=1).err


def test_learnt_images_are_scored_apart_and_pass_no_gate():
    cilkit("learn --out m --data", save_vectors("learnt.npz", [[1, 0], [0, 1]], [0, 1], ["a", "b"]))
    save_vectors("mixed.npz", [[1, 0], [0, 1], [1, 9], [1, 8]], [0, 1, 0, 1], ["a", "b"])
    apart = cilkit("eval --model m --data mixed.npz --json --min-top1 0.5").json
    assert (apart["top1"], apart["count"]) == (0.5, 2)
    assert apart["learnt"] == {"count": 2, "top1": 1.0, "in_scores": False}

    for asked in ("m --data mixed.npz --split train", "m --data learnt.npz", "old --data 1.npz"):
        assert "no gate passes" in cilkit(f"eval --min-top1 0 --model {asked}", code=1).err


def test_no_gate_passes_when_most_images_go_unscored():
    gate = "eval --model new --min-top1 0.9 --data"
    cilkit(gate, points("half.npz", low=[1], alien=[5]))
    assert (
        "67% of the images" in cilkit(gate, points("most.npz", low=[1], alien=[5, 6]), code=1).err
    )


def test_a_rename_is_followed_and_is_no_gain():
    cilkit("classes --model new --rename low=bottom --out renamed")
    scored = cilkit("eval --model renamed --baseline new --data test.npz --json").json
    assert scored["per_class"]["bottom"] == 0.5 and scored["unknown_classes"] == ["alien"]
    changes = scored["baseline"]
    assert (changes["gained"], changes["broken"], changes["removed_classes"]) == (0, 0, [])


def test_old_classes_are_those_of_the_baseline():
    cilkit(f"slda-stream --model new --data {points('3.npz', far=[99])} --out newer")
    scored = cilkit("eval --model newer --baseline old --data test.npz --json").json
    assert (scored["old_top1"], scored["new_top1"]) == (4 / 7, 1.0)


def test_every_mistake_is_listed_with_its_confidence():
    mistakes = cilkit("eval --model new --data test.npz --json").json["mistakes"]
    answers = cilkit("predict --model new test.npz --json").lines
    assert [(one["path"], one["label"], one["predicted"]) for one in mistakes] == [
        (2, "low", "mid"),
        (3, "low", "mid"),
        (4, "high", "mid"),
    ]
    assert [one["confidence"] for one in mistakes] == pytest.approx(
        [answers[row]["confidence"] for row in (2, 3, 4)]
    )


@pytest.mark.parametrize(("allowed", "fallen"), [(0.5, []), (0.4, ["low"]), (0, ["high", "low"])])
def test_max_class_drop_names_each_class_that_fell_too_far(allowed, fallen):
    gate = f"eval --model new --baseline old --data test.npz --max-class-drop {allowed}"
    result = cilkit(gate, code=1 if fallen else 0)
    assert re.findall(r"Failed: '(\w+)' fell from 100%", result.err) == fallen
    assert "Top-1" in result.out


def test_max_class_drop_needs_a_baseline_and_a_fraction():
    assert "Add --baseline" in refused("eval --model new --data test.npz --max-class-drop 0.1")
    gate = "eval --model new --baseline old --data test.npz --max-class-drop 10"
    assert "0.1 for ten points" in refused(gate)


def test_the_report_shows_the_wrong_photos_and_keeps_names_as_text(shop):
    name = "<b>red&"
    cilkit(f"classes --model {shop} --out renamed --rename", f"red={name}")
    photo_tree("checks", ["green", "blue"], 2, seed=1)
    paint(Path("checks/green/<i>.png"), COLOURS["red"], 0)
    command = (
        f"eval --model renamed --baseline {shop.with_name('v1')} --data checks --report r.html"
    )
    (mistake,) = cilkit(f"{command} --json").json["mistakes"]
    assert (mistake["path"], mistake["predicted"]) == ("checks/green/<i>.png", name)

    page = Path("r.html").read_text("utf-8")
    assert "taken for</span> &lt;b&gt;red&amp;" in page and "&lt;i&gt;.png" in page
    assert "Changes against v1" in page and "<i>" not in page
    (source,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    thumbnail = Image.open(io.BytesIO(base64.b64decode(source.partition("base64,")[2])))
    assert np.asarray(thumbnail).mean((0, 1)) == pytest.approx(COLOURS["red"], abs=10)
    assert "Choose another --report" in refused(command)
    cilkit(f"{command} --force")


def test_the_report_marks_what_the_update_broke():
    cilkit("eval --model new --baseline old --data test.npz --report r.html")
    assert Path("r.html").read_text("utf-8").count('class="broken"') == 3
