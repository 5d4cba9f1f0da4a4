"""The commands that need no torch, as whole processes."""

from benchmarks.measuring import cilkit, spread
from benchmarks.speed.sides import Sides


def measure(sides: Sides):
    model = sides.folder / "digits"
    cilkit(f"train-base --data digits --preset smoke --out {model} --force")
    commands = {"--help": "--help", "--version": "--version", "inspect": f"inspect {model}"}
    rows = [
        [f"`{name}`", spread([1000 * cilkit(words).seconds for _ in range(sides.rounds)])]
        for name, words in commands.items()
    ]
    return ["Command", "Milliseconds"], rows
