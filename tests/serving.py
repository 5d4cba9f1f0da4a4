"""Helpers for the tests of `cilkit serve`. Every service here listens on this machine alone."""

import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi.testclient import TestClient
from support import COLOURS, paint

from cilkit.server.app import create_app
from cilkit.server.keeper import Keeper

TOKEN = "a-token-of-sixteen-letters"
PATIENCE = 60  # seconds; only a failing test waits so long


def application(model, out="live", inbox=None, token=None):
    keeper = Keeper(Path(model), out and Path(out))
    return create_app(keeper, inbox and Path(inbox), token)


def client_of(model, **flags):
    """The service on a model's folder, in this process. A `with` starts and stops it."""
    return TestClient(application(model, **flags), base_url="http://localhost")


def caught_up(client):
    """Have it take up other programs' changes now, and not within a second."""
    client.app.state.service.keeper.catch_up()
    return client


@contextmanager
def listening(app, port=0):
    """The address of a real server for this application, in a thread."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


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


def files(*paths):
    return [("files", (Path(path).name, Path(path).read_bytes())) for path in paths]


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["detail"]
