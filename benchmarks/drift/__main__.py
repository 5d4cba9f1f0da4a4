"""What a new look costs the classes that lack it, and how well drift is noticed.

Usage: python -m benchmarks.drift FEATURES LOOKS [--only TABLE]
FEATURES is the suite's, and LOOKS is what extract.py has kept. A run that was cut off carries on.
"""

import argparse
import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.drift.extract import CUTS, LOOKS, MILD_LOOKS
from benchmarks.measuring import record
from benchmarks.suite.kept import Kept, Photos
from benchmarks.suite.sets import SETS
from cilkit.model.drift import FEWEST_PHOTOS, drift_of
from cilkit.model.health import new_looks
from cilkit.model.model import Model

DRAWS = 3
BATCHES = 10
WINDOW = 100
COSTLY = 10  # points
ALL = 10**6
_HEADER = ["Set", "Backbone"]


def both_ways(kept: Kept, folder: Path, split: str) -> dict[str, tuple[Photos, Photos]]:
    """For each look that has been kept, the same photos without it and with it."""
    photos = kept.photos(split)
    row_of = {path: row for row, path in enumerate(photos.paths)}
    found = {}
    for look in LOOKS | MILD_LOOKS:
        if (file := folder / kept.backbone / f"{kept.name}-{split}-{look}.npz").exists():
            arrays = np.load(file)
            plain = photos[np.array([row_of[path] for path in arrays["paths"]])]
            found[look] = plain, replace(plain, features=arrays["features"], ids=plain.ids ^ 1)
    return found


def after(model: Model, step: Photos) -> Model:
    """The step stays open, since no figure here needs it calibrated."""
    model = model.copy()
    model.learn(step.inputs(), step.labels.tolist())
    return model


def answers(model: Model, photos: Photos) -> np.ndarray:
    return np.array(model.classes)[model.state.head.answer(photos.features).logits.argmax(1)]


def steps(kept: Kept, folder: Path) -> Iterator[tuple[str, dict[str, float]]]:
    """A model of 10 photos a class, or of all, then 12 more of three classes in each look."""
    lessons, exams = (both_ways(kept, folder, split) for split in ("train", "test"))
    spare = lessons["blur"][0]
    train = kept.train.of_classes(spare.classes)
    train = train[~np.isin(train.ids, spare.ids)]

    for seed in range(2 * DRAWS):
        first = train.draw(ALL if seed % 2 else 10, seed)
        three = np.random.default_rng(seed).permutation(train.classes)[:3]
        model = kept.model(first)
        yield "none", {"found": bool(new_looks(after(model, spare.of_classes(three)).state))}
        for look in LOOKS:
            step = lessons[look][1].of_classes(three)
            later, exam = after(model, step), Photos.joined(*exams[look])
            is_new, is_seen = np.arange(len(exam)) >= len(exam) / 2, np.isin(exam.labels, three)
            said = {
                "before": answers(model, exam),
                "plain": kept.answers(first.joined(step), exam),
                "after": answers(later, exam),
            }
            parts = {"others": is_new & ~is_seen, "three": is_new & is_seen, "old": ~is_new}
            scores = {
                f"{part} {when}": 100 * np.mean((names == exam.labels)[rows])
                for when, names in said.items()
                for part, rows in parts.items()
            }
            yield look, scores | {"found": bool(new_looks(later.state))}


def resumed(trials: Callable[[Kept, Path], Iterator], kept: Kept, folder: Path) -> list:
    """A set's trials are kept until the table is whole, with the seconds that they took."""
    file = folder / f"{trials.__name__}-{kept.backbone}-{kept.name}.json"
    if not file.exists():
        began = time.process_time()
        file.write_text(json.dumps([list(trials(kept, folder)), time.process_time() - began]))
    return json.loads(file.read_text())[0]


def looks(sets: list[Kept], folder: Path) -> tuple[list[str], list[list[str]]]:
    rows = []
    for kept in (kept for kept in sets if kept.name in CUTS[kept.backbone]):
        trials = defaultdict(list)
        for look, scores in resumed(steps, kept, folder):
            trials[look].append(scores)

        def mean(key: str, *looks: str, trials: dict = trials) -> float:
            return float(np.mean([each[key] for look in looks or LOOKS for each in trials[look]]))

        times = ("before", "plain", "after")
        worst = max(mean("others before", look) - mean("others after", look) for look in LOOKS)
        cells = [
            " / ".join(f"{mean(f'{part} {when}'):.1f}" for when in times)
            for part in ("others", "three", "old")
        ]
        found = f"{100 * mean('found'):.0f} / {100 * mean('found', 'none'):.0f}"
        rows.append([kept.name, kept.backbone, cells[0], f"{worst:.1f}", *cells[1:], found])
    columns = ["Other classes", "Worst look's loss", "The three", "Old look", "Found / falsely"]
    return [*_HEADER, *columns], rows


def batches(kept: Kept, folder: Path) -> Iterator[tuple[str, bool]]:
    """Each batch's kind, and whether it raised the alarm. A model has five a class, or all."""
    test, exams = kept.photos("test"), both_ways(kept, folder, "test")
    random = np.random.default_rng(0)
    for seed, size in enumerate([ALL, *[5] * DRAWS]):
        model = after(kept.model(), kept.train.draw(size, seed))

        def alarm(photos: Photos, model: Model = model) -> bool:
            rows = random.permutation(photos.features)[:WINDOW]
            return bool(drift_of(model.state.head, list(rows)).drifted)

        for kind, count in (("same", ALL), ("three", 3), ("one", 1)):
            for _ in range(BATCHES * (DRAWS if size == ALL else 1)):
                photos = test.of_classes(random.permutation(test.classes)[:count])
                if len(photos) >= FEWEST_PHOTOS:
                    yield kind, alarm(photos)
        for plain, shifted in exams.values():
            right = [np.mean(answers(model, each) == each.labels) for each in (plain, shifted)]
            if 100 * (right[0] - right[1]) >= COSTLY:
                yield "costly", alarm(shifted)


def alarms(sets: list[Kept], folder: Path) -> tuple[list[str], list[list[str]]]:
    by_set: dict[str, list[tuple[str, bool]]] = defaultdict(list)
    for kept in sets:
        by_set[kept.name] += resumed(batches, kept, folder)
    by_set["all"] = [trial for trials in by_set.values() for trial in trials]
    rows = []
    for name, trials in by_set.items():
        caught, *false = (
            [alarm for kind, alarm in trials if kind == wanted]
            for wanted in ("costly", "same", "three", "one")
        )
        cells = [f"{100 * np.mean(each):.1f}" if each else "" for each in false]
        rows.append([name, f"{sum(caught)} of {len(caught)}" if caught else "", *cells])
    return ["Set", "Costly shifts caught", "False alarms", "With three classes", "With one"], rows


def main() -> None:
    tables = {"looks": looks, "alarms": alarms}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("looks", type=Path)
    parser.add_argument("--only", choices=tables)
    given = parser.parse_args()
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    every = [Kept(given.features, backbone, name) for name in SETS for backbone in CUTS]
    for name in [given.only] if given.only else tables:
        header, rows = tables[name]([kept for kept in every if kept.has(0)], given.looks)
        files = list(given.looks.glob(f"{'steps' if name == 'looks' else 'batches'}-*.json"))
        seconds = sum(json.loads(file.read_text())[1] for file in files)
        record(f"drift-{name}", "cpu", header, rows, seconds)
        for file in files:
            file.unlink()


if __name__ == "__main__":
    main()
