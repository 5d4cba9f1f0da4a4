"""What the speed and size benchmarks share: running cilkit, and recording a table."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import median

import torch

from benchmarks.tables import RESULTS, measured

# The child reports its own peak: what wait4 gives for it starts from this process's.
_WITH_PEAK = """
from cilkit.cli import main
try:
    main()
finally:
    print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@dataclass(frozen=True)
class Finished:
    out: str
    seconds: float
    gib: float  # the most resident memory


def cilkit(command: str) -> Finished:
    """A whole process, start-up included. Paths in the command must have no spaces."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _WITH_PEAK, *command.split()],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    out, _, peak = done.stdout.rpartition("VmHWM:")
    return Finished(out, time.perf_counter() - start, int(peak.split()[0]) / 2**20)


def spread(samples: list[float]) -> str:
    """The median, then the lowest and the highest."""
    places = 0 if median(samples) >= 100 else 1
    middle = f"{median(samples):,.{places}f}"
    if len(samples) == 1:
        return middle
    return f"{middle} ({min(samples):,.{places}f} to {max(samples):,.{places}f})"


def hardware(device: str) -> str:
    """The line under a table that says what it was measured on."""
    about = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", about)
    family = re.search(r"cpu family\s*: (.*)", about)
    processor = f"{name[1]} (family {family[1]})" if name and family else platform.machine()
    gpu = f"{torch.cuda.get_device_name()}, " if device == "cuda" else ""
    threads = f"{torch.get_num_threads()} of {os.cpu_count()} cores of {processor}"
    return f"{gpu}{threads}, torch {torch.__version__.partition('+')[0]}"


def record(
    name: str,
    device: str,
    header: list[str],
    rows: list[list],
    seconds: float,
    results: Path = RESULTS,
) -> None:
    """Print the table, and keep it where `tables.py` finds it."""
    table = {"hardware": hardware(device), "date": str(date.today()), "seconds": round(seconds)}
    table |= {"header": header, "rows": [[str(cell) for cell in row] for row in rows]}
    text = json.dumps(table, indent=1, ensure_ascii=False)
    (results / f"{name}-{device}.json").write_text(text + "\n", "utf-8")
    print(measured(table), flush=True)
