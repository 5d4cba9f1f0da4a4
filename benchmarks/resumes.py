"""Kill cilkit at seeded random moments of the stages that train, and check that nothing is lost.

After each kill, the output must be the earlier result or the finished one, and the same command
with --resume must end with the tensors of an unbroken run.

Usage: python benchmarks/resumes.py [--kills 100] [--seed 0]
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from cilkit.cli import main
from cilkit.storage.artifact import MANIFEST, Artifact

OLD = "--data digits --classes 0-4 --per-class 30"
NEW = "--data digits --classes 5-9 --per-class 30"
# Each stage's input is the unbroken result of an earlier one.
STAGES = {
    "base": f"train-base {OLD} --epochs 3 --batch-size 25 --memory 40",
    "gan": f"train-gan {OLD} --steps 30 --preset smoke",
    "replay": "sample --gan gan --model base --draws 3000 --top-k 10",
    "biased": f"increment --model base --replay replay {NEW} --epochs 2 --lambda 0.5,0.9",
    "final": "calibrate-beta --model biased",
    "kept": "keep-exemplars --model base --data digits --memory 20",
    "stream": "slda-stream --model base --data digits --classes 5-7 --eval-every 100",
    "in-place": "slda-stream --model out --data digits --classes 8-9",
    "renamed": "classes --model final --rename 0=zero --remove 9",
}
# What lies at --out when a stage starts, if not `base`. A stage may update it in place.
EARLIER = {"base": "gan", "in-place": "stream"}
# Nothing to resume: they are simply run again.
INSTANT = ("calibrate-beta", "classes")

# Forked from a process that has imported torch, so that kills land in the work and not in start-up.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["cilkit.api", "cilkit.cli", "torch._dynamo", "sklearn.datasets"])


def child(folder: Path, arguments: list[str], started) -> None:
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    sys.stdout = sys.stderr = Path("log").open("w")  # noqa: SIM115
    started.send(True)
    main(arguments)


def start(folder: Path, command: str, resume: bool = False) -> multiprocessing.Process:
    arguments = [*command.split(), "--out", "out", "--force"]
    if arguments[0] not in INSTANT:
        arguments += ["--checkpoint-every", "0"]
        if resume:
            arguments.append("--resume")
    listener, started = processes.Pipe()
    process = processes.Process(target=child, args=(folder, arguments, started))
    process.start()
    listener.recv()
    return process


def finish(folder: Path, process: multiprocessing.Process) -> None:
    process.join()
    if process.exitcode:
        sys.exit(f"A run failed:\n{(folder / 'log').read_text()}")


def content(artifact: Path) -> dict:
    """All that decides the answers. Opening the artifact checks every hash."""
    Artifact.open(artifact)
    manifest = json.loads((artifact / MANIFEST).read_bytes())
    return {key: manifest.get(key) for key in ("files", "steps", "confidence")}


def reset(folder: Path, stage: str) -> dict | None:
    """Put an earlier result where the stage will write."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    earlier = folder / EARLIER.get(stage, "base")
    return content(shutil.copytree(earlier, folder / "out")) if earlier.exists() else None


def survive(folder: Path, kills: int, seed: int) -> Counter:
    """Exit with a message at the first loss, or else count what happened."""
    seconds = {}
    expected = {}
    tally = Counter()
    for stage, command in STAGES.items():
        reset(folder, stage)
        process = start(folder, command)
        began = time.monotonic()
        finish(folder, process)
        seconds[stage] = time.monotonic() - began
        expected[stage] = content((folder / "out").rename(folder / stage))

    chance = random.Random(seed)
    stages = cycle(STAGES)
    while tally["kills"] < kills:
        stage = next(stages)
        how = chance.choice([signal.SIGKILL] * 3 + [signal.SIGINT])
        while True:  # a run that beats its signal does not count
            earlier = reset(folder, stage)
            process = start(folder, STAGES[stage])
            process.join(chance.random() * seconds[stage])
            if process.is_alive():
                os.kill(process.pid, how)
            process.join()
            if process.exitcode:
                break
        left = content(folder / "out")
        if left not in (earlier, expected[stage]):
            sys.exit(f"After {how.name} in {stage}, the output is neither the old nor the new.")
        finish(folder, start(folder, STAGES[stage], resume=True))
        if content(folder / "out") != expected[stage]:
            sys.exit(f"After {how.name} in {stage}, the resumed result differs.")
        leftovers = list(folder.glob(".cilkit-*"))
        if leftovers:
            sys.exit(f"After {how.name} in {stage}, {leftovers[0].name} was left behind.")
        tally.update(["kills", how.name])
        tally["after the result was in place"] += left != earlier
        tally["resumed from a checkpoint"] += "Resuming" in (folder / "log").read_text()
    if any(content(folder / stage) != expected[stage] for stage in STAGES):
        sys.exit("An input changed.")
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        counts = survive(Path(scratch), asked.kills, asked.seed)
    print(*(f"{count} {what}" for what, count in counts.items()), sep=", ")
    print(f"Nothing lost or corrupt, and every resume matched. {time.monotonic() - began:.0f} s")
