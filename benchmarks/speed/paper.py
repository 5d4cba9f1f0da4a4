"""Wu et al.'s CIFAR-100 50 + 50 run with exemplars, at the paper's 70 epochs a step."""

import json
import shutil

from benchmarks.measuring import cilkit
from benchmarks.speed.sides import Sides


def measure(sides: Sides):
    """One run, since it is long. It is the whole process, with evaluation and the report."""
    out = sides.folder / "paper"
    shutil.rmtree(out, ignore_errors=True)
    options = f"--preset paper --only wu --device {sides.device} --out {out}"
    seconds = cilkit(f"run examples/cifar100-2.yaml {options}").seconds
    wu = json.loads((out / "results.json").read_bytes())["methods"]["wu"]
    row = [f"{100 * wu['final']:.1f}", round(wu["seconds"]), round(seconds)]
    return ["Final top-1", "Seconds in the stages", "Seconds for the command"], [row]
