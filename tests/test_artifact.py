import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from conftest import cilkit, manifest, refused

from cilkit.artifact import Destination
from cilkit.errors import InputError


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
        ({"format_version": 2}, "Upgrade"),
        ({"files": {"../x": ""}}, "outside"),
        ({"format": 1}, "not cilkit's"),
    ],
)
def test_foreign_manifests_are_refused(base, change, message):
    shutil.copytree(base, "m")
    Path("m/manifest.json").write_text(json.dumps(manifest(base) | change))
    assert message in refused("inspect m")


def test_a_failed_write_leaves_the_earlier_result_whole(monkeypatch):
    write(torch.ones(1))
    before = manifest("out")

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write(torch.zeros(1), force=True)
    assert manifest("out") == before and [p.name for p in Path().iterdir()] == ["out"]


def test_the_slower_of_two_writers_is_refused():
    slower = Destination.claim(Path("out"), "test")
    write(torch.ones(1))
    with pytest.raises(InputError, match="exists"):
        slower.write({"kind": "replay"}, {})
    assert manifest("out")["kind"] == "gan"


def test_force_spares_a_users_files():
    write(torch.ones(1))
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        write(torch.zeros(1), force=True)


def test_force_may_replace_the_input_model(base):
    shutil.copytree(base, "m")
    result = cilkit("slda-stream --model m --data digits --classes 5 --out m --force")
    assert result.out == "m\n" and manifest("m")["classes"] == list("012345")
