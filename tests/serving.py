"""Helpers for the tests of `cilkit serve`. Every service here listens on this machine alone."""

import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import uvicorn
from fastapi.testclient import TestClient
from support import COLOURS, paint

from cilkit import api
from cilkit.server.app import create_app
from cilkit.server.keeper import Keeper

TOKEN = "a-token-of-sixteen-letters"
KNOWN = {"blue": 8, "green": 8, "red": 8}  # by the fixture `stall`
PATIENCE = 60  # seconds; only a failing test waits so long


def application(model, out="live", inbox=None, token=None, backbone=None):
    keeper = Keeper(model and Path(model), out and Path(out), new=lambda: api.new(backbone))
    return create_app(keeper, inbox and Path(inbox), token)


def client_of(model, **flags):
    """The service on a model's folder, in this process. A `with` starts and stops it."""
    return TestClient(application(model, **flags), base_url="http://localhost")


def caught_up(client):
    """Have it take up other programs' changes now, and not within a second."""
    client.app.state.service.keeper.catch_up()
    return client


@contextmanager
def listening(app, port=0, read=False):
    """The address of a real server for this application, in a thread, once its inbox is `read`."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            until(lambda: not read or not app.state.service.labelling.inbox.contents().reading)
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def held(method):
    """The first call of this method of the model has its result only when the block ends."""
    has_begun, may_end = threading.Event(), threading.Event()
    original = getattr(api.Model, method)

    def slowly(*arguments, **keywords):
        result = original(*arguments, **keywords)
        if not has_begun.is_set():
            has_begun.set()
            may_end.wait(PATIENCE)
        return result

    with mock.patch.object(api.Model, method, slowly):
        try:
            yield has_begun
        finally:
            may_end.set()


def counts():
    return api.load("live").counts


def until(condition):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.02)
    return value


def camera(folder="camera", **counts):
    """Unlabelled photos, named like `cyan-0.png`."""
    for name, count in counts.items():
        for index in range(count):
            paint(Path(folder, f"{name}-{index}.png"), COLOURS[name], [9, index, *COLOURS[name]])
    return Path(folder)


def inbox_of(client, found=None):
    """The inbox once it is read and sorted."""

    def settled():
        state = ok(client.get("/inbox?wait=30"))
        is_done = not state["reading"] and not state["sorting"] and found in (None, state["found"])
        return state if is_done else None

    return until(settled)


def ids(state, colour):
    shown = [photo for sheet in state["sheets"] for photo in sheet["photos"]]
    return [photo["id"] for photo in shown if photo["name"].startswith(colour)]


def files(*paths):
    return [("files", (Path(path).name, Path(path).read_bytes())) for path in paths]


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["detail"]
