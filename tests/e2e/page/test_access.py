"""Who can open the page, and what it says when something is missing."""

import base64
from pathlib import Path

from selenium.webdriver import Keys
from serving import KNOWN, TOKEN, application, camera, counts, listening, until
from starlette.responses import HTMLResponse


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
        page.drop(*camera(red=1).iterdir())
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
