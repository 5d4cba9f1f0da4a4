"""The box editor."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from browser import PHONE
from PIL import Image
from selenium.webdriver import Keys
from serving import application, counts, listening, until
from support import COLOURS

from cilkit import api

RED, GREEN = (20, 20, 60, 60), (100, 50, 140, 90)


def tray(name):
    pixels = np.random.default_rng(list(name.encode())).normal(128, 5, (120, 160, 3))
    for colour, (left, top, right, bottom) in (("red", RED), ("green", GREEN)):
        pixels[top:bottom, left:right] = COLOURS[colour]
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(name)
    return Path(name)


def drag(page, start, end):
    """Both are in the photo's pixels."""
    layer = page.element(".boxes.editable")
    scale = layer.rect["width"] / 160
    pointer = page.pointer()
    for (x, y), then in ((start, pointer.click_and_hold), (end, pointer.release)):
        pointer.move_to_element_with_offset(layer, round((x - 80) * scale), round((y - 60) * scale))
        then()
    pointer.perform()


@pytest.fixture
def taught():
    """The labels and boxes of each scene that reaches the model."""
    learn = api.Model.learn_scenes
    with mock.patch.object(api.Model, "learn_scenes", autospec=True, side_effect=learn) as calls:
        yield lambda: {each.label: each.box for each in calls.call_args.args[1].objects}


def test_found_boxes_are_moved_renamed_deleted_added_and_taught(page, tiny_aliases, taught):
    model = api.new("fast")
    model.learn_scenes(api.scene_of(tray("first.png"), [api.Marked("red", RED)]))
    model.save("shelf")
    tray("trays/a.png"), tray("trays/b.png")
    guesses = [(10, 10, 50, 50), (110, 5, 150, 30)]
    found = api.Findings.of(0, (160, 120), [api.Found("red", 0.9, box) for box in guesses])

    app = application("shelf", inbox="trays")
    with (
        mock.patch.object(api.Model, "find", return_value=[found]),
        listening(app, read=True) as at,
    ):
        page.open(at)
        page.sees("2 red", "#scene-counts")
        assert page.texts(".box") == ["red 90%"] * 2
        drag(page, (30, 30), (40, 40))
        page.press("tomato", Keys.ENTER)
        drag(page, (130, 20), (130, 20))
        page.press(Keys.DELETE)
        page.press("z", holding=[Keys.CONTROL])  # the edit, and no lesson
        page.sees("1 tomato, 1 red", "#scene-counts")
        page.press("z", holding=[Keys.CONTROL, Keys.SHIFT])
        drag(page, (130, 80), (100, 50))
        page.press("lime", Keys.ENTER)
        drag(page, (130, 80), (140, 90))  # by its corner
        page.click("#teach-boxes", "Teach 2 boxes")
        page.has_saved("Saved a.png, with 2 boxes")
        expected = {"tomato": pytest.approx(RED, abs=1), "lime": pytest.approx(GREEN, abs=1)}
        assert taught() == expected and counts() == {"red": 1, "tomato": 1, "lime": 1}
        page.sees("b.png, 1 of 1", "#scene-name")

        page.reload()
        page.click("#undo")
        page.sees("1 tomato, 1 lime", "#scene-counts")
        assert counts() == {"red": 1} and api.load("live").scene_count == 1
        page.click("#redo")
        page.sees("b.png, 1 of 1", "#scene-name")
        assert api.load("live").scene_count == 2


def test_on_a_phone_the_first_box_makes_the_model_and_the_camera_looks_for_objects(
    page, tiny_aliases, taught
):
    page.resize(PHONE)
    with listening(application(None, backbone="fast")) as address:
        page.open(f"{address}/#objects")
        page.sees("Drop or paste", "#no-scene")
        page.drop(tray("first.png"))
        page.click("#add-box")
        page.press("lime", Keys.ENTER, Keys.RIGHT)
        page.press(Keys.ENTER, holding=[Keys.CONTROL])
        page.has_saved("Saved first.png, with 1 box")
        assert taught() == {"lime": (65, 48, 97, 72)}

        page.drop(Path("first.png"))
        page.click("#teach-boxes")
        page.has_saved("has learnt first.png with boxes already")
        page.click("nav a", "Camera")
        page.click("#camera-start")
        until(lambda: page.texts("#live-answer"))
        page.click("#camera-boxes")
        page.sees("frame", "#scene-name")
    assert api.load("live").scene_count == 1
