"""A narrow screen, the camera, and HTTPS through the proxy that the docs describe."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from browser import ELSEWHERE, PHONE
from selenium.webdriver import Keys
from serving import TOKEN, application, camera, listening, until
from support import REPOSITORY

from cilkit import api

IS_IN_VIEW = """(({left, width, bottom}) => each.contains(
    document.elementFromPoint(left + width / 2, bottom - 2)))(each.getBoundingClientRect())"""
BROKEN_WORDS = """
const texts = document.createTreeWalker(document.querySelector(arguments[0]), NodeFilter.SHOW_TEXT);
const broken = [];
while (texts.nextNode()) {
  for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) broken.push(word[0]);
  }
}
return broken;"""


def record(page, name, frames):
    page.element("#camera-bar .name").clear()
    page.element("#camera-bar .name").send_keys(name)
    page.pointer().click_and_hold(page.element("#record")).perform()
    until(lambda: int("0" + re.sub(r"\D", "", page.texts("#record")[0])) >= frames)
    page.pointer().release().perform()
    page.sees(f"as “{name}”", "#toast")


def test_at_360_px_the_answer_is_in_view_and_no_word_breaks(page, served):
    page.resize(PHONE)
    page.element("#inbox-sheet .name").send_keys("pomegranate")
    page.click(".submit", "Teach")
    page.has_saved("Saved 6 photos")
    page.element("#files").send_keys(str(Path("camera/red-0.png").absolute()))
    page.sees("red", "#try-sheet figcaption b")
    assert page.each("figcaption b, .submit", IS_IN_VIEW) == [True, True]
    for view, text in (("History", "serve: inbox"), ("Classes", "pomegranate")):
        page.click("nav a", view)
        page.sees(text, "main")
        assert page.run(BROKEN_WORDS, "main:not([hidden])") == []
        assert not any(page.each("html, main, nav", "each.scrollWidth > each.clientWidth"))


def test_the_camera_teaches_a_burst_as_one_photo_and_answers_live(page, tiny):
    with listening(application(None, backbone=tiny)) as address:
        page.open(f"{address}/#camera")
        page.click("#camera-start")
        page.sees("record a burst", "#live-answer")
        record(page, "screen", frames=6)
        page.sees("screen", "#live-answer")
        page.click("nav a", "Classes")
        page.sees("A burst counts as one", "#class-list")
        assert page.run("return document.querySelector('video').srcObject") is None
    assert len(api.load("live").history()) == 1


@contextmanager
def caddy_in_front_of(address):
    """With the docs' Caddyfile, but on this machine alone, and leaving its settings as they are."""
    program = shutil.which("caddy") or pytest.skip("caddy is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    [text] = re.findall(
        r"```caddyfile\n(.*?)```", (REPOSITORY / "docs/serving.md").read_text(), re.S
    )
    text = text.replace(
        "https://192.168.1.20:8443 {", f"https://{ELSEWHERE}:{port} {{\nbind 127.0.0.1"
    )
    Path("Caddyfile").write_text(text.replace("127.0.0.1:8000", address))
    home = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(Path.cwd()))
    log = Path("caddy.log")
    with (
        log.open("w") as stream,
        subprocess.Popen([program, "run"], env=os.environ | home, stderr=stream) as caddy,
    ):
        try:
            until(lambda: "certificate obtained" in log.read_text() or caddy.poll() is not None)
            assert caddy.poll() is None, log.read_text()
            yield f"https://{ELSEWHERE}:{port}"
        finally:
            caddy.kill()


def test_from_another_machine_the_camera_needs_https_and_works_behind_the_proxy(page, stall):
    def sign_in_and_start_the_camera(address):
        page.open(address)
        page.sees("needs its token")
        page.press(TOKEN, Keys.ENTER)
        until(lambda: page.each(".tile img", "each.naturalWidth") == [24])
        page.click("nav a", "Camera")
        page.click("#camera-start")

    app = application(stall, inbox=camera(red=1), token=TOKEN)
    with listening(app) as address, caddy_in_front_of(address) as secure:
        sign_in_and_start_the_camera(address.replace("127.0.0.1", ELSEWHERE))
        page.sees("only to a page on HTTPS", "#camera-problem")
        page.script_errors()  # the browser reports the headers that it ignores without HTTPS
        sign_in_and_start_the_camera(secure)
        until(lambda: page.texts("#live-answer"))
        record(page, "screen", frames=2)
    assert "screen" in api.load("live").classes
