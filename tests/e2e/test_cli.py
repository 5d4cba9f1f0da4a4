"""What holds for the command line as a whole: help, encodings, and running out of memory."""

import errno
import io
import json
import os
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
import torch
import typer
from support import REPOSITORY, blobs, cilkit, manifest, refused, save_vectors

from cilkit.cli import app, main
from cilkit.errors import InputError

COMMANDS = typer.main.get_command(app).commands


def in_encoding(encoding, command):
    """The bytes that a command prints on stdout and stderr, when both are strict about them."""
    out = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    err = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit):
        main(command.split())
    return out.buffer.getvalue(), err.buffer.getvalue()


def test_help_lists_the_everyday_commands_first():
    shown = cilkit("--help").out
    order = ["Everyday", "learn", "predict", "Streaming and training", "train-base", "report"]
    positions = [shown.index(f" {word} ") for word in order]
    assert positions == sorted(positions)


def test_help_version_and_looking_at_a_model_load_no_torch(shop):
    commands = ["--help", "--version", f"inspect {shop}", f"classes --model {shop}"]
    commands += [f"{name} --help" for name in COMMANDS]
    program = f"""
import sys
sys.modules["torch"] = None
from cilkit.cli import app
for command in {commands!r}:
    assert not app(command.split(), standalone_mode=False), command
"""
    shown = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert shown.count("Usage:") == len(COMMANDS) + 1
    assert "yellow" in shown


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_help_can_be_printed_in_any_encoding(encoding):
    for command in ["", *COMMANDS]:
        shown, _ = in_encoding(encoding, f"{command} --help")
        assert b"Usage:" in shown
        assert b"\\u" not in shown, command


@pytest.mark.parametrize(("encoding", "cafe"), [("ascii", b"caf\\xe9"), ("cp1252", b"caf\xe9")])
def test_a_name_that_the_encoding_lacks_is_escaped(encoding, cafe):
    save_vectors("v.npz", *blobs(0, classes=2), names=["café", "猫"])
    cilkit("slda-stream --data v.npz --out m")
    for command in ("predict v.npz --model", "classes --model", "inspect"):
        shown, _ = in_encoding(encoding, f"{command} m")
        assert cafe in shown and b"\\u732b" in shown, command
    shown, _ = in_encoding(encoding, "classes --model m --json")
    assert json.loads(shown)["classes"] == ["café", "猫"]
    _, message = in_encoding(encoding, "inspect 犬")
    assert message.startswith(b"Error: ") and b"\\u72ac" in message


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_path_that_is_no_utf8_is_printed_as_its_own_bytes():
    save_vectors("v.npz", *blobs(0))
    name = os.fsdecode(b"caf\xe9")
    shown, _ = in_encoding("utf-8", f"slda-stream --data v.npz --out {name}")
    assert shown == b"caf\xe9\n"


def wrapped_memory_error(*_):
    raise InputError("Cannot load the backbone.") from MemoryError()


@pytest.mark.parametrize(
    ("failure", "whose"),
    [
        (lambda *_: torch.empty(2**60, dtype=torch.uint8), "The computer"),
        (lambda *_: bytearray(2**60), "The computer"),
        (wrapped_memory_error, "The computer"),
        (OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)), "The computer"),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."), "The GPU"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublas"), "The GPU"),
    ],
)
def test_running_out_of_memory_ends_in_one_message(failure, whose):
    with mock.patch("cilkit.papers.stages.slda_stream.slda_stream", side_effect=failure):
        result = cilkit("slda-stream --data digits", code=1)
    assert re.fullmatch(f"Error: {whose} ran out of memory.*--batch-size.*\n", result.err)
    assert result.out == ""


def test_a_users_text_is_not_taken_for_running_out_of_memory():
    assert "std::bad_alloc does not exist" in refused("inspect std::bad_alloc")


def test_a_bug_keeps_its_traceback():
    bug = RuntimeError("shapes differ")
    with (
        mock.patch("cilkit.papers.stages.slda_stream.slda_stream", side_effect=bug),
        pytest.raises(RuntimeError, match="shapes differ"),
    ):
        main(["slda-stream", "--data", "digits"])


def test_a_flag_overrides_the_config_file_which_overrides_the_preset():
    save_vectors("v.npz", *blobs(0))
    Path("c.yaml").write_text("batch-size: 7\nlr: 0.002")
    cilkit("train-base --data v.npz --preset smoke --config c.yaml --lr 0.001 --out m")
    used = manifest("m")["settings"]
    assert (used["epochs"], used["batch_size"], used["lr"]) == (1, 7, 0.001)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train-base --data v.npz --checkpoint-every -1", "--checkpoint-every cannot be -1"),
        ("train-base --data v.npz --per-class 0", "--per-class cannot be 0"),
        ("slda-stream --data v.npz --fit stretch", "'crop', 'pad' or 'squash'"),
        ("train-base --data v.npz --pixel-range 9-1", "lower value first"),
        ("keep-exemplars --model m --data digits", "Missing option '--memory'"),
        ("run e.yaml --dry-run --per-class 0", "per_class cannot be 0"),
    ],
)
def test_a_wrong_flag_is_refused(command, cause):
    save_vectors("v.npz", *blobs(0))
    Path("e.yaml").write_text((REPOSITORY / "examples/digits.yaml").read_text())
    assert cause in refused(command)
