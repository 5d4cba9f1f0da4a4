"""What the model knows of itself, as the page shows it."""

from pathlib import Path

import httpx2
from selenium.webdriver import Keys
from serving import KNOWN, application, camera, counts, files, listening, ok, until
from support import COLOURS, paint, photo_tree

from cilkit import api


def send(address, route, paths, **fields):
    ok(httpx2.post(f"{address}/{route}", files=files(*paths), data=fields, trust_env=False))


def test_the_score_and_the_advice_follow_the_model(page, served):
    def shown_as_expected():
        top1 = api.load("live").health()["expected"]["top1"]
        until(lambda: page.texts("aside .figure b") == [f"{int(100 * top1 + 0.5)}%"])

    shown_as_expected()
    page.sees("stopped paying. But it is still in doubt about 10 photos", "aside")
    send(served, "learn", camera("more", red=9).iterdir(), label="crimson")
    page.sees("Label next", "aside")
    shown_as_expected()
    assert set(page.texts("aside .advice .chip")) <= {"red", "crimson"}
    assert page.each("aside polyline", "each.points.length") == [2]


def test_a_suspect_label_is_shown_and_corrected(page, served):
    page.click("#sheets button", "red")
    page.sees("Are these “red”?")
    page.press("blue", Keys.ENTER)
    page.has_saved("more like “red”")
    page.click("#sheets .suspect", "blue")
    page.sees("Are these really “blue”?")
    page.click(".name-field .chip", "red")
    page.press(Keys.ENTER)
    page.has_saved("Moved from another class: 1")
    assert counts() == {**KNOWN, "red": 9}


def test_unsure_answers_and_drift_are_shown(page, stall):
    checks = photo_tree("checks", KNOWN, 30, seed=1)
    for folder, count, seed in (("twins", 8, 2), ("checks", 30, 3)):
        for number in range(count):
            paint(Path(folder, "crimson", f"{number}.png"), COLOURS["red"], [seed, number])
    model = api.calibrate(api.learn("twins", model=stall), checks, max_error=0.1)
    for number in range(100):
        paint(Path(f"washed-out/{number}.png"), (200, 170 + 30 * (number % 2), 190), number)
    with listening(application(model, out=None)) as address:
        page.open(address)
        page.sees("Drop or paste photos")
        page.drop(Path("checks/blue/0.png"))
        page.sees("blue", "figcaption b")
        assert page.texts(".tile .badge, #drift") == []
        page.drop(*camera(red=3).iterdir())
        page.sees("Not sure", ".tile")
        send(address, "predict", Path("washed-out").iterdir())
        page.sees("no longer look like", "#drift")


def test_an_enlarged_photo_has_its_heat_map(page, tiny_aliases):
    def pixels():
        copy = "new OffscreenCanvas(8, 8).getContext('2d')"
        read = "(copy.drawImage(each, 0, 0, 8, 8), [...copy.getImageData(0, 0, 8, 8).data])"
        return page.each("#enlarged img", f"each.naturalWidth && ((copy) => {read})({copy})")[0]

    model = api.learn(photo_tree("spring", ["red", "green"], 3), backbone="fast")
    paint(Path("camera/red.png"), COLOURS["red"], 0, side=64)
    with listening(application(model, inbox="camera")) as address:
        page.open(address)
        page.click(".tile .enlarge")
        plain = until(pixels)
        page.click("#enlarged button", "Why this answer?")
        assert until(pixels) != plain
        page.sees("came from the bright parts", "#enlarged")
