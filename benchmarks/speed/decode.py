"""How fast JPEG files of ImageNet's usual size become batches, which limits training on a GPU."""

from functools import partial

from benchmarks.measuring import spread
from benchmarks.speed.photos import flowers
from benchmarks.speed.sides import Sides


def measure(sides: Sides):
    photos = str(flowers(sides, 200, (500, 375)))
    (rates,) = sides.in_turn({"decode": partial(sides.ours, "decode", photos=photos)}).values()
    return ["Decoding alone", "Images/s"], [["500 × 375 JPEG to 224 px", spread(rates)]]
