"""Corrections beside a job that learns a growing folder every night, and beside other versions."""

import shutil

import numpy as np
import pytest
from support import cilkit, manifest
from support import growing_data as data

from cilkit import api

SHOP = "--model shop --out shop --force"


@pytest.fixture(autouse=True)
def shop(in_scratch_folder):
    cilkit(f"learn {data(rose=6, tulp=6, weed=6)} --out shop")


def file_of(**counts):
    return data(**counts).removeprefix("--data ")


def night(**counts):
    cilkit(f"learn {data(**{'rose': 6, 'tulp': 6, 'weed': 6} | counts)} {SHOP}")
    return api.load("shop").counts


def test_a_class_that_was_picked_out_stays_out_under_its_former_name():
    cilkit(f"classes --rename tulp=tulip {SHOP}")
    cilkit(f"undo --step 1 --class tulip {SHOP}")
    assert night() == {"rose": 6, "weed": 6}


def test_photos_that_were_moved_and_then_picked_out_stay_out_of_their_first_class():
    cilkit(f"undo --step 1 --class weed --as rose {SHOP}")
    model = api.load("shop")
    model.forget(file_of(weed=6), "rose")
    model.save("shop", force=True)
    assert night() == {"rose": 6, "tulp": 6}


def test_undoing_a_step_gives_the_holdout_back():
    cilkit(f"learn {data(rose=30, tulp=30)} --holdout 0.2 --out held")
    cilkit(f"learn --model held {data(rose=40)} --holdout 0 --out all")
    cilkit("undo --model all --step 2 --out undone")
    for key in ("holdout", "holdouts"):
        assert manifest("undone")[key] == manifest("held")[key] != manifest("all")[key]


def test_a_removed_class_does_not_come_back_with_a_version_that_learnt_its_folder_again():
    cilkit("classes --model shop --remove weed --out removed")
    night(rose=8)
    for order in ("removed shop", "shop removed"):
        cilkit(f"merge {order} --out merged --force")
        assert api.load("merged").counts == {"rose": 8, "tulp": 6}


def test_a_live_model_with_lessons_of_its_own_follows_a_removal():
    live = api.load("shop")
    live.learn(file_of(aster=3), "aster")
    night(rose=8)
    live.take_up("shop")
    cilkit(f"classes --remove weed {SHOP}")
    live.take_up("shop")
    assert live.counts == {"rose": 8, "tulp": 6, "aster": 3}


def test_a_live_model_forgets_the_name_of_a_removed_class_that_a_night_gave_known_photos():
    np.savez("mislaid.npz", x=np.load(file_of(rose=2))["x"], y=["weed"] * 2)
    cilkit(f"learn --data mislaid.npz {SHOP}")
    live = api.load("shop")
    live.learn(file_of(aster=3), "aster")
    cilkit(f"classes --remove weed {SHOP}")
    live.take_up("shop")
    assert b"weed" not in (live.save("live") / "history.safetensors").read_bytes()


def test_a_live_lesson_that_overlaps_the_nights_photos_counts_once():
    asters = np.load(file_of(aster=7))["x"]
    np.savez("first.npz", x=asters[:4])
    np.savez("last.npz", x=asters[1:], y=["aster"] * 6)
    shutil.copytree("shop", "before")
    live = api.load("shop")
    live.learn("first.npz", "aster")
    cilkit(f"learn --data last.npz {SHOP}")
    live.take_up("shop")

    at_once = api.load("before")
    at_once.learn(file_of(aster=7), "aster")
    assert live.counts == at_once.counts
    ours, theirs = (model.state.head.statistics.scatter for model in (live, at_once))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
