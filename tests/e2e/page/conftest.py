"""The tests of the labelling page share one browser."""

import pytest

pytest.importorskip("fastapi", reason="serve is an optional extra")

from browser import DESK, Page
from serving import application, camera, listening


@pytest.fixture(scope="session")
def only_page():
    page = Page()
    with page.browser:
        yield page


@pytest.fixture
def page(only_page):
    yield only_page
    only_page.open("about:blank")
    only_page.resize(DESK)
    assert only_page.script_errors() == []


@pytest.fixture
def served(page, stall):
    """The page, on the first sheet of a small inbox: its six cyan photos."""
    with listening(application(stall, inbox=camera(cyan=6, purple=4, red=1)), read=True) as address:
        page.open(address)
        page.sees("cyan-5.png", ".grid")
        yield address
