"""The cache of graphs is only ever a shortcut."""

import os
from pathlib import Path
from unittest import mock

import pytest

from cilkit.storage import prepared


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    return Path("cache/cilkit/prepared")


def test_a_damaged_graph_is_built_again(cache):
    prepared.graph("key", lambda: b"made")
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes().replace(b"made", b"mode"))
    assert prepared.graph("key", lambda: b"made again") == b"made again"


def test_a_user_with_no_place_for_it_does_without_the_cache(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("file").absolute()))
    assert prepared.graph("key", lambda: b"made") == b"made"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    with mock.patch("pwd.getpwuid", side_effect=KeyError):
        assert prepared.graph("key", lambda: b"made") == b"made"


def test_the_cache_keeps_the_graphs_that_were_used_last(cache):
    for number in range(6):
        prepared.graph(str(number), lambda: b"made")
        for file in cache.iterdir():
            os.utime(file, (0, file.stat().st_mtime - 10))
        prepared.graph("0", lambda: b"made again")
    assert len(list(cache.iterdir())) == 4
    assert prepared.graph("0", lambda: b"made again") == b"made"


def test_classes_and_the_files_of_killed_writers_do_not_stay(cache):
    cache.mkdir(parents=True)
    for name in ("old.head", ".killed.partial", ".busy.partial"):
        (cache / name).touch()
    os.utime(cache / ".killed.partial", (0, 0))
    prepared.graph("key", lambda: b"made")
    assert [file.name for file in cache.iterdir() if file.suffix != ".graph"] == [".busy.partial"]
