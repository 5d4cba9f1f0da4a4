"""`POST /predict` for photos with several objects."""

import io
import json
import zipfile
from pathlib import Path

import pytest
from PIL import Image
from support import cilkit, write_trays

pytest.importorskip("fastapi", reason="serve is an optional extra")

from serving import client_of, files, ok, refusal

from cilkit import api


def test_it_finds_what_the_command_finds_in_every_form(tiny_aliases, monkeypatch):
    write_trays("trays", ["red", "green"], 2)
    model = api.learn("trays", boxes=True, backbone="fast").absolute()
    monkeypatch.chdir("trays")
    command = f"predict --model {model} --find 0.png --min-confidence 0 --json"
    rows = cilkit(f"{command} --coco ../a.json --yolo ../yolo").lines
    assert rows[0]["objects"]
    with client_of(model, out=None) as client:

        def ask(form):
            address = f"/predict?find=true&min_confidence=0&format={form}"
            return client.post(address, files=files("0.png"))

        assert ok(ask("json"))["predictions"] == rows
        assert ask("coco").content == Path("../a.json").read_bytes()
        archive = zipfile.ZipFile(io.BytesIO(ask("yolo").content))
        assert archive.read("labels/train/0.txt") == Path("../yolo/labels/train/0.txt").read_bytes()
        assert Image.open(io.BytesIO(ask("jpeg").content)).size == (80, 64)


def test_any_model_names_boxes_and_wrong_ones_are_refused(stall):
    write_trays("trays", ["red", "green"], 2)
    boxes = [marked.box for marked in api.read_scenes("trays")[0].objects]
    with client_of(stall, out=None) as client:

        def ask(given, options=""):
            photos = files("trays/0.png", "trays/1.png")
            return client.post(f"/predict?{options}", files=photos, data=given and {"boxes": given})

        full, empty = ok(ask(json.dumps([boxes, []])))["predictions"]
        assert [found["label"] for found in full["objects"]] == ["red", "green"]
        assert (empty["path"], empty["objects"]) == ("1.png", [])
        assert "1.png: Box 1" in refusal(ask("[[], [[500, 0, 600, 9]]]"), 400)
        assert "four numbers" in refusal(ask("[[[1, 2, NaN, 4]], []]"), 400)
        assert "for 2 photos" in refusal(ask("[[]]"), 400)
        assert "cannot find" in refusal(ask(None, "find=true"), 400)
        assert "find=true" in refusal(ask(None, "format=coco"), 400)
