"""CIFAR-100 50 + 50 with 2,000 exemplars: how soon cilkit has what Avalanche has in 40 minutes."""

import json
from dataclasses import dataclass
from statistics import median

from benchmarks.measuring import cilkit, spread
from benchmarks.speed.sides import Sides
from cilkit.networks.runtime.device import Runtime

SECONDS = 2400
# The epochs of train-base and of increment, tried in this order until Avalanche is matched.
_EPOCHS = ((1, 1), (2, 1), (3, 2), (5, 3), (10, 6), (20, 12), (40, 24), (80, 48))


@dataclass(frozen=True)
class Run:
    seconds: float  # of both whole commands
    top1: float


def avalanche(sides: Sides, recipe: str) -> dict:
    """Kept in the folder, so that a second call need not wait for it again."""
    kept = sides.folder / f"avalanche-{recipe}-{sides.device}.json"
    if not kept.exists():
        workers = 8 if sides.device == "cuda" else 0
        options = {"seconds": SECONDS, "channels_last": True, "workers": workers}
        result = sides.theirs(
            "accuracy", reuse_memory=True, data=sides.cifar, recipe=recipe, **options
        )
        kept.write_text(json.dumps(result))
    return json.loads(kept.read_text())


def _run(sides: Sides, backbone: str, precision: str, epochs: tuple[int, int], seed: int) -> Run:
    base_epochs, increment_epochs = epochs
    first = sides.folder / "first"
    both = sides.folder / "both"
    how = f"--data cifar100 --device {sides.device} --precision {precision}"
    learn = f"{how} --preset quick --seed {seed} --force"
    steps = (
        f"train-base {learn} --backbone {backbone} --class-order 1993 --classes 0-49 "
        f"--memory 2000 --epochs {base_epochs} --out {first}",
        f"increment {learn} --model {first} --classes 50-99 --epochs {increment_epochs} "
        f"--out {both}",
    )
    seconds = sum(cilkit(command).seconds for command in steps)
    top1 = json.loads(cilkit(f"eval {how} --model {both} --json").out)["top1"]
    print(backbone, precision, epochs, seed, round(seconds), top1, flush=True)
    return Run(seconds, top1)


def _our_row(sides: Sides, backbone: str, precision: str, seeds: int, goal: float) -> list:
    """The fewest epochs whose median top-1 reaches the goal, within Avalanche's time."""
    for epochs in _EPOCHS:
        first = _run(sides, backbone, precision, epochs, seed=0)
        runs = [first]
        if first.top1 >= goal:
            runs += [_run(sides, backbone, precision, epochs, seed) for seed in range(1, seeds)]
        seconds = [run.seconds for run in runs]
        reached = median(run.top1 for run in runs) >= goal
        if reached or median(seconds) > SECONDS:
            break
    sooner = f"{SECONDS / median(seconds):.1f}" if reached else "not reached"
    top1 = spread([100 * run.top1 for run in runs])
    shown_epochs = ", ".join(map(str, epochs))
    return ["cilkit", backbone, precision, shown_epochs, top1, spread(seconds), sooner]


def measure(sides: Sides):
    theirs = {recipe: avalanche(sides, recipe) for recipe in ("replay", "icarl")}
    goal = max(result["top1"] for result in theirs.values())
    rows = []
    for recipe, result in theirs.items():
        epochs = f"{result['images'] / 25_000:.0f} in all"
        top1 = f"{100 * result['top1']:.1f}"
        rows.append([f"Avalanche, {recipe}", "ResNet-32", "fp32", epochs, top1, SECONDS, ""])
    fastest = Runtime.choose(sides.device).precision
    rows.append(_our_row(sides, "resnet32", "fp32", 1, goal))
    if fastest != "fp32":
        rows.append(_our_row(sides, "wide", "fp32", 1, goal))
    rows.append(_our_row(sides, "wide", fastest, sides.rounds, goal))
    return ["Side", "Network", "Precision", "Epochs", "Top-1", "Seconds", "Times sooner"], rows
