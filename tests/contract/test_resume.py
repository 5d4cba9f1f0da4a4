"""An interrupted stage, resumed, ends as an unbroken one does."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import REPOSITORY, blobs, cilkit, manifest, photo_tree, refused, save_vectors

from cilkit.errors import InputError
from cilkit.features.resuming import SavedFeatures
from cilkit.networks.runtime.checkpoint import Checkpoint
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.methods import METHODS

SMALL = "--data digits --per-class 8 --epochs 2 --batch-size 32 --preset smoke"
BASE = f"train-base {SMALL} --classes 0-4 --memory 10"
STREAM = "slda-stream --data v.npz --eval-every 25 --eval-data v.npz"
TRAINING = [name for name in METHODS if name != "anchor"]
COMMANDS = [
    BASE,
    "train-gan --data digits --per-class 8 --preset smoke",
    "sample --gan {gan} --model {base} --draws 1000",
    *(f"increment --model {{memory}} {SMALL} --classes 5-6 --method {name}" for name in TRAINING),
    "increment --model {memory} --data digits --classes 5-9",  # anchor only measures: three batches
    f"increment --model {{base}} --replay {{replay}} {SMALL} --classes 5-6 --lambda 0.5,0.9",
    f"increment --model {{memory}} {SMALL} --classes 5-6 --config eager.yaml",
    "train-gan --data digits --classes 0-4 --per-class 8 --preset smoke --guide {base}",
    "keep-exemplars --model {base} --data digits --memory 20",
    *(f"{STREAM} --head {name}" for name in STREAMING_HEADS),
    "learn --model {learnt} --data digits --classes 3-9 --per-class 12",
    f"{STREAM} --covariance plastic --base-classes 0-1",
    "slda-stream --model {base} --data digits --per-class 1 --head finetune --layers all",
]


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps of every loop, and presses Ctrl-C at the one called `stop`."""
    state = {"done": 0, "stop": None}
    loop, add = Checkpoint.loop, SavedFeatures.add

    def counted(steps):
        for step in steps:
            if state["done"] == state["stop"]:
                state["stop"] = None
                raise KeyboardInterrupt
            yield step
            state["done"] += 1

    def add_as_a_step(saved, embedded):
        for batch in counted([embedded]):
            add(saved, batch)

    monkeypatch.setattr(Checkpoint, "loop", lambda *arguments: counted(loop(*arguments)))
    monkeypatch.setattr(SavedFeatures, "add", add_as_a_step)
    return state


def interrupt(steps, command, after):
    steps.update(done=0, stop=after)
    assert "--resume" in cilkit(f"{command} --checkpoint-every 0", code=130).err


def outcome(path):
    stored = manifest(path)
    del stored["metrics"]["seconds"]
    del stored["checksum"]
    for record in stored.get("step_records", []):
        del record["date"]
    return stored


@pytest.mark.parametrize("command", COMMANDS)
def test_it_ends_the_same_and_repeats_no_step(
    command, steps, base, with_memory, weak_gan, weak_replay, learnt, eager
):
    save_vectors("v.npz", *blobs(0))
    command = command.format(
        base=base, memory=with_memory, gan=weak_gan, replay=weak_replay, learnt=learnt
    )
    steps["done"] = 0
    cilkit(f"{command} --out unbroken")
    total = steps["done"]

    # Stop after a third of the steps, and again before the last.
    first = max(1, total // 3)
    interrupt(steps, f"{command} --out resumed", first)
    assert not Path("resumed").exists()
    interrupt(steps, f"{command} --out resumed --resume", total - first - 1)

    steps["done"] = 0
    assert "Resuming" in cilkit(f"{command} --out resumed --resume").err
    assert steps["done"] == 1
    assert outcome("resumed") == outcome("unbroken")
    assert not list(Path().glob(".cilkit*"))


def test_other_settings_or_edited_photos_are_not_resumed(steps):
    command = f"train-base --data {photo_tree('photos', count=2)} --epochs 3 --out m"
    interrupt(steps, command, 2)
    assert "other settings" in refused(f"{command} --resume --lr 0.01")
    photo_tree("photos", ["red"], count=1, seed=1)
    assert "other settings" in refused(f"{command} --resume")


def test_a_damaged_checkpoint_is_named_and_can_be_dropped(steps):
    interrupt(steps, f"{BASE} --out m", 2)
    (state,) = Path().glob(".cilkit*/state")
    state.write_bytes(state.read_bytes()[:-9])
    assert "is damaged" in refused(f"{BASE} --out m --resume")
    assert "Starting again" in cilkit(f"{BASE} --out m").err


def test_it_resumes_without_an_out(steps):
    interrupt(steps, BASE, 2)
    done = cilkit(f"{BASE} --resume")
    assert "Resuming" in done.err and list(Path("runs").iterdir()) == [Path(done.out.strip())]


def test_a_finished_update_in_place_is_not_learnt_twice():
    save_vectors("v.npz", *blobs(0))
    cilkit("slda-stream --data v.npz --classes 0-1 --out m")
    update = "slda-stream --model m --data v.npz --classes 2-3 --out m --force --resume"
    cilkit(update)
    once = manifest("m")
    for precision in ("fp32", "bf16"):
        assert "already finished" in cilkit(f"{update} --precision {precision}").err
    assert manifest("m") == once
    cilkit(update.replace("--model m", ""))
    assert manifest("m")["classes"] == ["c", "d"]


def test_resume_is_not_force(base):
    cilkit(f"{BASE} --out m")
    assert "--force" in refused(f"{BASE} --out m --resume --seed 1")


def test_real_kills_in_every_stage():
    command = [sys.executable, REPOSITORY / "benchmarks/resumes.py", "--kills", "9"]
    shown = subprocess.check_output(command, text=True)
    assert shown.startswith("9 kills") and " 0 resumed" not in shown


def test_real_kills_inside_the_everyday_writes():
    command = [sys.executable, REPOSITORY / "benchmarks/kills.py", "--kills", "9", "--no-server"]
    assert subprocess.check_output(command, text=True).startswith("9 kills")


def test_a_checkpoint_with_another_number_of_steps_is_refused():
    list(Checkpoint(Path("kept")).loop("Training", 12, 45, []))
    resumed = Checkpoint(Path("kept"))
    assert resumed.load()
    with pytest.raises(InputError, match="another number of processes"):
        list(resumed.loop("Training", 11, 45, []))
