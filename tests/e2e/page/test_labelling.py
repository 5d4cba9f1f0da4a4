"""Naming the inbox's sheets, and setting photos aside."""

import threading
from pathlib import Path
from unittest import mock

from selenium.webdriver import Keys
from serving import KNOWN, application, camera, counts, listening, until

from cilkit import api


def test_the_first_name_makes_the_model_and_its_undo_unmakes_it(page, tiny):
    app = application(None, inbox=camera(cyan=6, purple=4), backbone=tiny)
    with listening(app, read=True) as address:
        page.open(address)
        page.sees("The first one makes the model")
        assert page.texts(".grid .file") == [f"cyan-{n}.png" for n in range(6)]
        assert not Path("live").exists()
        page.press("sky", Keys.ENTER)
        page.has_saved("Saved 6 photos as “sky”")
        assert counts() == {"sky": 6}
        assert page.texts(".sheet h1") == ["What are these?"]  # and not "Are these sky?"
        page.click("#undo")
        page.has_saved("Took back")
        assert not Path("live").exists()
        page.press(Keys.ENTER)
        page.has_saved("Saved 6 photos as “sky”")
        page.press("plum", Keys.ENTER)
        page.sees("Every photo is labelled")
    assert counts() == {"sky": 6, "plum": 4}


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
    page.is_ready()
    page.press(Keys.RIGHT, "BLUE")
    page.press(Keys.ENTER, holding=[Keys.SHIFT])  # this one alone, under the known spelling
    page.sees("Saved 1 photo as “blue”", "#toast")
    page.is_ready()
    assert "purple-1.png" not in page.texts(".grid .file") and len(page.texts(".tile")) == 3
    page.press("z", holding=[Keys.CONTROL])
    page.sees("purple-1.png", ".grid")
    page.is_ready()

    page.press("plum", Keys.ENTER)
    page.sees("Are these “red”?")
    page.is_ready()
    page.press(Keys.SPACE)
    page.sees("Tick a photo", ".submit")
    page.press("a", holding=[Keys.CONTROL])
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


def test_it_is_usable_while_photos_are_read_and_an_open_sheet_stays_as_it_is(page, stall):
    app = application(stall, inbox=camera(cyan=12))
    model = app.state.service.keeper.model
    embed = model.embed
    may_go_on = threading.Event()

    def slowly(paths):
        if getattr(paths[0], "name", None) == "cyan-8.png":  # the second batch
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


def test_discarding_deletes_no_file_outlasts_a_restart_and_is_taken_back(page, stall):
    inbox = camera(cyan=6, purple=4)
    with listening(application(stall, inbox=inbox), read=True) as address:
        page.open(address)
        page.sees("cyan-5.png", ".grid")
        page.press(Keys.DELETE, holding=[Keys.CONTROL, Keys.SHIFT])
        page.has_saved("Discarded 1 photo")
        page.click(".tools button", "Discard")
        page.has_saved("Discarded 5 photos")
    with listening(application(stall, inbox=inbox), read=True) as address:
        page.open(address)
        page.sees("0 of 4 photos labelled")
        page.click("#sheets button", "Discarded")
        page.click(".tile", "cyan-3.png")
        page.click(".tools button", "Put back")
        page.sees("0 of 5 photos labelled")
    assert len(list(inbox.iterdir())) == 10 and counts() == KNOWN


def test_none_of_these_and_not_this_teach_what_to_reject(page, served):
    def answer():
        return api.load("live").predict("camera/red-0.png", reject=True)[0].label

    page.click(".tools button", "None of these")
    page.has_saved("Saved 6 photos as of no known class")
    assert answer() == "red"
    page.sees("purple-0.png", ".grid")
    for photo in Path("camera").glob("purple-*"):  # they would take the red one into their group
        photo.unlink()
    page.click("#sheets button", "red")
    page.sees("Are these “red”?")
    page.click(".tools button", "Not this")
    page.has_saved("not “red”")
    assert answer() == "unknown"
    page.click("nav a", "History")
    page.sees("none of these", "#step-list")
    assert page.texts("#step-list td b")[:2] == ["not red", "none of these"]


def test_a_file_that_leaves_the_inbox_does_not_cost_the_sheet_its_ticks(page, served):
    page.click(".tile", "cyan-2.png")
    Path("camera/cyan-0.png").unlink()
    page.sees("0 of 10 photos labelled")
    page.press("sky", Keys.ENTER)
    page.has_saved("Saved 4 photos as “sky”")
    assert api.load("live").learnt_as("camera")[:5] == ["sky", None, "sky", "sky", "sky"]


def test_a_stale_sheet_leaves_the_other_tabs_answer_and_its_error_clears(page, served):
    with page.in_another_tab(served):
        page.sees("cyan-5.png", ".grid")
        page.press("sky", Keys.ENTER)
        page.has_saved("Saved 6 photos")
    page.press("sea", Keys.ENTER)
    page.has_saved("Another tab has already answered 6 photos")
    assert counts() == {**KNOWN, "sky": 6}
    assert not page.element("#undo").is_enabled()  # that answer is not this tab's
    page.press("S\u200bKY ", Keys.ENTER)
    page.has_saved("Saved 4 photos as “sky”")
    assert page.texts("#toast.bad") == []


def test_shift_enter_with_nothing_ticked_does_nothing(page, served):
    page.press("a", holding=[Keys.CONTROL])
    page.press("sky")
    page.press(Keys.ENTER, holding=[Keys.SHIFT])
    page.is_ready()
    assert page.texts("#toast") == [] and counts() == KNOWN


def test_a_name_can_be_pasted_wherever_the_focus_is(page, served):
    page.click(".sheet h1")
    page.paste(text="crème brûlée\n")
    page.sees("the new class “crème brûlée”", ".submit")


def test_altgr_dead_keys_and_an_input_method_type_a_name(page, served):
    def key(**fields):
        page.devtools("Input.dispatchKeyEvent", type="keyDown", **fields)

    def compose(text):
        page.devtools("Input.imeSetComposition", text=text, selectionStart=1, selectionEnd=1)

    page.click(".sheet h1")
    key(key="ą", code="KeyA", modifiers=3)  # Windows reports AltGr as Ctrl and Alt
    page.devtools("Input.insertText", text="ą")
    page.sees("Teach 6 photos as the new class “ą”", ".submit")
    page.click(".sheet h1")
    key(key="Dead")
    compose("^")
    page.devtools("Input.insertText", text="ê")
    compose("り")
    for chooses_a_word in (" ", "Enter"):
        key(key=chooses_a_word, windowsVirtualKeyCode=229)
    page.devtools("Input.insertText", text="林檎")
    page.sees("Teach 6 photos as the new class “ê林檎”", ".submit")
    assert counts() == KNOWN
