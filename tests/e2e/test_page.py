"""The labelling page's main jobs, in a real browser."""

import base64
import threading
from pathlib import Path
from unittest import mock

import pytest

pytest.importorskip("fastapi", reason="serve is an optional extra")

from browser import Page, start_browser
from selenium.webdriver import Keys
from serving import TOKEN, application, camera, listening, until
from starlette.responses import HTMLResponse

from cilkit import api

KNOWN = {"blue": 8, "green": 8, "red": 8}
MARKUP = "<img src=x onerror=alert(1)>"
DROP = """
const transfer = new DataTransfer();
for (const [name, content] of arguments[0]) {
  transfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
}
document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: transfer, bubbles: true}));
"""


@pytest.fixture(scope="module")
def browser():
    with start_browser() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page = Page(browser)
    yield page
    assert page.script_errors() == []
    page.open("about:blank")


@pytest.fixture
def served(page, stall):
    """The page, on the first sheet of a small inbox: its six cyan photos."""
    camera(cyan=6, purple=4, red=1)
    app = application(stall, inbox="camera")
    with listening(app) as address:
        until(lambda: not app.state.service.labelling.inbox.contents().reading)
        page.open(address)
        page.sees("cyan-5.png", ".grid")
        yield address


def counts():
    return api.load("live").counts


def drop(page, *paths):
    files = [(path.name, base64.b64encode(path.read_bytes()).decode()) for path in paths]
    page.browser.execute_script(DROP, files)


def test_naming_a_group_without_its_odd_one_and_undoing_that(page, served):
    assert page.texts(".sheet h1") == ["What are these?"]
    until(lambda: page.element(".tile img").get_property("naturalWidth") == 24)
    page.click(".tile", "cyan-2.png")
    page.element("#inbox-sheet .name").send_keys("sky")
    page.click(".submit", "Teach 5 photos as the new class “sky”")
    page.sees("Saved 5 photos as “sky”", "#toast")
    assert api.load("live").learnt_as("camera")[:6] == ["sky", "sky", None, "sky", "sky", "sky"]
    page.sees("5 of 11 photos labelled")
    page.sees("purple-0.png", ".grid")

    page.click("#undo")
    page.sees("0 of 11 photos labelled")
    page.sees("cyan-5.png", ".grid")
    assert counts() == KNOWN

    page.click("#redo")
    page.sees("5 of 11 photos labelled")
    assert counts() == {**KNOWN, "sky": 5}


def test_the_whole_inbox_by_keyboard(page, served):
    page.press(Keys.PAGE_DOWN)
    page.sees("purple-0.png", ".grid")
    page.press(Keys.RIGHT, "BLUE")
    page.press(Keys.ENTER, holding=Keys.SHIFT)  # this one alone, under the known spelling
    page.sees("Saved 1 photo as “blue”", "#toast")
    page.is_ready()
    assert "purple-1.png" not in page.texts(".grid .file") and len(page.texts(".tile")) == 3
    page.press("z", holding=Keys.CONTROL)
    page.sees("purple-1.png", ".grid")

    page.press("plum", Keys.ENTER)
    page.sees("Are these “red”?")
    page.is_ready()
    page.press(Keys.SPACE)
    page.sees("Tick a photo", ".submit")
    page.press("a", holding=Keys.CONTROL)
    page.sees("Teach 1 photo as “red”", ".submit")
    page.press(Keys.ENTER)
    page.sees("cyan-0.png", ".grid")
    page.is_ready()
    page.press("gr", Keys.DOWN, Keys.ENTER)
    page.sees("Every photo is labelled")
    assert counts() == {"blue": 8, "green": 14, "red": 9, "plum": 4}


def test_a_dash_at_the_end_makes_another_class(page, served):
    page.press("Red-", Keys.ENTER)
    page.sees("Saved 6 photos", "#toast")
    assert counts() == {**KNOWN, "Red-": 6}


def test_photos_below_the_fold_are_shown_before_they_are_named(page, stall):
    photo = camera(cyan=1).joinpath("cyan-0.png").read_bytes()
    for number in range(1, 36):  # the same pixels, so one group
        Path(f"camera/{number}.png").write_bytes(photo + bytes(number))
    app = application(stall, inbox="camera")
    with listening(app) as address:
        until(lambda: not app.state.service.labelling.inbox.contents().reading)
        page.open(address)
        page.sees("Show the other", ".submit")
        page.press("sky", Keys.ENTER)
        page.sees("Teach 36 photos", ".submit")
        assert counts() == KNOWN
        page.press(Keys.ENTER)
        page.sees("Saved 36 photos", "#toast")


def test_dropped_photos_are_named_and_taught(page, served):
    folder = camera("dropped", green=1, yellow=2)
    drop(page, *sorted(folder.iterdir()))
    page.sees("What the model sees")
    captions = page.texts("figcaption b")
    assert captions[0].startswith("green ") and captions[1].startswith("unknown")
    page.press(Keys.SPACE, "lemon", Keys.ENTER)
    page.sees("Saved 2 photos as “lemon”", "#toast")
    until(lambda: page.texts(".grid .file") == ["green-0.png"])
    assert counts() == {**KNOWN, "lemon": 2}

    page.is_ready()
    Path("notes.png").write_text("no photo")
    drop(page, Path("notes.png"))
    page.sees("notes.png is not a photo", "#toast")


def test_classes_and_history_keep_names_as_text_and_undo_a_step(page, stall):
    camera(cyan=1).joinpath("cyan-0.png").rename(f"camera/{MARKUP}.png")
    with listening(application(stall, inbox="camera")) as address:
        page.open(address)
        page.sees(f"{MARKUP}.png", ".grid")
        page.element("#inbox-sheet .name").send_keys(MARKUP, Keys.ENTER)
        page.sees(MARKUP, "#toast")
        page.click("nav a", "Classes")
        page.sees(MARKUP, "#class-list tbody tr:first-child")
        page.sees("Teach it five photos or more", "#class-list tbody tr:first-child")
        page.click("nav a", "History")
        page.sees(MARKUP, "#step-list tbody tr:first-child")
        page.click("#step-list button", "Undo")
        page.sees(MARKUP, "#confirm")
        assert page.texts('img[src="x"]') == []
        page.click("#confirm button", "Undo the step")
        page.sees("Step 2 is undone", "#toast")
        assert counts() == KNOWN


def test_it_is_usable_while_photos_are_read_and_an_open_sheet_stays_as_it_is(page, stall):
    app = application(stall, inbox=camera(cyan=12))
    model = app.state.service.keeper.model
    embed = model.embed
    may_go_on = threading.Event()

    def slowly(paths):
        if paths[0].name == "cyan-8.png":  # the second batch
            may_go_on.wait()
        return embed(paths)

    with mock.patch.object(model, "embed", slowly), listening(app) as address:
        try:
            page.open(address)
            page.sees("Reading: 8 of 12")
            page.sees("cyan-7.png", ".grid")
        finally:
            may_go_on.set()
        page.sees("12", "#sheets")
        page.press("sky", Keys.ENTER)
        page.sees("Saved 8 photos", "#toast")


def test_empty_and_error_states_say_what_to_do(page, stall):
    Path("camera").mkdir()
    with listening(application(stall, inbox="camera")) as address:
        page.open(address)
        page.sees("Copy photos into “camera”")
    page.click("nav a", "Classes")
    page.sees("Start cilkit serve again", "#offline")

    with listening(application(stall, out=None)) as address:
        page.open(f"{address}/#inbox")
        page.sees("start it again with --inbox")
        drop(page, *camera(red=1).iterdir())
        page.sees("start it again with --out")


def test_the_page_asks_for_the_token(page, stall):
    with listening(application(stall, inbox=camera(red=1), token=TOKEN)) as address:
        page.open(address)
        page.sees("needs its token")
        page.press("wrong", Keys.ENTER)
        page.sees("That is not its token")
        page.press(TOKEN, Keys.ENTER)
        page.sees("red-0.png", ".grid")
        until(lambda: page.element(".tile img").get_property("naturalWidth") == 24)


def test_a_page_on_another_port_can_neither_teach_nor_read(page, served):
    script = """
    const [address, content, done] = arguments;
    const form = new FormData();
    form.append("label", "wrong");
    form.append("files", new Blob([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))]));
    Promise.allSettled([
      fetch(`${address}/learn`, {method: "POST", body: form, mode: "no-cors"}),
      fetch(`${address}/classes`),
    ]).then((results) => done(results[1].status));
    """
    content = base64.b64encode(Path("camera/cyan-0.png").read_bytes()).decode()

    async def other_page(scope, receive, send):
        if scope["type"] == "http":
            await HTMLResponse("<p>Another page</p>")(scope, receive, send)

    with listening(other_page) as other:
        page.open(other)
        assert page.browser.execute_async_script(script, served, content) == "rejected"
    assert counts() == KNOWN
    page.script_errors()  # the browser reports what it blocked

    page.open(served)  # the same script, on the service's own page
    assert page.browser.execute_async_script(script, served, content) == "fulfilled"
    assert counts() == {**KNOWN, "wrong": 1}
