"""`slda-stream` on the same photos, without and with a filled feature cache: whole processes."""

from statistics import median

from benchmarks.measuring import cilkit, spread
from benchmarks.speed.photos import DINO, flowers
from benchmarks.speed.sides import Sides

COUNT = 1020


def measure(sides: Sides):
    cache = sides.folder / "features.db"
    cache.unlink(missing_ok=True)
    learn = (
        f"slda-stream --data {flowers(sides, COUNT)} --backbone {DINO} --feature-cache {cache} "
        f"--device {sides.device} --out {sides.folder}/streamed --force"
    )
    first, *later = (cilkit(learn).seconds for _ in range(1 + sides.rounds))
    size = f"{cache.stat().st_size / 1e6:.1f}"
    row = [f"`{DINO}`", COUNT, spread([first]), spread(later), f"{first / median(later):.1f}", size]
    return ["Backbone", "Photos", "First run, s", "Later runs, s", "Times faster", "MB"], [row]
