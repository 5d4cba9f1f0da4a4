import gc
import hashlib
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import save
from support import blobs, cilkit, manifest, refused, save_vectors

from cilkit.errors import DivergedError, InputError
from cilkit.networks.tensors import as_arrays, load_tensors
from cilkit.storage import destination, disk, stored_file
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination
from cilkit.storage.stored_file import StoredFile

LARGE = np.arange(2**19 + 1, dtype=np.float32)


def write(value, force=False, out="out", **options):
    destination = Destination.claim(Path(out), "test", force)
    content = value if isinstance(value, StoredFile) else {"x": value}
    return destination.write({"kind": "replay"}, {"t": content}, **options)


def names():
    return sorted(path.name for path in Path().iterdir())


def value_of(artifact):
    return artifact.tensors("t")["x"]


def writable_copy(artifact):
    return shutil.copytree(artifact, "m", copy_function=shutil.copyfile)


@pytest.fixture(params=["exchange", "two renames"])
def either_swap(request, monkeypatch):
    if request.param == "two renames":
        monkeypatch.setattr(disk, "exchange", lambda *_: False)


def test_the_manifest_names_its_parent_and_every_file_by_hash(base, with_memory):
    def sha256(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()

    shown = cilkit(f"inspect {with_memory} --json").json
    files = {p.name: sha256(p) for p in with_memory.iterdir() if p.name != "manifest.json"}
    assert shown["files"] == files
    assert [parent["sha256"] for parent in shown["parents"]] == [sha256(base / "manifest.json")]
    assert shown["classes"] == list("01234") and shown["holds_real_images"] is True


def test_inspect_shows_generators_and_replay(weak_gan, weak_replay):
    assert "from train-gan" in cilkit(f"inspect {weak_gan}").out
    assert "from sample" in cilkit(f"inspect {weak_replay}").out


def test_damage_is_refused_by_name(base):
    head = Path(writable_copy(base), "head.safetensors")
    head.write_bytes(head.read_bytes()[:-1] + b"\x01")
    assert "head.safetensors is damaged" in refused("eval --model m --data digits")
    head.unlink()
    assert "head.safetensors is missing" in refused("inspect m")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({"files": {"../x": ""}}, "outside"),
        ({"files": {"/etc/x": ""}}, "outside"),
        ({"files": {"..\\x": ""}}, "outside"),
        ({"format": 1}, "not cilkit's"),
        ({"classes": list("10234")}, "checksum differs"),
        ({"metrics": json.loads("[" * 40 + "]" * 40)}, "over 32 levels"),
    ],
)
def test_foreign_manifests_are_refused(base, change, message):
    writable_copy(base)
    Path("m/manifest.json").write_text(json.dumps(manifest(base) | change))
    assert message in refused("inspect m")


def test_no_flipped_bit_in_a_manifest_changes_its_meaning(shop):
    file = Path(writable_copy(shop), "manifest.json")
    whole, chance = file.read_bytes(), random.Random(0)
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        file.write_bytes(damaged)
        try:
            assert Artifact.open(Path("m")).manifest == json.loads(whole)
        except InputError as error:
            assert "manifest.json" in str(error)


def test_a_manifest_survives_a_change_of_line_endings(shop):
    file = Path(writable_copy(shop), "manifest.json")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert cilkit("inspect m --json").json == manifest(shop)


def test_a_manifest_past_the_limits_is_refused():
    Path("m").mkdir()
    Path("m/manifest.json").write_text("[" * 10**6)
    assert "over 32 levels" in refused("inspect m")
    os.truncate("m/manifest.json", 2**30 + 1)
    assert "1 GiB" in refused("inspect m")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_no_tensor_is_saved_unless_it_is_finite(value):
    with pytest.raises(DivergedError):
        write(np.array([1, value]))
    assert not list(Path().iterdir())


def test_a_manifest_past_the_limit_replaces_nothing(monkeypatch):
    write(np.ones(1))
    monkeypatch.setattr(destination, "MAX_MANIFEST_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        write(np.zeros(1), force=True)
    assert value_of(Artifact.open(Path("out"))) == 1 and names() == ["out"]


def test_a_manifest_has_a_key_a_line_and_is_returned_as_it_will_be_read():
    keys = {"kind": "replay", "names": ("é", "\udcff"), "counts": {10: 1, 9: 2}}
    written = Destination.claim(Path("out"), "test").write(keys, {})
    assert written == Artifact.open(Path("out"))
    rows = Path("out/manifest.json").read_text().splitlines()
    assert len(rows) == len(written.stored) + 2 and "é" in rows[4]


def test_a_kill_between_the_two_renames_leaves_the_update(monkeypatch):
    write(np.ones(1))
    program = """
import os, pathlib
from cilkit.storage import destination, disk
disk.exchange, rename = lambda *_: False, disk.rename
disk.rename = lambda old, new: (rename(old, new), os._exit(9))
destination.Destination(pathlib.Path("out"), True).write({"kind": "replay", "new": 1}, {})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    write(np.ones(1), out="neighbour")
    with mock.patch("filelock.FileLock.acquire", side_effect=PermissionError):  # it is read-only
        assert Artifact.open(Path("out")).stored["new"] and not Path("out").exists()
    assert Artifact.read(Path("out")).stored["new"]
    assert names() == ["neighbour", "out"]


def test_racing_writers_all_finish_and_readers_always_get_a_whole_result(either_swap):
    def overwrite(number):
        for turn in range(6):
            content = bytes([number, turn])
            files = dict.fromkeys(["a", "history.safetensors", f"only-{turn}"], content)
            Destination.claim(Path("out"), "test", force=True).write({"kind": "replay"}, {}, files)

    overwrite(0)
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(overwrite, number) for number in range(3)]
        while not all(writer.done() for writer in writers):
            opened = Artifact.open(Path("out"))
            assert not opened.lost and len({file.read() for file in opened.held.values()}) == 1
            assert Artifact.read(Path("out")).kind == "replay"
        assert [writer.result() for writer in writers] == [None] * 3
    assert names() == ["out"]


@pytest.mark.parametrize("value", [LARGE[:9], LARGE])
def test_a_stored_file_outlives_its_folder(value):
    write(value)
    file = Artifact.open(Path("out")).file("t")
    write(value + 1, force=True)
    shutil.rmtree("out")
    assert (pickle.loads(pickle.dumps(file)).tensors()["x"] == value).all()
    write(file, out="again")
    assert (value_of(Artifact.open(Path("again"))) == value).all()


@pytest.mark.skipif(not psutil.POSIX, reason="Windows has no descriptors")
def test_a_stored_file_keeps_only_itself_open():
    arrays = {name: {"x": LARGE + number} for number, name in enumerate("abc")}
    gc.collect()
    before = psutil.Process().num_fds()
    Destination.claim(Path("out"), "test").write({"kind": "replay"}, arrays)
    files = [Artifact.open(Path("out")).file("a") for _ in range(5)]
    assert psutil.Process().num_fds() == before + 1
    files.clear()
    assert psutil.Process().num_fds() == before


def test_versions_share_a_read_only_file_that_is_hashed_once(monkeypatch):
    write(LARGE)
    first = Artifact.open(Path(writable_copy("out")))
    monkeypatch.setattr(stored_file, "hashlib", None)
    write(first.file("t"), out="second")
    assert Artifact.open(Path("second")).file("t").sha256 == first.file("t").sha256
    assert Path("second/t.safetensors").samefile("m/t.safetensors")
    assert not any(file.stat().st_mode & 0o222 for file in Path("second").iterdir())


def test_a_large_file_that_is_written_into_is_hashed_again():
    write(LARGE)
    file = Path(writable_copy("out"), "t.safetensors")
    os.utime(file, (0, 0))
    opened = Artifact.open(Path("m"))
    with file.open("r+b") as stream:
        stream.write(b"x")
    for use in (opened.file("t").read, lambda: Artifact.open(Path("m"))):
        with pytest.raises(InputError, match="damaged"):
            use()


def test_bfloat16_and_views_are_stored_as_torch_stores_them():
    tensors = {"half": torch.randn(3, 4).bfloat16().T, "scalar": torch.tensor(3)}
    written = Destination(Path("out"), False).write({"kind": "replay"}, {"t": as_arrays(tensors)})
    assert written.file("t").read() == save({k: v.contiguous() for k, v in tensors.items()})
    torch.testing.assert_close(load_tensors(written, "t"), tensors, rtol=0, atol=0)


def test_a_model_opens_without_its_history_and_inspect_names_the_damage():
    cilkit(f"learn --data {save_vectors('v.npz', *blobs(0))} --out whole")
    Path(writable_copy("whole"), "history-1.safetensors").write_bytes(b"x")
    opened = Artifact.open(Path("m"))
    assert opened.lost == ("history-1",) and opened.has("history") and not opened.has("history-1")
    assert "history-1.safetensors is damaged" in refused("inspect m")
    Path("m/history.safetensors").unlink()
    assert set(Artifact.open(Path("m")).lost) == {"history", "history-1"}
    assert cilkit("predict --model m v.npz").out == cilkit("predict --model whole v.npz").out


def test_a_writer_that_has_seen_a_folder_spares_anothers_result_there(monkeypatch):
    own = write(np.ones(1)).closed()
    write(np.zeros(1), force=True)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for knowledge in ({"seen": {own.folder: own.digest}}, {"parents": [own]}):
        with pytest.raises(InputError, match="Another command changed"):
            write(np.full(1, 2), force=True, out="../out", **knowledge)
    assert value_of(Artifact.open(own.folder)) == 0


def test_a_failed_write_leaves_the_earlier_result_whole(monkeypatch):
    write(np.ones(1))
    before = manifest("out")

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write(np.zeros(1), force=True)
    assert manifest("out") == before and [p.name for p in Path().iterdir()] == ["out"]


def test_the_slower_of_two_writers_is_refused():
    slower = Destination.claim(Path("out"), "test")
    write(np.ones(1))
    with pytest.raises(InputError, match="Another command wrote out meanwhile"):
        slower.write({"kind": "replay"}, {})
    assert value_of(Artifact.open(Path("out"))) == 1


def test_force_spares_a_users_files():
    write(np.ones(1))
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        write(np.zeros(1), force=True)


def test_force_may_replace_the_input_model(base):
    shutil.copytree(base, "m")
    result = cilkit("slda-stream --model m --data digits --classes 5 --out m --force")
    assert result.out == "m\n" and manifest("m")["classes"] == list("012345")
