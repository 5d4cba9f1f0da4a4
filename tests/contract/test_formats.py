"""What an earlier release stored must open, whole. formats/make.py wrote these archives."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from formats import kinds
from safetensors.torch import load_file
from support import cilkit, manifest, paint, top1

from cilkit.storage.artifact import FORMAT_VERSION

FOLDER = Path(kinds.__file__).parent
ARCHIVES = sorted(path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz"))
# A format's first archive has the basic kinds. A further part has those that the first lacks.
FIRST_PARTS = [name for name in ARCHIVES if "-part-" not in name]
WITH_EVERY_OTHER_KIND = [name for name in ARCHIVES if name not in ("version-1", "version-2")]
WITH_A_RUN = [name for name in WITH_EVERY_OTHER_KIND if name != "version-3-part-2"]
SINCE_FORMAT_2 = [name for name in WITH_A_RUN if not name.startswith("version-1-")]
COLOURS = ["bleu é", "green", "red", "yellow"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """Gives an archive's folder. Each is unpacked once."""
    root = tmp_path_factory.mktemp("formats")

    def unpack(name):
        if not (root / name).exists():
            with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
                archive.extractall(root / name, filter="data")
        return root / name

    yield unpack
    shutil.rmtree(root)  # the networks are at full size


@pytest.fixture
def stored(unpacked, archive):
    return unpacked(archive)


def models_in(stored):
    return json.loads((stored / "expected.json").read_bytes())


def confidences(answer):
    """Without the classes that tie at 0, whose order means nothing."""
    return {
        each["label"]: each["confidence"] for each in answer["top"] if each["confidence"] > 1e-30
    }


def assert_same_answers(answers, expected, name):
    for now, then in zip(answers, expected, strict=True):
        assert now["label"] == then["label"], name
        assert confidences(now) == pytest.approx(confidences(then), abs=1e-3), name
        assert now["familiarity"] == pytest.approx(then["familiarity"], rel=1e-3, abs=1e-3), name


def test_every_format_has_an_archive():
    assert [f"version-{n}" for n in range(1, FORMAT_VERSION + 1)] == FIRST_PARTS


@pytest.mark.parametrize("first", FIRST_PARTS[1:])
def test_a_formats_archives_hold_every_kind(unpacked, first):
    parts = [name for name in ARCHIVES if name.partition("-part-")[0] == first]
    held = {path.name for name in parts for path in unpacked(name).iterdir()}
    written = kinds.SINCE_FORMAT_2 if first == "version-2" else kinds.COMMANDS
    assert set(written) - held == set()


@pytest.mark.parametrize("archive", ["version-3-part-2"])
def test_the_rarer_kinds_are_what_their_names_say(stored):
    assert manifest(stored / "rotated")["backbone"]["rotations"]
    assert manifest(stored / "rotated-anchor")["backbone"]["anchor"]["rotations"]

    assert manifest(stored / "settled")["backbone"]["settled"] == 1
    networks = {name.split(".")[0] for name in load_file(stored / "settled/backbone.safetensors")}
    assert networks == {"anchor", "settled", "plastic"}

    parts = load_file(stored / "large-then-small/history.safetensors")["parts"]
    assert parts[1:, 1].tolist() == [64, 0]  # the rows of each step's pooled scatter

    steps = cilkit(f"history --json --model {stored}/undone-and-joined").json["steps"]
    assert [(step["step"], step["per_class"]["green"]) for step in steps] == [(1, 4), (3, 4)]


@pytest.mark.parametrize("archive", ARCHIVES)
def test_every_model_predicts_as_it_did(stored, archive):
    models = models_in(stored)
    assert len(models) >= (10 if archive == "version-3-part-2" else 17)
    for name, expected in models.items():
        command = f"predict --json --precision fp32 --model {stored / name}"
        answers = cilkit(command, stored / expected["input"]).lines
        assert_same_answers(answers, expected["answers"], name)


@pytest.mark.parametrize("archive", FIRST_PARTS)
def test_each_command_builds_on_the_basic_kinds(stored, eager):
    new = f"--data {stored}/photos --classes 2-3"
    increment = f"increment --model {stored}/wide {new}"
    commands = {
        "wu": f"{increment} --method wu --preset smoke",
        "replayed": f"{increment} --replay {stored}/replay --preset smoke",
        "measured": increment,
        "trained": f"{increment} {eager} --preset smoke",
        "frozen": f"slda-stream --model {stored}/wide {new}",
        "hf": f"slda-stream --model {stored}/hf {new}",
        "timm": f"slda-stream --model {stored}/timm {new}",
        "calibrated": f"calibrate-beta --model {stored}/biased",
    }
    for name, command in commands.items():
        cilkit(f"{command} --out {name}")
        assert manifest(name)["classes"] == COLOURS
    assert top1("measured", stored / "photos") == 1
    assert top1("trained", stored / "photos") == 1

    cilkit(f"sample --gan {stored}/gan --model {stored}/wide --preset smoke --out replay")
    assert manifest("replay")["classes"] == COLOURS[:2]


@pytest.mark.parametrize("archive", FIRST_PARTS)
def test_a_stream_goes_on_with_its_own_counts_and_shrinkage(stored):
    cilkit(f"slda-stream --model {stored}/slda --data {stored}/vectors.npz --out twice")
    shrinkage = manifest(stored / "slda")["head"].get("shrinkage", "oas")
    assert manifest("twice")["head"]["shrinkage"] == shrinkage
    once = load_file(stored / "slda/head.safetensors")["statistics.counts"]
    twice = load_file("twice/head.safetensors")["statistics.counts"]
    assert twice.tolist() == (2 * once).tolist()


@pytest.mark.parametrize("archive", FIRST_PARTS)
def test_a_stream_merges_with_its_successor_and_counts_once(stored):
    old = stored / "slda"
    names = manifest(old)["classes"]
    cilkit(f"classes --model {old} --out new --rename", f"{names[0]}=renamed")
    cilkit(f"merge {old} new --out merged")
    assert manifest("merged")["classes"] == ["renamed", *names[1:]]
    assert (
        manifest("merged")["files"]["head.safetensors"]
        == manifest("new")["files"]["head.safetensors"]
    )


@pytest.mark.parametrize("archive", FIRST_PARTS)
def test_learn_adds_a_step_that_can_be_undone_and_classes_can_be_joined(stored):
    cilkit(f"learn --model {stored}/timm --data {stored}/photos --classes 2-3 --out more")
    steps = cilkit("history --model more --json").json["steps"]
    assert [(step["source"], step["images"], step["undoable"]) for step in steps] == [
        ("photos", 8, False),
        ("photos", 8, True),
    ]
    cilkit("undo --model more --step 2 --out back")
    before = load_file(stored / "timm/head.safetensors")
    torch.testing.assert_close(load_file("back/head.safetensors"), before, atol=1e-5, rtol=1e-5)
    cilkit(f"classes --model {stored}/timm --out joined --join", f"{COLOURS[0]}=green")
    assert load_file("joined/head.safetensors")["statistics.counts"].tolist() == [8]


@pytest.mark.parametrize("archive", ARCHIVES)
def test_every_model_has_a_history_and_each_step_that_it_calls_undoable_is(stored):
    for name in models_in(stored):
        steps = cilkit(f"history --json --model {stored / name}").json["steps"]
        assert [name for step in steps for name in step["new_classes"]] == manifest(stored / name)[
            "classes"
        ]
        if len(steps) > 1 and steps[-1]["undoable"]:
            cilkit(f"undo --model {stored / name} --step {steps[-1]['step']} --out m --force")
            assert cilkit("history --json --model m").json["steps"] == steps[:-1]


@pytest.mark.parametrize("archive", WITH_EVERY_OTHER_KIND)
def test_every_model_takes_two_more_classes(stored):
    for index in range(2):
        paint(Path(f"later/orange/{index}.png"), (240, 140, 0), index)
        paint(Path(f"later/teal/{index}.png"), (0, 120, 120), index)

    for name, expected in models_in(stored).items():
        if name in kinds.LARGE_NETWORKS:
            continue
        before = manifest(stored / name)
        takes_images = expected["input"] == "photos"
        data = "later" if takes_images else stored / expected["input"]
        stage = "slda-stream" if before["kind"] == "stream" else "increment --preset smoke"
        if before["head"]["name"] == "imported":
            stage = "learn"
        if before["holds_real_images"]:
            stage += " --memory 16"  # the stored budget may be under one image a class
        cilkit(f"{stage} --model {stored / name} --data {data} --holdout 0 --out {name}")

        after = manifest(name)
        added = ["orange", "teal"] if takes_images else ["f"] if name == "large-step" else []
        assert after["classes"] == before["classes"] + added, name
        if takes_images:
            assert after["preprocessing"].items() >= before["preprocessing"].items(), name
        assert after["backbone"].get("mirror", False) == before["backbone"].get("mirror", False)
        shutil.rmtree(name)


@pytest.mark.parametrize("archive", ["version-1-part-2", "version-2-part-2"])
def test_a_clip_model_keeps_its_image_tower_and_drops_the_text_tower(stored):
    cilkit(f"slda-stream --model {stored}/clip --data {stored}/photos --classes 2-3 --out m")
    before = load_file(stored / "clip/backbone.safetensors")
    assert any(name.startswith("text_model.") for name in before)
    image_tower = {name: t for name, t in before.items() if name.startswith("vision_model.")}
    torch.testing.assert_close(load_file("m/backbone.safetensors"), image_tower, rtol=0, atol=0)


@pytest.mark.parametrize("archive", WITH_A_RUN)
def test_a_run_is_reported_again_and_its_models_score_as_recorded(stored):
    results = json.loads((stored / "run/results.json").read_bytes())["methods"]
    cilkit(f"report {stored}/run --out report.html")
    page = Path("report.html").read_text("utf-8")
    for name, method in results.items():
        assert name in page
        model = stored / "run" / method["runs"][0]["model"]
        scored = cilkit(f"eval --json --precision fp32 --model {model} --data {stored}/photos")
        assert scored.json["top1"] == method["final"]


@pytest.mark.parametrize("archive", SINCE_FORMAT_2)
def test_guided_replay_is_still_known_for_what_it_is(stored):
    cilkit(f"calibrate-beta --model {stored}/guided-replayed --out final")
    assert manifest("final")["steps"][-1]["beta"] == 0.7


@pytest.mark.parametrize("archive", SINCE_FORMAT_2)
def test_a_stored_feature_cache_changes_no_answer(stored):
    shutil.copy(stored / "features.cache", "features.cache")
    command = f"predict --json --precision fp32 --model {stored}/cached {stored}/photos"
    answers = cilkit(f"{command} --feature-cache features.cache").lines
    assert_same_answers(answers, models_in(stored)["cached"]["answers"], "cached")
