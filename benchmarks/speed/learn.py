"""The photos that `learn` takes in a second, on `best` and `fast`."""

from functools import partial

from benchmarks.measuring import spread
from benchmarks.speed.photos import flowers
from benchmarks.speed.sides import Sides
from cilkit.settings.backbones import ALIASES

FEW = 20  # enough for two classes
ADDED = {"cuda": 1000, "cpu": 20}


def measure(sides: Sides):
    """The rates are those of the photos that a larger folder adds, so they leave out the start."""
    added = ADDED[sides.device]
    few, many = flowers(sides, FEW), flowers(sides, FEW + added)

    def seconds(alias, photos):
        words = f"learn --backbone {alias} --data {photos} --out {sides.folder / 'learnt'} --force"
        return sides.ours("command", words=words)

    def rate(alias):
        short = seconds(alias, few)
        return added / (seconds(alias, many) - short)

    for alias in ALIASES:
        seconds(alias, few)  # downloads, and warms up
    rates = sides.in_turn({alias: partial(rate, alias) for alias in ALIASES})
    rows = [[f"`{alias}`", spread(samples)] for alias, samples in rates.items()]
    return ["Backbone", "Photos a second"], rows
