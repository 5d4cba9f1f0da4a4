"""Photos that are dropped or pasted."""

from pathlib import Path

import pytest
from PIL import Image
from selenium.webdriver import Keys
from serving import KNOWN, application, camera, counts, held, listening, until


@pytest.fixture
def trying(page, stall):
    with listening(application(stall)) as address:
        page.open(address)
        page.sees("Drop or paste photos")
        yield


def test_dropped_photos_are_named_and_taught_and_a_bad_file_costs_only_itself(page, trying):
    folder = camera(green=1, yellow=2)
    Path("notes.png").write_text("no photo")
    page.drop(*sorted(folder.iterdir()), Path("notes.png"))
    page.sees("notes.png: it is not a photo", "#refusals")
    until(lambda: "…" not in page.texts("figcaption b"))
    captions = page.texts("figcaption b")
    assert captions[0].startswith("green ") and captions[1].startswith("unknown")
    page.press(Keys.SPACE, "lemon", Keys.ENTER)
    page.has_saved("Saved 2 photos as “lemon”")
    assert page.texts(".grid .file") == ["green-0.png"]
    assert counts() == {**KNOWN, "lemon": 2}


def test_photos_that_come_after_others_or_during_a_lesson_are_kept(page, trying):
    first, second, late = sorted(camera(yellow=3).iterdir())
    page.drop(first)
    page.paste(second)
    page.sees("yellow-1.png", ".grid")
    with held("teach") as has_begun:
        page.press("lemon", Keys.ENTER)
        until(has_begun.is_set)
        page.drop(late)
        page.sees("unknown", ".tile:first-child b")
    page.has_saved("Saved 2 photos as “lemon”")
    assert page.texts(".grid .file") == ["yellow-2.png"]
    page.sees("lemon", "figcaption b")


def test_a_late_answer_does_not_overwrite_a_newer_one(page, trying):
    delay_one_answer = """
    const usual = window.fetch.bind(window);
    window.fetch = async (path, options) => {
      const response = await usual(path, options);
      if (!path.startsWith("predict") || window.release) return response;
      const answer = await response.json();
      await new Promise((resolve) => (window.release = resolve));
      return {ok: true, status: 200, json: async () => answer};
    };"""
    page.run(delay_one_answer)
    page.drop(*camera(red=1).iterdir())
    until(lambda: page.run("return Boolean(window.release)"))
    page.click("nav a", "Classes")
    page.click("#class-list tr:last-child button", "Rename")
    page.press("tomato", Keys.ENTER)
    page.click("nav a", "Try")
    page.sees("tomato", "figcaption b")
    page.run("window.release()")
    assert page.texts("figcaption b")[0].startswith("tomato")


def test_heic_and_tiff_have_previews(page, trying):
    photos = [Path("red.heic"), Path("red.tiff")]
    for photo in photos:
        Image.new("RGB", (64, 48), "red").save(photo)
    page.drop(*photos)
    until(lambda: page.each(".tile img", "each.naturalWidth") == [64, 64])
