"""Undo and redo, the history, and edits of the classes."""

from selenium.webdriver import Keys
from serving import KNOWN, application, camera, counts, held, listening

MARKUP = "<img src=x onerror=alert(1)>"


def test_undo_during_a_lesson_takes_back_that_lesson(page, served):
    page.press("sky", Keys.ENTER)
    page.has_saved("Saved 6 photos")
    with held("teach"):
        page.press("plum", Keys.ENTER)
        page.sees("Learning…")
        page.press("z", holding=[Keys.CONTROL])
    page.has_saved("Took back naming 4 photos “plum”")
    assert counts() == {**KNOWN, "sky": 6}
    page.sees("purple-0.png", ".grid")


def test_after_a_reload_undo_reopens_the_sheet_as_it_was_and_redo_works(page, served):
    page.click(".tile", "cyan-2.png")
    page.press("sky", Keys.ENTER)
    page.has_saved("Saved 5 photos")
    page.reload()
    page.click("nav a", "Classes")
    page.click("#undo")
    page.sees("Teach 5 photos as the new class “sky”", ".submit")
    assert page.texts('.tile[aria-selected="false"] .file') == ["cyan-2.png"]
    assert counts() == KNOWN
    page.reload()
    page.sees("What are these?")
    page.press("z", holding=[Keys.CONTROL, Keys.SHIFT])
    page.has_saved("Brought back")
    assert counts() == {**KNOWN, "sky": 5}


def test_the_dialog_says_what_will_go_and_no_shortcut_acts_behind_one(page, served):
    page.press("sky", Keys.ENTER)
    page.has_saved("Saved 6 photos")
    page.press(Keys.SPACE, holding=[Keys.SHIFT])
    page.sees("purple-0.png", "#enlarged")
    page.press(Keys.PAGE_DOWN)
    page.press("z", Keys.DELETE, holding=[Keys.CONTROL])
    page.press(Keys.ESCAPE)
    page.is_ready()
    assert len(page.texts(".tile")) == 4 and counts() == {**KNOWN, "sky": 6}

    page.click("nav a", "History")
    page.click("#step-list tr:nth-child(2) button", "Undo")
    page.sees("Undo step 1, and forget 3 classes?", "#confirm")
    page.sees("no longer know “blue”, “green”, “red”", "#confirm")
    page.press(Keys.ENTER)  # which declines
    page.click("#step-list tr:nth-child(2) button", "Undo")
    page.click("#confirm button", "Forget 3 classes")
    page.sees("Step 1 is undone", "#toast")
    assert counts() == {"sky": 6}
    page.click("#redo")
    page.sees("Brought back step 1", "#toast")
    assert counts() == {**KNOWN, "sky": 6}


def test_classes_are_renamed_joined_and_removed_and_each_is_undone(page, served):
    def edit(name, how):
        page.element("#class-filter").clear()
        page.element("#class-filter").send_keys(name)
        page.click("#class-list button", how)

    page.click("nav a", "Classes")
    edit("red", "Rename")
    page.press("tomato", Keys.ENTER)
    page.sees("“red” is now “tomato”", "#toast")
    page.click("nav a", "Inbox")
    page.press("Red")
    page.sees("Teach 6 photos as “tomato”", ".submit")

    page.click("nav a", "Classes")
    edit("green", "Join")
    page.press("blue")
    page.click("#confirm button", "Join")
    page.sees("now part of “blue”", "#toast")
    edit("tomato", "Remove")
    page.sees("its 8 photos", "#confirm")
    page.click("#confirm button", "Remove the class")
    page.sees("“tomato” is removed", "#toast")
    assert counts() == {"blue": 16}

    earlier = {
        "removing": {"blue": 16, "tomato": 8},
        "joining": {"blue": 8, "green": 8, "tomato": 8},
        "renaming": KNOWN,
    }
    for edit, classes in earlier.items():
        page.click("#undo")
        page.sees(f"Took back {edit}", "#toast")
        assert counts() == classes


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
