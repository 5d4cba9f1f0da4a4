"""Two real processes on loopback give what one gives."""

import contextlib
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import torch
from support import (
    COLOURS,
    Result,
    blobs,
    cilkit,
    manifest,
    paint,
    photo_tree,
    refused,
    save_vectors,
    top1,
)

from cilkit.networks.tensors import load_tensors
from cilkit.runtime import ranks
from cilkit.storage.artifact import Artifact

LAUNCH = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
# Starting torch takes longer than these commands, so one launch runs several.
SERIES = """
import json, sys
from cilkit import cli
from cilkit.networks.runtime import distributed
from cilkit.runtime import ranks
distributed.join()
distributed.join = distributed.leave = lambda: None
for command in json.loads(sys.argv[1]):
    try:
        cli.main(command.split())
    except SystemExit as stopped:
        if stopped.code:
            raise
    if ranks.leads():
        print("-- done", flush=True)
        print("-- done", file=sys.stderr, flush=True)
"""

RECIPE_OF_BASE = "--data digits --epochs 5 --batch-size 64"
UPDATE = f"increment {RECIPE_OF_BASE} --classes 5-9 --method wu --per-class 31"
SMALL = "--data digits --per-class 9 --preset smoke"
ON_VECTORS = "train-base --data v.npz --epochs 9 --batch-size 7 --device cpu"
KILLED = "train-base --data digits --per-class 6 --epochs 4 --batch-size 20 --device cpu"


def start(*arguments, processes=2):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [*LAUNCH, f"--nproc-per-node={processes}", *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def together(commands, processes=2, stdin=""):
    """Run these commands in one launch. Gives a `Result` under each one's key."""
    Path("series.py").write_text(SERIES)
    launcher = start("series.py", json.dumps(list(commands.values())), processes=processes)
    out, err = launcher.communicate(stdin, timeout=600)
    assert launcher.returncode == 0, err
    parts = zip(commands, out.split("-- done\n"), err.split("-- done\n"), strict=False)
    return {name: Result(0, printed, said) for name, printed, said in parts}


def kill_the_second_process(command):
    """Start the command in two processes, and kill one as soon as there is a checkpoint."""
    launcher = start("-m", "cilkit", *command.split(), "--checkpoint-every=0")
    while not list(Path().glob(".cilkit*/state")):
        assert launcher.poll() is None, launcher.communicate()[1]
        time.sleep(0.02)
    workers = psutil.Process(launcher.pid).children()
    (second,) = (worker for worker in workers if worker.environ()["RANK"] == "1")
    second.send_signal(signal.SIGKILL)
    out, err = launcher.communicate(timeout=120)
    return Result(launcher.returncode, out, err)


def sharded_commands(base, gan, learnt):
    # 1,442 training images are 6 batches, 355 test images 2, and 700 draws 3, each with a rest.
    return {
        "exact": f"slda-stream --model {base} --data digits --classes 3-9 --out exact",
        "plastic": f"slda-stream --model {base} --data digits --classes 3-6 --covariance plastic "
        "--out plastic",
        "learnt": f"learn --model {learnt} --data digits --classes 3-6 --out learnt",
        "replay": f"sample --gan {gan} --model {base} --draws 700 --out replay",
        "colours": f"slda-stream --model {base} --data photos --skip-bad --out colours "
        "--feature-cache features.db",
        "eval": "eval --json --model exact --data digits --split train",
        "predict": "predict --model colours --skip-bad photos/red",
    }


def write_inputs():
    photo_tree("photos", COLOURS, 15)
    Path("photos/red/damaged.png").write_bytes(b"no image")
    save_vectors("v.npz", *blobs(0, count=31))


@dataclass
class Launch:
    folder: Path
    killed: Result
    left_a_result: bool  # whether the killed command did
    results: dict[str, Result]


@pytest.fixture(scope="module")
def two(in_turn, base, weak_gan, learnt):
    """What two processes make of the commands that the tests below compare with one process."""
    commands = sharded_commands(base, weak_gan, learnt)
    commands["eval"] = commands["eval"].replace("--model exact", "--model -")
    commands |= {
        "first": f"train-base {RECIPE_OF_BASE} --classes 0-4 --memory 100 --out first",
        "second": f"{UPDATE} --model first --out second",
        "gem": f"increment {SMALL} --classes 5-9 --model first --method gem --out gem",
        "end-to-end": f"increment {SMALL} --classes 5-9 --model first --method end-to-end",
        "gan": f"train-gan {SMALL} --classes 0-4 --out gan",
        "vectors": f"{ON_VECTORS} --out vectors",
        "resumed": f"{KILLED} --out resumed --resume",
        "unbroken": f"{KILLED} --out unbroken",
    }
    with in_turn("two-processes") as folder:
        if not folder.exists():
            folder.mkdir()
            with contextlib.chdir(folder):
                write_inputs()
                killed = kill_the_second_process(f"{KILLED} --out resumed")
                outcome = (killed, Path("resumed").exists(), together(commands, stdin="exact\n"))
                Path("outcome").write_bytes(pickle.dumps(outcome))
        return Launch(folder, *pickle.loads((folder / "outcome").read_bytes()))


def assert_same_tensors(one, other, name):
    ours = load_tensors(Artifact.open(Path(one)), name)
    theirs = load_tensors(Artifact.open(Path(other)), name)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)


def paths_and_labels(result):
    return [line.split()[:2] for line in result.out.splitlines()]


def test_uneven_shards_give_the_result_of_one_process(two, base, weak_gan, learnt):
    write_inputs()
    commands = sharded_commands(base, weak_gan, learnt)
    alone = {name: cilkit(command) for name, command in commands.items()}

    for name in ("exact", "plastic", "learnt", "replay", "colours"):
        assert two.results[name].out == f"{name}\n"
    for name in ("colours", "predict"):
        assert two.results[name].err.count("damaged.png") == 1
    for name in ("exact", "plastic", "learnt", "colours"):
        assert_same_tensors(name, two.folder / name, "head")
    for part in ("replay", "validation"):
        assert_same_tensors("replay", two.folder / "replay", part)

    scores = two.results["eval"].json
    expected = alone["eval"].json
    assert scores["count"] == 1442
    assert scores == expected | {"ece": pytest.approx(expected["ece"], abs=1e-3)}
    assert paths_and_labels(two.results["predict"]) == paths_and_labels(alone["predict"])


def test_training_is_as_accurate_as_in_one_process(two, base):
    first = two.folder / "first"
    cilkit(f"{UPDATE} --model {first} --out alone")
    assert top1(first) >= top1(base) - 0.02
    assert top1(two.folder / "second") >= max(0.9, top1("alone") - 0.03)


def test_each_image_is_counted_once(two, base):
    counts = load_tensors(Artifact.open(two.folder / "first"), "statistics")["counts"]
    assert counts.sum() == manifest(base)["metrics"]["images"]
    assert manifest(two.folder / "gan")["metrics"]["images"] == 45


def test_a_step_averages_the_gradients_of_uneven_shares(two):
    """Without batch norm or augmentation, two processes must follow one exactly."""
    shutil.copy(two.folder / "v.npz", "v.npz")
    cilkit(f"{ON_VECTORS} --out alone")
    ours = manifest("alone")["metrics"]["losses"]
    theirs = manifest(two.folder / "vectors")["metrics"]["losses"]
    # Only the first shuffle is the same: each step then draws a seed for its processes.
    assert ours[0] == pytest.approx(theirs[0], rel=1e-5)


def test_after_one_process_is_killed_resume_finishes_as_if_unbroken(two):
    assert two.killed.code != 0
    assert two.killed.out == ""
    assert not two.left_a_result

    assert two.results["resumed"].out == "resumed\n"
    assert two.results["resumed"].err.count("Resuming") == 1
    assert "Resuming" not in two.results["unbroken"].err
    assert manifest(two.folder / "resumed")["files"] == manifest(two.folder / "unbroken")["files"]
    assert not list(two.folder.glob(".cilkit*"))


def test_machines_with_different_images_are_refused_in_one_message():
    for rank in (0, 1):
        photo_tree(f"{rank}/photos", ["red", "blue"], 3)
    paint(Path("1/photos/red/0.png"), COLOURS["red"], 0, side=30)
    program = f"cd $RANK && exec {sys.executable} -m cilkit train-base --data photos"
    launcher = start("--no-python", "sh", "-c", program)
    out, err = launcher.communicate(timeout=120)
    assert launcher.returncode and not out
    assert err.count("Error: The processes differ in their image files") == 1


def test_a_batch_too_small_for_the_processes_is_refused(monkeypatch):
    monkeypatch.setattr(ranks, "count", lambda: 2)
    assert "2 processes need 4 images a batch" in refused("train-base --data digits --batch-size 3")


@pytest.mark.parametrize("rank", ["0", "1"])
def test_only_the_first_process_runs_a_command_that_cannot_be_shared(base, monkeypatch, rank):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "any")
    monkeypatch.setenv("RANK", rank)
    assert bool(cilkit(f"inspect {base}").out) == (rank == "0")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_nccl_carries_the_gradients_when_each_process_has_a_gpu():
    command = "train-base --data digits --epochs 5 --batch-size 64 --out m"
    together({"train": command}, processes=torch.cuda.device_count())
    assert manifest("m")["device"] == "cuda" and top1("m") > 0.95
