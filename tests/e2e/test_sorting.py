"""`predict --csv` and `--sort-into`, and `learn` on what they wrote."""

import csv
import errno
import re
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from support import COLOURS, cilkit, manifest, paint, photo_tree, refused

from cilkit import api
from cilkit.data.sorted_folders import class_of_folder, folder_names
from cilkit.data.spreadsheet_text import guarded, unguarded

KNOWN = ["blue", "green", "red", "yellow"]
AWKWARD = ["=1+1", "007", "../up", 'a;"b", c', "猫"]


@pytest.fixture
def camera():
    """Three photos of each colour, of which `shop` knows neither cyan nor purple."""
    for name, colour in COLOURS.items():
        for index in range(3):
            paint(Path(f"camera/{name}-{index}.png"), colour, [7, index, *colour])
    return Path("camera")


@pytest.fixture
def sort(shop, camera):
    """Predicts with the line between the known colours and the others."""
    answers = api.load(shop).predict(camera)
    line = min(a.familiarity for a in answers if Path(a.path).name.split("-")[0] in KNOWN) - 1e-4
    return lambda options: cilkit(f"predict --model {shop} camera --threshold {line} {options}")


def rows_of(file):
    with Path(file).open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def write_rows(file, rows, delimiter=","):
    with Path(file).open("w", encoding="utf-8", newline="") as text:
        writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def colours_by_folder(folder):
    return {
        inner.name: sorted(photo.name.split("-")[0] for photo in inner.iterdir())
        for inner in Path(folder).iterdir()
    }


def test_the_table_says_what_the_json_does(sort):
    answers = sort("--json --csv tables/results.csv").lines
    assert Path("tables/results.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,label,confidence,")
    rows = rows_of("tables/results.csv")
    assert {answer["rejected"] for answer in answers} == {True, False}
    for row, answer in zip(rows, answers, strict=True):
        assert row["path"] == f"../{answer['path']}"
        assert row["label"] == answer["label"]
        assert float(row["familiarity"]) == pytest.approx(answer["familiarity"], abs=1e-4)
        assert row["runner_up"] == answer["top"][0 if answer["rejected"] else 1]["label"]
        assert bool(row["unknown_group"]) == (row["confidence"] == "") == answer["rejected"]


def test_top_1_still_gives_a_runner_up(sort):
    assert {len(answer["top"]) for answer in sort("--json --top 1 --csv r.csv").lines} == {1}
    assert all(row["runner_up"] in KNOWN for row in rows_of("r.csv"))


@pytest.mark.parametrize("dropped", [None, "unknown_group"])
def test_learn_reads_the_edited_table_and_passes_over_what_is_still_unknown(sort, shop, dropped):
    sort("--csv tables/results.csv")
    rows = rows_of("tables/results.csv")
    for row in rows:
        row.pop(dropped, None)
        if "cyan" in row["path"]:
            row["label"] = "cyan"
    write_rows("tables/results.csv", rows, delimiter=";")
    learnt = cilkit(f"learn --model {shop} --data tables/results.csv --out next")
    assert "15 images of 5 classes" in learnt.err and "no label: 3 photos" in learnt.err
    assert sorted(manifest("next")["classes"]) == sorted([*KNOWN, "cyan"])


def test_a_table_with_decimal_commas_is_read_back(sort, shop):
    sort("--csv r.csv --decimal-comma")
    header, *rows = Path("r.csv").read_text(encoding="utf-8-sig").splitlines()
    assert header.startswith("path;label;") and re.match(r'"[^"]+";"\w+";[01],\d+;', rows[0])
    learnt = cilkit(f"learn --model {shop} --data r.csv --real-class unknown --out next")
    assert "12 images of 4 classes" in learnt.err


def test_a_table_is_not_replaced_without_force(sort, shop):
    Path("results.csv").write_text("an afternoon's corrections")
    assert "add --force" in refused(f"predict --model {shop} camera --csv results.csv")
    assert Path("results.csv").read_text() == "an afternoon's corrections"
    sort("--csv results.csv --force")
    assert len(rows_of("results.csv")) == 18


def test_strangers_are_grouped_and_are_no_class_until_renamed(sort, shop, camera):
    before = {photo: photo.read_bytes() for photo in camera.iterdir()}
    sort("--sort-into sorted --csv results.csv")
    assert {photo: photo.read_bytes() for photo in camera.iterdir()} == before
    found = colours_by_folder("sorted")
    groups = {found.pop(f"_unknown-0{number}")[0]: f"_unknown-0{number}" for number in (1, 2)}
    assert found == {name: [name] * 3 for name in KNOWN}
    for colour, group in groups.items():
        assert colours_by_folder("sorted")[group] == [colour] * 3
        in_table = {row["unknown_group"] for row in rows_of("results.csv") if colour in row["path"]}
        assert in_table == {group}

    Path("sorted", groups["cyan"]).rename("sorted/cyan")
    learnt = cilkit(f"learn --model {shop} --data sorted --out next")
    assert f"until renamed after a class: '{groups['purple']}'" in learnt.err
    assert sorted(manifest("next")["classes"]) == sorted([*KNOWN, "cyan"])


def test_a_second_run_keeps_corrections_and_overwrites_nothing(sort):
    sort("--sort-into sorted")
    Path("sorted/red/red-0.png").rename("sorted/blue/moved.png")
    earlier = {photo: photo.read_bytes() for photo in Path("sorted").glob("*/*")}
    paint(Path("camera/later/cyan-9.png"), COLOURS["cyan"], 9)
    Path("camera/later/green-0.png").write_bytes(Path("camera/green-1.png").read_bytes() + b"\0")

    assert "Sorted 2 of 20" in sort("--sort-into sorted").err
    assert {photo: photo.read_bytes() for photo in earlier} == earlier
    added = {photo.as_posix() for photo in Path("sorted").glob("*/*") if photo not in earlier}
    assert added == {"sorted/green/green-0-2.png", "sorted/_unknown-03/cyan-9.png"}


def test_photos_are_linked_or_else_copied(sort):
    sort("--sort-into linked")
    with mock.patch("pathlib.Path.hardlink_to", side_effect=OSError(errno.EXDEV, "another disk")):
        sort("--sort-into copied")
    original = Path("camera/red-0.png")
    assert original.samefile("linked/red/red-0.png")
    assert not original.samefile("copied/red/red-0.png")
    assert original.read_bytes() == Path("copied/red/red-0.png").read_bytes()
    assert colours_by_folder("copied") == colours_by_folder("linked")


def test_awkward_names_come_back_from_the_table_and_from_the_folders(tiny):
    colours = list(COLOURS)[: len(AWKWARD)]
    photo_tree("first", colours, 3)
    photos = [
        {"path": f"first/{colour}/{index}.png", "label": name}
        for colour, name in zip(colours, AWKWARD, strict=True)
        for index in range(3)
    ]
    write_rows("first.csv", photos)
    cilkit(f"learn --data first.csv --backbone {tiny} --out model")
    shutil.copytree(photo_tree("more", colours, 1, seed=1), "=more")

    cilkit("predict --model model =more --csv r.csv --sort-into work/sorted")
    assert not any(
        cell.startswith(("=", "00")) for row in rows_of("r.csv") for cell in row.values()
    )
    assert [path.name for path in Path("work").iterdir()] == ["sorted"]
    for number, data in enumerate(["r.csv", "work/sorted"]):
        learnt = cilkit(f"learn --model model --data {data} --out next{number}")
        assert "5 images of 5 classes" in learnt.err
        assert sorted(manifest(f"next{number}")["classes"]) == sorted(AWKWARD)


def test_a_table_in_the_sorted_folder_does_not_outvote_the_corrected_folders(sort, shop):
    sort("--sort-into sorted --csv sorted/results.csv")
    Path("sorted/red/red-0.png").rename("sorted/blue/red-0.png")
    learn = f"learn --model {shop} --data sorted --out next"
    assert "--label-from top for the folders" in refused(learn)
    cilkit(f"{learn} --label-from top")
    assert api.load("next").learnt_as("camera/red-0.png") == ["blue"]


def test_a_group_dragged_into_a_class_folder_is_no_class(sort, shop):
    sort("--sort-into sorted")
    Path("sorted/_unknown-01").rename("sorted/red/_unknown-01")
    assert "'_unknown-01'" in refused(f"learn --model {shop} --data sorted --label-from leaf")


def test_neither_a_lost_space_nor_a_typed_unknown_starts_a_class(stall, camera):
    model = api.load(stall)
    model.learn([camera / "cyan-0.png", camera / "cyan-1.png"], "cyan")
    model.edit_classes(rename={"cyan": "cyan "})
    model.save("model")
    cilkit("predict --model model camera/cyan-2.png camera/purple-0.png --csv r.csv")
    rows = rows_of("r.csv")
    rows[1]["label"] = "Unknown"
    write_rows("r.csv", rows)
    cilkit("learn --model model --data r.csv --out next")
    assert api.load("next").counts == {**model.counts, "cyan ": 3}


def test_what_cannot_be_sorted_is_refused(shop, camera):
    predict = f"predict --model {shop}"
    np.savez("v.npz", x=np.zeros((2, 12)))
    assert "no photos to sort" in refused(f"{predict} v.npz --sort-into sorted")
    assert "never moved" in refused(f"{predict} camera --sort-into camera")
    assert "Cannot make folders" in refused(f"{predict} camera --sort-into camera/red-0.png")
    assert "artifact" in refused(f"{predict} camera --sort-into {shop}")
    assert "ends in .csv" in refused(f"{predict} camera --csv results.xlsx")
    cilkit(f"{predict} camera --threshold 9 --sort-into sorted --csv r.csv")
    assert "Rename each" in refused(f"learn --model {shop} --data sorted")
    assert "No photo in r.csv has a label" in refused(f"learn --model {shop} --data r.csv")


@pytest.mark.parametrize(
    "name",
    [
        "=A1",
        "+1",
        "-x",
        "@a",
        "\t=1",
        "007",
        "1.50",
        "1e5",
        "3-4",
        "MARCH1",
        "2 dec",
        "TRUE",
        "'=1",
    ],
)
def test_what_a_spreadsheet_would_change_is_guarded(name):
    assert guarded(name) == f"'{name}"
    assert unguarded(guarded(name)) == name


@pytest.mark.parametrize("name", ["rose", "7", "7up", "'80s", "may", "a=b", "1% milk"])
def test_other_names_are_left_alone(name):
    assert guarded(name) == unguarded(name) == name


def test_every_class_gets_a_folder_of_its_own_that_leads_back_to_it():
    classes = [
        "rose",
        "Rose",
        "a/b",
        "a:b",
        "..",
        ".x",
        "NUL",
        "_unknown-01",
        "é" * 200,
        "Thumbs.db",
    ]
    names = folder_names(classes)
    assert names["Rose"] == "Rose"
    assert len({name.casefold() for name in names.values()}) == len(classes)
    for label, name in names.items():
        paint(Path("sorted", name, "1.png"), COLOURS["red"], 0)
        assert class_of_folder(name, frozenset(classes)) == label
    assert len(list(Path("sorted").glob("[!.]*/1.png"))) == len(classes)
