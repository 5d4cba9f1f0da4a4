"""The command, `Model.learn` and `POST /learn` are one way, whether photos come at once or not."""

import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import COLOURS, cilkit, paint, photo_tree

pytest.importorskip("fastapi", reason="serve is an optional extra")

from serving import client_of, files, ok

from cilkit import api

WORDS = {"lemon": "yellow"}
WRONG = Path("new/blue/wrong.png")  # it is red


def cut_out(path, colour):
    paint(path, COLOURS[colour], 5, side=16)
    picture = Image.new("RGB", (32, 32), "white")
    picture.paste(Image.open(path), (8, 8))
    picture.save(path)
    return path


def lessons():
    """A catalogue picture alone in its class, a cut-out among photos, and a wrong label."""
    paint(WRONG, COLOURS["red"], 7)
    paint(Path("new/blue/right.png"), COLOURS["blue"], 7)
    return {
        "cyan": [cut_out(Path("new/cyan/catalogue.png"), "cyan")],
        "blue": [cut_out(Path("new/blue/cut-out.png"), "blue"), Path("new/blue/right.png"), WRONG],
    }


def one_by_one(by_class):
    return [(label, [photo]) for label, photos in by_class.items() for photo in photos]


def by_command(out, batches):
    shutil.copytree("first", out)
    for number, batch in enumerate(batches):
        data = Path(f"{out}-{number}")
        for label, photos in batch:
            (data / label).mkdir(parents=True)
            for photo in photos:
                shutil.copy(photo, data / label)
        words = [f"--describe={name}={text}" for name, text in WORDS.items() if number == 0]
        command = f"learn --model {out} --data {data} {' '.join(words)} --out {out} --force --json"
        health = cilkit(command).json["health"]
    return health


def by_model(out, batches):
    model = api.load("first")
    model.describe(WORDS)
    for batch in batches:
        labels = [label for label, photos in batch for _ in photos]
        model.learn([photo for _, photos in batch for photo in photos], labels)
    model.save(out)
    return model.health([*WORDS, *(label for batch in batches for label, _ in batch)])


def by_service(out, batches):
    with client_of("first", out=out) as client:
        for label, text in WORDS.items():
            ok(client.post("/learn", data={"label": label, "text": text}))
        for label, photos in (lesson for batch in batches for lesson in batch):
            taught = ok(client.post("/learn", data={"label": label}, files=files(*photos)))
        served = ok(client.post("/predict?top=9", files=files(*checks())))["predictions"]
    assert_alike(list(map(by_name, served)), summary(out)["answers"], "the service's answers")
    return taught["health"]


def checks():
    return sorted(Path("checks").rglob("*.png"))


def by_name(answer):
    top = {each["label"]: each["confidence"] for each in answer["top"]}
    return {**answer, "path": None, "top": top}


def summary(folder):
    model = api.load(folder)
    head, names = model.state.head, model.classes
    answers = model.predict(checks(), top=9)
    return {
        "counts": model.counts,
        "means": dict(zip(names, head.statistics.means, strict=True)),
        "scatter": head.statistics.scatter,
        "words": {names[label]: row for label, row in head.words.items()},
        "views": {names[label]: row for label, row in head.views.items()},
        "answers": [by_name(asdict(answer)) for answer in answers],
        "confidence": asdict(head.confidence),
    }


def assert_alike(found, expected, where):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), where
        for key in expected:
            assert_alike(found[key], expected[key], f"{where}, {key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for one, other in zip(found, expected, strict=True):
            assert_alike(one, other, where)
    elif isinstance(expected, float | np.ndarray):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4, err_msg=where)
    else:
        assert found == expected, where


def with_file_names(health):
    """The service knows a photo by its upload's name alone."""
    suspects = [{**each, "path": Path(each["path"]).name} for each in health["suspect_labels"]]
    return {**health, "suspect_labels": suspects}


def of_last_photo(health):
    """Without what it says of other photos and classes, which not every last lesson has brought."""
    suspects = [each for each in health["suspect_labels"] if each["path"] == WRONG.name]
    weak = [each for each in health["weak_classes"] if each["label"] == "blue"]
    return {**health, "suspect_labels": suspects, "weak_classes": weak, "endangered_classes": []}


def test_every_way_in_gives_the_same_model_health_and_answers(tiny_aliases):
    api.learn(photo_tree("spring", ["blue", "green", "red"], 6), out="first")
    photo_tree("checks", ["blue", "cyan", "red", "yellow"], 1, seed=3)
    by_class = lessons()
    orders = {
        "at-once": [list(by_class.items())],
        "singly": [[one] for one in one_by_one(by_class)],
    }
    healths = {}
    for order, batches in orders.items():
        for way in (by_command, by_model, by_service):
            out = f"{way.__name__}-{order}"
            healths[out] = with_file_names(way(out, batches))

    expected, health = summary("by_command-at-once"), healths["by_command-at-once"]
    assert (list(expected["words"]), list(expected["views"])) == (["lemon"], ["cyan"])
    assert WRONG.name in [each["path"] for each in health["suspect_labels"]]
    for out in healths:
        assert_alike(summary(out), expected, out)
        assert_alike(of_last_photo(healths[out]), of_last_photo(health), out)
    for out in ("by_model-at-once", "by_model-singly"):
        assert_alike(healths[out], health, out)
    served = healths["by_service-at-once"]
    assert_alike(served["suspect_labels"], health["suspect_labels"], "the service's suspects")
    assert_alike(healths["by_service-singly"], healths["by_command-singly"], "the last lesson")
