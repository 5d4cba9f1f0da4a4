"""What 8-bit arithmetic costs on `retail`: in `learn` and `predict`, and in a small export.

Usage: python -m benchmarks.precision RETAIL CACHE [--only mixing|export]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import cilkit, record
from benchmarks.suite.kept import Kept, Photos
from cilkit import api
from cilkit.data.folders import find_images
from cilkit.settings.backbones import ALIASES

DRAWS = 5
EVERY = 10  # of the test photos, one in so many checks an export


def embedded(folder: Path, alias: str, precision: str, cache: Path) -> Photos:
    paths = find_images(folder)
    rows = api.new(backbone=alias, precision=precision, feature_cache=cache).embed(paths)
    labels = np.array([path.parent.name for path in paths])
    return Photos(np.asarray(rows), labels, np.array(rows.photos), labels, labels, rows[:, :0])


def top1(alias: str, train: Photos, test: Photos) -> float:
    return 100 * (Kept(Path(), alias, "retail").answers(train, test) == test.labels).mean()


def mixing(folder: Path, cache: Path):
    columns = []
    for alias in ALIASES:
        exact, quick, exact_test, quick_test = (
            embedded(folder / split, alias, precision, cache)
            for split in ("train", "test")
            for precision in ("fp32", "auto")
        )
        is_odd = np.isin(exact.labels, exact.classes[1::2])
        halves = quick[is_odd].joined(exact[~is_odd])
        cases = {
            ("fp32", "fp32"): (exact, exact_test),
            ("int8", "int8"): (quick, quick_test),
            ("fp32", "int8"): (exact, quick_test),
            ("int8", "fp32"): (quick, exact_test),
            ("every other class in each", "int8"): (halves, quick_test),
            ("every other class in each", "fp32"): (halves, exact_test),
        }
        columns.append([top1(alias, train, test) for train, test in cases.values()])
        columns.append(
            [
                np.mean([top1(alias, train.draw(5, seed), test) for seed in range(DRAWS)])
                for train, test in cases.values()
            ]
        )
    header = ["Learnt in", "Scored in"]
    header += [f"`{alias}`, {photos}" for alias in ALIASES for photos in ("all", "five a class")]
    rows = [
        [*case, *(f"{column[row]:.1f}" for column in columns)] for row, case in enumerate(cases)
    ]
    return header, rows


def export(folder: Path, cache: Path):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        checks = Path(scratch, "checks")
        checks.mkdir()
        for number, photo in enumerate(find_images(folder / "test")[::EVERY]):
            (checks / f"{number}.jpg").symlink_to(photo.resolve())
        for alias in ALIASES:
            model = Path(scratch, alias)
            data = f"--data {folder / 'train'} --label-from leaf --feature-cache {cache}"
            cilkit(f"learn --backbone {alias} {data} --out {model}")
            cilkit(f"export --model {model} --out {model}.onnx")
            small = f"--precision int8 --resize-inside --data {checks} --out {model}-small.onnx"
            check = json.loads(cilkit(f"export --model {model} {small} --json").out)["check"]
            full, shrunk = (Path(f"{model}{end}.onnx").stat().st_size for end in ("", "-small"))
            rows.append(
                [
                    f"`{alias}`",
                    f"{full / 1e6:.0f}",
                    f"{shrunk / 1e6:.0f} ({shrunk / full:.0%})",
                    f"{len(check['changed'])} of {check['images']}",
                    check["changed_rejections"],
                ]
            )
    return [
        "Backbone",
        "fp32, MB",
        "int8, MB",
        "Another class",
        "Rejected by only one",
    ], rows


def main() -> None:
    parts = {part.__name__: part for part in (mixing, export)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retail", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    for name in [given.only] if given.only else parts:
        began = time.perf_counter()
        header, rows = parts[name](given.retail, given.cache)
        record(f"precision-{name}", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main()
