"""SLDA updates with 512-d vectors of 100 classes, in random order."""

from functools import partial
from statistics import median

from benchmarks.measuring import spread
from benchmarks.speed.sides import Sides


def measure(sides: Sides):
    peer = "Avalanche", "plastic, fp32", "any"
    contenders = {peer: partial(sides.theirs, "slda", count=1000)}
    for covariance in ("exact", "plastic"):
        for batch, count in ((1, 1000), (256, 20_480), (1024, 20_480)):
            contenders["cilkit", f"{covariance}, fp64", batch] = partial(
                sides.ours, "slda", count=count, batch=batch, covariance=covariance
            )
    rates = sides.in_turn(contenders)
    rows = [
        [*name, spread(own), f"{median(own) / median(rates[peer]):.1f}"]
        for name, own in rates.items()
    ]
    return ["Side", "Covariance", "Batch", "Vectors/s", "Times Avalanche"], rows
