"""How many actions the labelling page saves. A script answers through the routes, and never errs.

Usage: python -m benchmarks.serve.labour RETAIL CACHE [--seeds N] [--precision NAME]
CACHE is a feature cache. It also draws docs/labour.png.
"""

import argparse
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

from benchmarks import tables
from benchmarks.measuring import record
from benchmarks.serve.setting import copied, first_photos, label_of, learnt, serving, sorted_inbox
from cilkit import api

BACKBONE = "best"
FIRST_PER_CLASS = 5
CLOSE_ENOUGH = 2  # points
ACTIONS_BETWEEN_SCORES = 10
RANDOM_COUNTS = (0, 25, 50, 100, 150, 200, 260, 325, 400, 500, 600, 700, 800, 900, 1000, 1150)


@dataclass
class Curve:
    actions: list[int] = field(default_factory=list)
    top1: list[float] = field(default_factory=list)

    def add(self, actions: int, top1: float) -> None:
        self.actions.append(actions)
        self.top1.append(top1)

    def stays_above_from(self, level: float) -> int:
        """The actions after which no score is below this level."""
        below = [position for position, top1 in enumerate(self.top1) if top1 < level]
        return self.actions[max(below, default=-1) + 1]


@dataclass(frozen=True)
class Test:
    """The test photos of all 40 classes."""

    features: api.Embeddings
    labels: list[str]

    def top1(self, model: api.Model) -> float:
        answers = [answer.label for answer in model.predict(self.features, top=1)]
        return 100 * float(np.mean(np.array(answers) == self.labels))


def by_the_page(flags: str, out: Path, test: Test) -> tuple[Curve, Counter]:
    """Always the first sheet: untick all but its commonest class, and give that name."""

    def saved_top1() -> float:
        return test.top1(api.load(out))

    curve = Curve()
    actions = Counter()
    with serving(f"{flags} --out {out}") as service, service.client() as client:
        curve.add(0, saved_top1())
        while sheets := sorted_inbox(client)["sheets"]:
            truth = {photo["id"]: label_of(photo["name"]) for photo in sheets[0]["photos"]}
            [(label, _)] = Counter(truth.values()).most_common(1)
            ticked = [photo for photo in truth if truth[photo] == label]
            unticked = [photo for photo in truth if truth[photo] != label]
            answer = {"label": label, "photos": ticked, "unticked": unticked}
            client.post("/inbox/label", json=answer)
            actions.update(namings=1, unticks=len(unticked))
            if actions.total() >= curve.actions[-1] + ACTIONS_BETWEEN_SCORES:
                curve.add(actions.total(), saved_top1())
                print(f"{actions.total()} actions: {curve.top1[-1]:.1f}", flush=True)
    curve.add(actions.total(), saved_top1())
    return curve, actions


def at_random(model: api.Model, inbox: list[Path], test: Test, seed: int) -> Curve:
    """A naming for each photo. The model is a sum, so this needs no service to be the same."""
    shuffled = [inbox[at] for at in np.random.default_rng(seed).permutation(len(inbox))]
    curve = Curve()
    for count in (*RANDOM_COUNTS, len(inbox)):
        photos = shuffled[max(curve.actions, default=0) : count]
        model.learn(photos, map(label_of, photos))
        curve.add(count, test.top1(model))
    return curve


def trial(retail: Path, cache: Path, seed: int, precision: str) -> tuple[Curve, Counter, Curve]:
    first = first_photos(retail, FIRST_PER_CLASS, seed)
    rest = [photo for photo in api.list_images(retail / "train") if photo not in first]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        stored = learnt(first, scratch, BACKBONE, cache, precision)
        model = api.load(stored, feature_cache=cache)
        test_photos = api.list_images(retail / "test")
        test = Test(model.embed(test_photos), list(map(label_of, test_photos)))
        inbox = copied(rest, scratch / "camera")
        flags = f"--model {stored} --inbox {inbox} --feature-cache {cache}"
        page, actions = by_the_page(flags, scratch / "shop-v2", test)
        return page, actions, at_random(model, rest, test, seed)


def plot(trials: list[tuple[Curve, Counter, Curve]], file: Path) -> None:
    figure = Figure((7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="Actions: namings and unticks", ylabel="Top-1 on 40 classes, %")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    everything = trials[0][2].top1[-1]
    band = axes.axhspan(everything - CLOSE_ENOUGH, everything, color="0.9")
    for page, _, random in trials:
        [ours] = axes.plot(page.actions, page.top1, color="C0", marker="o", markevery=[-1])
        [theirs] = axes.plot(random.actions, random.top1, color="C1", marker="o", markevery=[-1])
    names = ["The page's sheets", "One photo at a time, in random order"]
    names.append(f"Within {CLOSE_ENOUGH} points of labelling every photo")
    axes.legend([ours, theirs, band], names, loc="lower right", frameon=False)
    figure.savefig(file, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retail", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--precision", default="auto")
    given = parser.parse_args()
    start = time.perf_counter()
    trials = [
        trial(given.retail, given.cache, seed, given.precision) for seed in range(given.seeds)
    ]

    rows = []
    for seed, (page, actions, random) in enumerate(trials):
        level = random.top1[-1] - CLOSE_ENOUGH
        scores = [f"{score:.1f}" for score in (page.top1[0], page.top1[-1], random.top1[-1])]
        whole = f"{actions.total()} ({actions['namings']} + {actions['unticks']})"
        rows.append(
            [seed, *scores, page.stays_above_from(level), random.stays_above_from(level), whole]
        )
    header = ["Seed", "Top-1 at first", "After the page", "Every photo labelled"]
    header += ["Actions to within 2 points", "The same in random order"]
    header += ["Actions for the whole inbox (namings + unticks)"]
    record("serve-labour", "cpu", header, rows, time.perf_counter() - start)
    plot(trials, tables.PAGE.parent / "labour.png")
    tables.rewrite()


if __name__ == "__main__":
    main()
