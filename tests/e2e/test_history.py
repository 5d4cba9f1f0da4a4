"""`history`, `undo`, `classes --join`, and what `learn` and `merge` make of a model's past."""

import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import COLOURS, blobs, cilkit, manifest, photo_tree, refused, save_vectors

from cilkit.papers.heads import STREAMING_HEADS
from cilkit.storage.artifact import Artifact

pytestmark = pytest.mark.usefixtures("tiny_aliases")


def head(model):
    return load_file(f"{model}/head.safetensors")


def counts(model):
    return dict(
        zip(manifest(model)["classes"], head(model)["statistics.counts"].tolist(), strict=True)
    )


def steps(model):
    return cilkit(f"history --model {model} --json").json["steps"]


def findings(model):
    found = cilkit(f"audit {model} --json").json["findings"]
    return {finding["kind"]: finding["classes"] for finding in found}


def assert_same_statistics(one, other):
    assert counts(one) == counts(other)
    order = [manifest(other)["classes"].index(name) for name in manifest(one)["classes"]]
    for ours, theirs in (
        (head(one)["statistics.means"], head(other)["statistics.means"][order]),
        (head(one)["statistics.scatter"], head(other)["statistics.scatter"]),
    ):
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)


@pytest.fixture
def vectors():
    """v1 has learnt a and b from one.npz, and v2 has added b, c and d from two.npz."""
    features, labels = blobs(0, count=160)
    is_first = (labels == 0) | ((labels == 1) & (torch.arange(160) < 80))
    save_vectors("one.npz", features[is_first], labels[is_first])
    save_vectors("two.npz", features[~is_first], labels[~is_first])
    save_vectors("all.npz", features, labels)
    cilkit("learn --data one.npz --out v1")
    cilkit("learn --data two.npz --model v1 --out v2")


def test_photos_under_a_wrong_label_are_moved_or_taken_out():
    photo_tree("spring", ["red", "green"], 6)
    photo_tree("autumn", ["blue"], 6)
    photo_tree("wrong", ["red"], 3, seed=1).joinpath("red").rename("wrong/green")
    shutil.copytree("wrong", "autumn", dirs_exist_ok=True)
    cilkit("learn --data spring --out v1")
    cilkit("learn --data autumn --describe cyan --model v1 --out v2")
    first, second = steps("v2")
    assert second.items() >= {("step", 2), ("source", "autumn"), ("images", 9), ("undoable", True)}
    assert second["per_class"] == {"blue": 6, "green": 3}
    assert (datetime.now(UTC) - datetime.fromisoformat(first["date"])).total_seconds() < 600
    assert "blue (6), green (3), cyan (words)" in cilkit("history --model v2").out

    cilkit("undo --model v2 --step 2 --out back")
    assert_same_statistics("back", "v1")
    assert manifest("back")["confidence"] == manifest("v1")["confidence"]
    assert "autumn" not in Path("back/manifest.json").read_text()

    cilkit("undo --model v2 --step 2 --class green --as red --out moved")
    shutil.move("autumn/green", "autumn/red")
    again = cilkit("learn --data autumn --describe cyan --model v1 --out right")
    assert_same_statistics("moved", "right")
    assert torch.equal(head("moved")["words"], head("right")["words"])

    shutil.move("wrong/green/2.png", "kept.png")
    again = cilkit("undo --model v2 --data wrong --out fewer")
    assert "Step 2 keeps 7 of its 9 photos" in again.err
    assert counts("fewer") == {"green": 7, "red": 6, "blue": 6, "cyan": 0}
    assert manifest("fewer")["confidence"]["images"] == manifest("v2")["confidence"]["images"] - 2


def test_any_step_can_go_and_the_others_keep_their_numbers(vectors):
    undone = cilkit("undo --model v2 --step 1 --out v3")
    assert "Nothing is left of 'a'" in undone.err
    cilkit("learn --data two.npz --out alone")
    assert_same_statistics("v3", "alone")
    assert cilkit("classes --model v3 --json").json["step"] == {"c": 2, "d": 2, "b": 2}
    cilkit("undo --model v2 --step 2 --out v4")
    cilkit("learn --data two.npz --model v4 --out v5")
    assert [step["step"] for step in steps("v5")] == [1, 3]
    assert "undone already" in refused("undo --model v5 --step 2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Say what to undo"),
        ("--step 1 --data one.npz", "Say what to undo"),
        ("--step 3", "no step 3"),
        ("--step 1 --as b", "Add --class"),
        ("--step 1 --class c --as b", "Unknown class of step 1 'c'"),
        ("--step 1 --class a --as a", "called 'a' already"),
        ("--step 1 --per-class 2", "Add --data"),
        ("--data all.npz", "all that the model has learnt"),
        ("--data strangers.npz", "never learnt '0'"),
        ("--data swapped.npz", "as 'a', and never as 'b'"),
    ],
)
def test_refused(vectors, options, message):
    save_vectors("strangers.npz", *blobs(1))
    one = np.load("one.npz")
    np.savez("swapped.npz", x=one["x"], y=["b"] * len(one["x"]))
    assert message in refused(f"undo --model v2 {options} --out m")
    assert not Path("m").exists()


def test_a_trained_network_lists_its_steps_and_knows_photos_again_but_cannot_undo(vectors):
    cilkit("train-base --data one.npz --epochs 1 --out base")
    cilkit("learn --data two.npz --model base --out more")
    assert [(step["source"], step["undoable"]) for step in steps("more")] == [
        ("one.npz", False),
        ("two.npz", False),
    ]
    assert "trained network" in refused("undo --model more --step 2")
    assert "no sum of statistics" in refused("classes --model more --join a=b")
    assert "no new photo" in cilkit("learn --data two.npz --model more").err
    assert "know no photo again" in cilkit("increment --data one.npz --model more").err


@pytest.mark.parametrize("name", [n for n, kind in STREAMING_HEADS.items() if kind(1).can_merge])
def test_joined_classes_are_as_if_they_had_always_been_one(name):
    features, labels = blobs(0)
    save_vectors("apart.npz", features, labels, "abcd")
    save_vectors("together.npz", features, labels, "cbcd")
    for data in ("apart", "together"):
        cilkit(f"slda-stream --data {data}.npz --head {name} --out {data}")
    cilkit("classes --model apart --join a=c --out joined")
    assert manifest("joined")["classes"] == ["c", "b", "d"]
    assert steps("joined")[0]["per_class"] == steps("together")[0]["per_class"]
    ours, theirs = (
        cilkit(f"predict apart.npz --json --model {model}").lines
        for model in ("joined", "together")
    )
    assert [line["label"] for line in ours] == [line["label"] for line in theirs]
    familiarities = [[line["familiarity"] for line in side] for side in (ours, theirs)]
    np.testing.assert_allclose(*familiarities, atol=0.02 if name == "offline" else 1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--join a=e", "Unknown class 'e'"),
        ("--join a=a", "would not stay"),
        ("--join a=b --join b=c", "would not stay"),
        ("--join a=b --remove a", "Choose one"),
        ("--rename a=b", "--join"),
    ],
)
def test_a_doubtful_join_is_refused(vectors, options, message):
    assert message in refused(f"classes --model v2 {options}")


def test_a_folder_under_a_former_name_goes_to_todays_class(vectors):
    cilkit("classes --model v1 --join a=b --out joined")
    cilkit("classes --model joined --rename b=secret --out renamed")
    cilkit("classes --model renamed --rename secret=bee --out renamed --force")
    assert "secret" not in Path("renamed/manifest.json").read_text()
    learnt = cilkit("learn --model renamed --data all.npz --out more")
    assert "'a' was renamed or joined, so its photos go to 'bee'" in learnt.err
    assert "another label" not in learnt.err
    whole = counts("v2")
    assert counts("more") == {"bee": whole["a"] + whole["b"], "c": whole["c"], "d": whole["d"]}


def test_a_growing_folder_can_be_learnt_every_night():
    photo_tree("photos", ["red", "blue"], 3)
    shutil.copy("photos/red/0.png", "photos/red/copy.png")
    assert "exact copies" in cilkit("learn --data photos --out shop").err
    nightly = "learn --data photos --model shop --out shop --force"
    assert "no new photo" in cilkit(nightly).err
    assert len(steps("shop")) == 1

    photo_tree("photos", ["red"], 5)
    shutil.move("photos/blue/0.png", "photos/red/was-blue.png")
    second = cilkit(nightly)
    assert "photos/red/was-blue.png: in 'red', learnt as 'blue'" in second.err
    assert counts("shop") == {"blue": 3, "red": 5}
    assert [step["images"] for step in steps("shop")] == [6, 2]


def test_a_skipped_file_in_a_growing_folder_does_not_stop_the_later_nights():
    photo_tree("photos", ["red", "blue"], 3)
    Path("photos/red/broken.png").write_text("half an upload")
    cilkit("learn --data photos --skip-bad --out shop")
    nightly = "learn --data photos --skip-bad --model shop --out shop --force"
    second = cilkit(nightly)
    assert "broken.png" in second.err and "no new photo" in second.err
    photo_tree("photos", ["blue"], 5)
    cilkit(nightly)
    assert counts("shop") == {"blue": 5, "red": 3}
    assert [file["path"] for file in manifest("shop")["skipped"]] == ["red/broken.png"]


def test_a_grown_source_is_warned_of_where_no_history_knows_its_photos(vectors):
    cilkit("history --model v1 --seal --out sealed")
    shutil.copy("all.npz", "one.npz")
    assert "will count twice" in cilkit("learn --data one.npz --model sealed").err
    assert "count twice" not in cilkit("learn --data one.npz --class c --model sealed").err
    assert "count twice" not in cilkit("learn --data one.npz --model v1").err


def test_a_cut_out_has_its_second_view_while_it_is_alone_whatever_the_order_and_the_undos():
    photo_tree("photos", ["blue", "green"], 3)
    for name, corner in (("first", 6), ("second", 8)):
        picture = Image.new("RGB", (32, 32), "white")
        picture.paste(COLOURS["red"], (corner, corner, 26, 26))
        for folder in (name, "both"):
            Path(folder, "red").mkdir(parents=True, exist_ok=True)
            picture.save(f"{folder}/red/{name}.png")

    def answers(model):
        lines = cilkit(f"predict --json --model {model} photos both").lines
        return pytest.approx([line["familiarity"] for line in lines], abs=1e-4)

    cilkit("learn --data photos --out v1")
    cilkit("learn --data first --model v1 --out one")
    cilkit("learn --data second --model one --out two")
    cilkit("learn --data both --model v1 --out at-once")
    assert head("one")["viewed"].tolist() == [2] and "viewed" not in head("two")
    assert answers("two").expected == answers("at-once")
    for model in ("two", "at-once"):
        cilkit(f"undo --model {model} --data second --out back --force")
        assert answers("back").expected == answers("one")

    cilkit("history --model one --seal --out sealed")
    assert answers("sealed").expected == answers("one")
    cilkit("undo --model one --data first --out none")
    assert_same_statistics("none", "v1")


@pytest.mark.parametrize("command", ["learn", "learn --no-history", "slda-stream"])
def test_an_ancestor_counts_once(vectors, command):
    cilkit(f"{command} --data one.npz --out first")
    cilkit(f"{command} --data two.npz --model first --out second")
    cilkit("classes --model second --rename a=ant --out second --force")
    for order in ("first second", "second first"):
        merged = cilkit(f"merge {order} --out merged --force")
        assert "count twice" not in merged.err
        assert_same_statistics("merged", "second")


def test_what_a_merge_cannot_count_once_is_said(vectors):
    cilkit("learn --data all.npz --out all")
    assert "count twice" not in cilkit("merge v1 all --out once").err
    assert_same_statistics("once", "all")
    one, two = np.load("one.npz"), np.load("two.npz")
    np.savez("partly.npz", **{key: np.concatenate([one[key][:9], two[key]]) for key in "xy"})
    cilkit("learn --data partly.npz --class b --out partly")
    assert "have each learnt the same" in cilkit("merge v1 partly").err
    cilkit("history --model partly --seal --out sealed")
    assert "Any that both have learnt will count twice" in cilkit("merge v1 sealed").err
    cilkit("learn --data two.npz --out site")
    cilkit("undo --model v2 --data two.npz --out apart")
    assert "count twice" not in cilkit("merge apart site").err
    cilkit("undo --model v2 --step 2 --class c --as a --out one")
    cilkit("undo --model v2 --step 2 --class d --as a --out other")
    assert "in different ways" in refused("merge one other")
    cilkit("classes --model v2 --rename a=b --rename b=a --out swapped")
    assert "Name them alike" in refused("merge v2 swapped")


def test_a_merge_loses_no_correction(vectors):
    cilkit("classes --model v2 --remove c --out once")
    cilkit("classes --model once --remove d --out twice")  # d has taken c's label
    cilkit("undo --model v2 --step 2 --class c --as x --out there")
    cilkit("undo --model there --step 2 --class x --as c --out back")
    cilkit("undo --model back --step 2 --class c --as x --out again")
    for older, newer in (("once", "twice"), ("back", "again")):
        cilkit(f"merge {older} {newer} --out merged --force")
        assert_same_statistics("merged", newer)


def test_a_merge_that_would_leave_nothing_is_refused(vectors):
    for step in (1, 2):
        cilkit(f"undo --model v2 --step {step} --out without-{step}")
    assert "nothing would be left" in refused("merge without-1 without-2")


def test_a_history_that_a_merge_brings_is_kept_by_the_next_step(vectors):
    cilkit("learn --data two.npz --no-history --out none")
    cilkit("merge none v1 --out merged")
    cilkit(f"learn --data {save_vectors('more.npz', *blobs(1))} --model merged --out more")
    assert [step["undoable"] for step in steps("more")] == [False, True, True]


def test_moving_photos_to_a_former_name_says_where_they_go(vectors):
    cilkit("classes --model v2 --join c=a --out joined")
    moved = cilkit("undo --model joined --step 2 --class d --as c")
    assert "'c' was renamed or joined, so it stands for 'a'" in moved.err


def test_the_audit_reports_a_history_and_a_sealed_copy_has_none(vectors):
    save_vectors("lone.npz", torch.ones(1, 6), [1])
    cilkit("learn --data lone.npz --model v2 --out v3")
    assert findings("v3") == {
        "photo-hashes": list("abcd"),
        "history": list("abcd"),
        "one-image-step": ["b"],
    }
    cilkit("history --model v3 --seal --out sealed")
    cilkit("learn --data one.npz --no-history --out none")
    cilkit("learn --data two.npz --model none --out none --force")
    for model in ("sealed", "none"):
        assert findings(model) == {}
        assert sorted(manifest(model)["files"]) == ["backbone.safetensors", "head.safetensors"]
        assert not head(model)["probes.photos"].any()
        assert not any(step["undoable"] for step in steps(model))
        assert "not in its history" in refused(f"undo --model {model} --data one.npz")
    answers = [cilkit(f"predict all.npz --json --model {model}").out for model in ("v3", "sealed")]
    assert answers[0] == answers[1]


def test_a_removed_class_leaves_the_history(vectors):
    cilkit("classes --model v2 --remove c --remove d --remove b --out fewer")
    cilkit("learn --data one.npz --class a --out alone")
    assert_same_statistics("fewer", "alone")
    assert [step["per_class"] for step in steps("fewer")] == [counts("alone")]
    fewer, alone = (load_file(f"{model}/history.safetensors") for model in ("fewer", "alone"))
    names = [json.loads(bytes(index.pop("names"))) for index in (fewer, alone)]
    assert names[0] | {"steps": []} == names[1] | {"steps": []}
    torch.testing.assert_close(fewer, alone, atol=0, rtol=0)
    vectors = [manifest(model)["files"]["history-1.safetensors"] for model in ("fewer", "alone")]
    assert vectors[0] == vectors[1]


def test_versions_share_their_backbone_and_each_stays_whole(monkeypatch):
    cilkit(f"learn --data {photo_tree('spring', ['red', 'green'], 2)} --out v1")
    cilkit(f"learn --data {photo_tree('autumn', ['blue'], 2)} --model v1 --out v2")
    cilkit("undo --model v2 --step 1 --out v3")
    assert Path("v1/backbone.safetensors").samefile("v3/backbone.safetensors")
    shutil.rmtree("v1")
    shutil.rmtree("v2")
    Artifact.open(Path(shutil.move("v3", "moved")))

    def another_disk(*arguments, **options):
        raise OSError(18, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", another_disk)
    cilkit("learn --data spring --model moved --out far")
    assert not Path("far/backbone.safetensors").samefile("moved/backbone.safetensors")
    Artifact.open(Path("far"))


def test_a_version_of_a_model_of_symbolic_links_holds_real_files(vectors):
    Path("linked").mkdir()
    for file in Path("v1").iterdir():
        Path("linked", file.name).symlink_to(file.resolve())
    cilkit("classes --model linked --rename a=ant --out renamed")
    shutil.rmtree("v1")
    Artifact.open(Path("renamed"))
