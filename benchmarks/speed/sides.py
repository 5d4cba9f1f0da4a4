"""The two sides, each in a process of its own. Only one works at a time."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cilkit.data.sources import find_splits
from cilkit.papers.training.images import images_of

# Tells glibc to keep freed memory. Avalanche's SLDA is much faster with that.
_REUSE = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


@dataclass
class Sides:
    peer: str  # the Python that has Avalanche
    device: str
    folder: Path
    rounds: int

    def __post_init__(self):
        self._processes = {}

    def ours(self, task, **arguments):
        return self._ask(sys.executable, "ours", {}, task, arguments)

    def theirs(self, task, reuse_memory=False, **arguments):
        return self._ask(self.peer, "theirs", _REUSE if reuse_memory else {}, task, arguments)

    def _ask(self, python, side, environment, task, arguments):
        key = (side, *environment)
        if key not in self._processes:
            command = [python, "-W", "ignore", "-m", f"benchmarks.speed.{side}"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self._processes[key] = subprocess.Popen(command, env=os.environ | environment, **pipes)
        process = self._processes[key]
        request = [task, {"device": self.device, **arguments}]
        print(json.dumps(request), file=process.stdin, flush=True)
        answer = process.stdout.readline()
        if not answer:
            sys.exit(f"{side} failed at {task}")
        print(side, *request, answer, end="", file=sys.stderr)
        return json.loads(answer)

    def in_turn(self, contenders: dict) -> dict:
        """Each contender's samples, from rounds in which all take a turn."""
        samples = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, measure in contenders.items():
                samples[name].append(measure())
        return samples

    @cached_property
    def cifar(self) -> str:
        """CIFAR-100 in class order 1993, as arrays that both sides read."""
        arrays = {}
        for split, read in find_splits("cifar100").items():
            catalog = read()
            images = images_of(catalog, catalog.ordered("1993"), None)
            arrays |= {f"{split}_x": images.load().numpy(), f"{split}_y": images.labels.numpy()}
        np.savez(self.folder / "cifar100.npz", **arrays)
        return str(self.folder / "cifar100.npz")
