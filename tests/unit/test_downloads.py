"""Backbones from a stand-in for Hugging Face, which runs in this process."""

import hashlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from huggingface_hub import constants
from support import standing_for

from cilkit.errors import InputError
from cilkit.features.choosing import new_extractor
from cilkit.networks import backbones
from cilkit.settings.backbones import ALIASES, split_revision
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network

COMMIT = "1" * 40


class Hub(BaseHTTPRequestHandler):
    """It has each of its server's `folders` as `timm/NAME`, at `COMMIT` alone."""

    def do_GET(self):
        if self.path.startswith("/api/"):  # no client needs more than the files
            return self.answer(404, "EntryNotFound")
        _, _, name, _, revision, file = self.path.split("/", 5)
        if name == "gated":
            return self.answer(401, "GatedRepo")
        if name == "forbidden":
            return self.answer(403)
        if name not in self.server.folders:
            return self.answer(401, "RepoNotFound")
        if revision != COMMIT:
            return self.answer(404, "RevisionNotFound")
        path = Path(self.server.folders[name], file)
        if not path.exists():
            return self.answer(404, "EntryNotFound")
        return self.answer(200, content=path.read_bytes())

    do_HEAD = do_GET

    def answer(self, status, error="", content=b""):
        self.send_response(status)
        self.send_header("X-Error-Code", error)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)


@pytest.fixture(autouse=True)
def hub(monkeypatch, tiny, tiny_checkpoints_by_alias):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    checkpoints = {"net": tiny, "dino": tiny_checkpoints_by_alias["fast"]}
    server.folders = {name: value.partition(":")[2] for name, value in checkpoints.items()}
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("downloads").absolute()))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def by_alias(model):
    with standing_for({"fast": f"hf:{model}"}):
        return new_extractor(Network(backbone="fast"), RunOptions(device="cpu"))


def by_transformers(model):
    return backbones.create(Network(backbone=f"hf:{model}"), 32)


def by_timm(model):
    return backbones.create(Network(backbone=f"timm:{model}"), 32)


@pytest.mark.parametrize(
    ("load", "model"),
    [(by_transformers, "timm/dino"), (by_transformers, "timm/net"), (by_timm, "net")],
)
def test_every_file_comes_from_the_revision(load, model):
    assert load(f"{model}@{COMMIT}").spec["name"].endswith(COMMIT)


def test_an_alias_is_pinned_and_asks_the_hub_only_once(hub):
    assert all(len(split_revision(alias.checkpoint)[1]) == 40 for alias in ALIASES.values())
    first = by_alias(f"timm/dino@{COMMIT}")
    hub.folders.clear()
    assert by_alias(f"timm/dino@{COMMIT}").identity == first.identity


def test_a_folder_may_have_an_at_sign():
    Path("me@work").mkdir()
    assert split_revision("me@work") == ("me@work", None)


@pytest.mark.parametrize("load", [by_alias, by_transformers, by_timm])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("timm/gated", "timm/gated is gated"),
        ("timm/typo", "no such model"),
        ("timm/dino@v9", "no revision 'v9'"),
        ("timm/forbidden", "answered 403"),
        ("timm/offline", "cannot be reached"),
    ],
)
def test_a_failed_download_names_its_cause(load, model, message, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", model == "timm/offline")
    with pytest.raises(InputError, match=message):
        load(model)


def test_a_download_that_stopped_halfway_blames_no_image_processor(monkeypatch):
    by_alias(f"timm/dino@{COMMIT}")
    next(Path("downloads").rglob("preprocessor_config.json")).unlink()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="cannot be reached"):
        by_transformers(f"timm/dino@{COMMIT}")
