"""`slda-stream` on the same photos, without and with a filled feature cache: whole processes."""

from statistics import median

from benchmarks.measuring import cilkit, spread
from benchmarks.speed.photos import DINO
from benchmarks.speed.sides import Sides
from cilkit.data.folders import find_images
from cilkit.data.sources import locate


def _row(sides: Sides, photos: str):
    cache = sides.folder / "features.db"
    cache.unlink(missing_ok=True)
    learn = (
        f"slda-stream --data {photos} --backbone {DINO} --feature-cache {cache} "
        f"--device {sides.device} --out {sides.folder}/streamed --force"
    )
    first, *later = (cilkit(learn).seconds for _ in range(1 + sides.rounds))
    seconds = [spread([first]), spread(later), f"{first / median(later):.1f}"]
    count = len(find_images(locate(photos, None)))
    return [f"`{DINO}`", count, *seconds, f"{cache.stat().st_size / 1e6:.1f}"]


def measure(sides: Sides):
    rows = [_row(sides, f"flower-folders/{split}") for split in ("test", "train")]
    return ["Backbone", "Photos", "First run, s", "Later runs, s", "Times faster", "MB"], rows
