import contextlib
import hashlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import cilkit, manifest, refused

from cilkit.errors import DivergedError, InputError
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination


def write(value, force=False):
    return Destination.claim(Path("out"), "test", force).write({"kind": "gan"}, {"t": {"x": value}})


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
    head = Path(shutil.copytree(base, "m"), "head.safetensors")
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
    shutil.copytree(base, "m")
    Path("m/manifest.json").write_text(json.dumps(manifest(base) | change))
    assert message in refused("inspect m")


def test_no_flipped_bit_in_a_manifest_changes_its_meaning(shop):
    file = Path(shutil.copytree(shop, "m"), "manifest.json")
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
    file = Path(shutil.copytree(shop, "m"), "manifest.json")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert cilkit("inspect m --json").json == manifest(shop)


def test_a_manifest_past_the_limits_is_refused():
    Path("m").mkdir()
    Path("m/manifest.json").write_text("[" * 10**6)
    assert "over 32 levels" in refused("inspect m")
    os.truncate("m/manifest.json", 2**26 + 1)
    assert "64 MiB" in refused("inspect m")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_no_tensor_is_saved_unless_it_is_finite(value):
    with pytest.raises(DivergedError):
        write(np.array([1, value]))
    assert not list(Path().iterdir())


def test_a_kill_between_the_two_renames_leaves_the_earlier_result():
    write(np.ones(1))
    before = manifest("out")
    program = """
import os, pathlib
from cilkit.storage.destination import Destination
rename = os.rename
os.rename = lambda old, new: (rename(old, new), str(new).endswith(".replaced") and os._exit(9))
Destination.claim(pathlib.Path("out"), "test", force=True).write({"kind": "replay"}, {})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert not Path("out").exists()
    assert cilkit("inspect out --json").json == before


def test_racing_writers_leave_one_whole_result():
    def overwrite(number):
        for _ in range(30):
            with contextlib.suppress(InputError):  # a loser never sees the system's bare error
                place = Destination.claim(Path("out"), "test", force=True)
                files = {f"{name}.txt": bytes([number]) for name in "abc"}
                place.write({"kind": "gan", "writer": number}, {}, files)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(overwrite, range(3)))
    writer = Artifact.open(Path("out")).stored["writer"]
    assert [file.read_bytes() for file in Path("out").glob("*.txt")] == [bytes([writer])] * 3


@pytest.mark.parametrize("listings_before", [0, 1])
def test_a_claim_outlives_another_writer_moving_the_result_aside(listings_before, monkeypatch):
    write(np.ones(1))
    iterdir, listings = Path.iterdir, itertools.count()

    def moved_aside_first(folder):
        if next(listings) == listings_before:
            folder.rename("aside")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", moved_aside_first)
    write(np.zeros(1), force=True)
    assert Artifact.open(Path("aside")).tensors("t")["x"] == 1
    assert Artifact.open(Path("out")).tensors("t")["x"] == 0


def test_a_winner_that_tidies_up_spares_its_result_in_a_rivals_hands(monkeypatch):
    published, moved_aside, tidied = threading.Event(), threading.Event(), threading.Event()
    rename = Path.rename

    def rename_in_turn(old, new):
        renamed = rename(old, new)
        if new.name == "out" and not published.is_set():
            published.set()
            assert moved_aside.wait(60)
        elif new.suffix == ".replaced":
            moved_aside.set()
            assert tidied.wait(60)
        return renamed

    def rival():
        assert published.wait(60)
        write(np.zeros(1), force=True)

    monkeypatch.setattr(Path, "rename", rename_in_turn)
    with ThreadPoolExecutor(1) as pool:
        loser = pool.submit(rival)
        write(np.ones(1))
        tidied.set()
        with pytest.raises(InputError, match="its result stays"):
            loser.result()
    assert Artifact.open(Path("out")).tensors("t")["x"] == 1
    assert [path.name for path in Path().iterdir()] == ["out"]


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
    assert manifest("out")["kind"] == "gan"


def test_force_spares_a_users_files():
    write(np.ones(1))
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        write(np.zeros(1), force=True)


def test_force_may_replace_the_input_model(base):
    shutil.copytree(base, "m")
    result = cilkit("slda-stream --model m --data digits --classes 5 --out m --force")
    assert result.out == "m\n" and manifest("m")["classes"] == list("012345")


def test_an_update_in_place_does_not_undo_one_that_finished_meanwhile():
    write(np.ones(1))
    parent, slower = Artifact.open(Path("out")), Destination.claim(Path("out"), "test", True)
    write(np.zeros(1), force=True)
    with pytest.raises(InputError, match="meanwhile"):
        slower.write({"kind": "replay"}, {}, parents=[parent])
    assert Artifact.open(Path("out")).tensors("t")["x"] == 0
