"""`make bench`: cilkit beside a script and Avalanche. It fills docs/benchmarks.md."""

import argparse
import os
import time
from importlib import import_module
from pathlib import Path

import torch

from benchmarks import tables
from benchmarks.measuring import record
from benchmarks.speed.sides import Sides

PARTS = ("everyday", "step", "slda", "accuracy", "large", "learn")
_ONLY_ON = dict.fromkeys(("everyday", "accuracy"), "cpu")
_ONLY_ON |= dict.fromkeys(("large", "learn"), "cuda")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--peer", help="a Python that has avalanche-lib; everyday needs none")
parser.add_argument("--only", nargs="+", choices=PARTS)
parser.add_argument("--device", choices=("cpu", "cuda"))
parser.add_argument("--threads", type=int, default=torch.get_num_threads())
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--out", type=Path, default=Path("runs/bench"))
parser.add_argument("--results", type=Path, default=tables.RESULTS)
given = parser.parse_args()

os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(given.threads)
torch.set_num_threads(given.threads)
given.out.mkdir(parents=True, exist_ok=True)
device = given.device or ("cuda" if torch.cuda.is_available() else "cpu")
sides = Sides(given.peer, device, given.out, given.rounds)
suitable = [part for part in PARTS if _ONLY_ON.get(part, device) == device]
for part in given.only or suitable:
    start = time.perf_counter()
    header, rows = import_module(f"benchmarks.speed.{part}").measure(sides)
    record(f"speed-{part}", device, header, rows, time.perf_counter() - start, given.results)
tables.rewrite()
