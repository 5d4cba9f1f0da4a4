"""Writes that meet a full disk, a mount point or another writer."""

import errno
import os
import stat
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest
from support import blobs, cilkit, refused, save_vectors

from cilkit.errors import InputError
from cilkit.jobs.sorting import folders
from cilkit.networks.runtime import checkpoint
from cilkit.storage import files
from cilkit.storage.feature_cache import FeatureCache


@pytest.fixture
def vectors():
    return save_vectors("v.npz", *blobs(0))


def fill_the_disk(monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)


def message_of_a_full_disk(command):
    message = cilkit(command, code=1).err.splitlines()[-1]
    assert "No space left on device. Free some space" in message and "Errno" not in message
    assert not list(Path().rglob("*.partial"))
    return message


def test_a_full_disk_names_the_artifact(vectors, monkeypatch):
    fill_the_disk(monkeypatch)
    message = message_of_a_full_disk(f"slda-stream --data {vectors} --out model")
    assert f"Cannot write {Path('model').resolve()}:" in message


def test_a_full_disk_names_the_checkpoint(vectors, monkeypatch):
    fill_the_disk(monkeypatch)
    message = message_of_a_full_disk(f"slda-stream --data {vectors} --checkpoint-every 0 --out m")
    assert str(Path.cwd()) in message and ".checkpoint/state:" in message


def test_a_full_disk_names_the_onnx_file(vectors, monkeypatch):
    cilkit(f"slda-stream --data {vectors} --head ncm --out m")
    fill_the_disk(monkeypatch)
    assert "Cannot write m.onnx:" in message_of_a_full_disk("export --model m")


def test_a_full_disk_names_the_report(monkeypatch):
    results = Path(__file__).with_name("digits-results.json")
    fill_the_disk(monkeypatch)
    assert "Cannot write table.csv:" in message_of_a_full_disk(f"report {results} --out table.csv")


def test_a_full_disk_names_the_feature_cache_and_keeps_what_it_held():
    cache = FeatureCache(Path("features.db"))
    cache.put("backbone", [("first", b"1234")])
    # SQLite then fails exactly as it does on a full disk.
    with cache._using() as database:
        database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(InputError, match=r"features\.db.*disk is full\. Free some space"):
        cache.put("backbone", [("second", bytes(2**16))])
    assert cache.get("backbone", "first") == b"1234"


def test_a_failed_write_is_still_the_systems_error(monkeypatch):
    fill_the_disk(monkeypatch)
    with pytest.raises(OSError) as failure:
        files.write_file(Path("a.txt"), b"")
    assert (failure.value.errno, failure.value.filename) == (errno.ENOSPC, "a.txt")


@pytest.fixture
def mounted():
    folder = Path("volume")
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]
    if not psutil.LINUX or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount")
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_a_mount_point_is_refused_and_the_advice_works(vectors, mounted):
    message = refused(f"slda-stream --data {vectors} --out {mounted}")
    assert "is a mount point" in message and "--out volume/result" in message
    assert cilkit(f"slda-stream --data {vectors} --out volume/result").out == "volume/result\n"


def test_what_is_bound_from_the_same_disk_is_refused_before_any_work(monkeypatch):
    Path("bound").mkdir()
    Path("bound.onnx").touch()
    mounts = [SimpleNamespace(mountpoint=str(path)) for path in Path.cwd().iterdir()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    assert "is a mount point" in refused("slda-stream --data never-read.npz --out bound")
    with pytest.raises(InputError, match="Mount the folder that holds it"):
        files.check_new_file(Path("bound.onnx"), ".onnx", force=True)


@pytest.mark.skipif(not psutil.POSIX, reason="Windows cannot sync a folder")
@pytest.mark.parametrize("is_supported", [True, False])
def test_a_write_syncs_its_file_and_then_its_folders_if_the_disk_can(is_supported, monkeypatch):
    synced = []

    def sync(descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode) and not is_supported:
            raise OSError(errno.EINVAL, "Invalid argument")
        synced.append(status.st_ino)

    monkeypatch.setattr(os, "fsync", sync)
    files.write_file(Path("new/a.txt"), b"a")
    with files.drafting(Path("new/b"), check=lambda: None) as draft:
        (draft / "c").write_bytes(b"c")
    order = [".", "new/a.txt", "new", "new/b/c", "new/b", "new"]
    paths = [Path(name) for name in order if is_supported or Path(name).is_file()]
    assert synced == [path.stat().st_ino for path in paths]


def test_any_writer_clears_dead_drafts_and_spares_live_ones():
    with files.drafting(Path("slow"), check=lambda: None) as live:
        files.draft_of(Path("killed.csv")).write_bytes(b"half")
        Path(f"{files.prefix(Path('killed.csv'))}.lock").touch()
        (files.draft_of(Path("killed")) / "inner").mkdir(parents=True)
        files.write_file(Path("a.txt"), b"")
        assert list(Path().glob("*.partial")) == [live]
    assert sorted(Path().iterdir()) == [Path("a.txt"), Path("slow")]


@pytest.fixture
def photo_on_another_disk(monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", mock.Mock(side_effect=OSError(errno.EXDEV, "")))
    Path("a.jpg").write_bytes(b"photo")
    return Path("a.jpg")


def test_sorting_onto_a_full_disk_leaves_no_half_file(photo_on_another_disk, monkeypatch):
    Path("sorted/cat").mkdir(parents=True)
    fill_the_disk(monkeypatch)
    with pytest.raises(OSError, match=r"into sorted.cat: No space left.*another --sort-into"):
        folders.fill(Path("sorted"), {photo_on_another_disk: "cat"})
    assert not any(Path("sorted/cat").iterdir())


def test_sorting_needs_no_file_times_and_clears_dead_drafts(photo_on_another_disk, monkeypatch):
    monkeypatch.setattr(os, "utime", mock.Mock(side_effect=PermissionError))
    Path("sorted/dog").mkdir(parents=True)
    files.draft_of(Path("sorted/dog/any")).touch()
    folders.fill(Path("sorted"), {photo_on_another_disk: "cat"})
    assert list(Path("sorted").glob("*/*")) == [Path("sorted/cat/a.jpg")]


def test_a_file_that_appears_during_the_work_is_spared():
    Path("a.onnx").write_bytes(b"winner")
    with pytest.raises(InputError, match=r"Another command wrote a\.onnx"):
        files.write_file(Path("a.onnx"), b"loser", replace=False)
    assert [file.read_bytes() for file in Path().iterdir()] == [b"winner"]


def test_a_loop_goes_on_when_the_winner_deletes_its_checkpoint_during_a_save(monkeypatch):
    folder = Path(f"{files.prefix(Path('out'))}-key.checkpoint")
    monkeypatch.setattr(os, "fsync", lambda _: files.discard(Path("out"), "*.checkpoint"))
    assert list(checkpoint.Checkpoint(folder).loop("Training", 3, 3, [])) == [0, 1, 2]
    assert not folder.exists()
