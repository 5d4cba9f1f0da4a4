"""Runs one measurement of either side, in a process of its own."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cilkit.data.sources import find_splits


@dataclass
class Sides:
    peer: str  # the Python that has Avalanche
    device: str
    folder: Path
    rounds: int

    def ours(self, task, **arguments):
        return self._measure(sys.executable, "ours", task, arguments)

    def theirs(self, task, **arguments):
        return self._measure(self.peer, "theirs", task, arguments)

    def _measure(self, python, side, task, arguments):
        given = json.dumps({"device": self.device, **arguments})
        command = [python, "-W", "ignore", "-m", f"benchmarks.speed.{side}", task, given]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        result = json.loads(done.stdout.splitlines()[-1])
        print(side, task, given, result, file=sys.stderr, flush=True)
        return result

    @cached_property
    def cifar(self) -> str:
        """CIFAR-100 in class order 1993, as arrays that both sides read."""
        arrays = {}
        for split, read in find_splits("cifar100").items():
            catalog = read()
            images = catalog.images(catalog.ordered("1993"), None)
            arrays |= {f"{split}_x": images.load().numpy(), f"{split}_y": images.labels.numpy()}
        np.savez(self.folder / "cifar100.npz", **arrays)
        return str(self.folder / "cifar100.npz")
