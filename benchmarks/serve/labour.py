"""How many actions the labelling page saves. A script answers its sheets, and never errs.

Usage: python -m benchmarks.serve.labour FEATURES TRIALS
FEATURES is the suite's folder. TRIALS keeps those that are finished, so that it can be resumed.
It also draws docs/labour.png.
"""

import argparse
import json
import logging
import random
import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import tables
from benchmarks.measuring import record
from benchmarks.suite.kept import Kept, Photos
from cilkit import api
from cilkit.server import teaching
from cilkit.server.sheets import GROUP_DISTANCE, Waiting, arrange

# The set, whether it starts from a model, and how many seeds it has.
OTHERS = ("aerial", "waste", "tiles")
SETTINGS = [("retail", True, 3), *((name, True, 1) for name in OTHERS)]
SETTINGS += [(name, False, 1) for name in ("retail", *OTHERS)]
FIRST_PER_CLASS = 5
CLOSE_ENOUGH = 2  # points
ACTIONS_BETWEEN_SCORES = 5
RANDOM_SHARES = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
UNKNOWN = api.Prediction(0, "unknown", None, [], 0, rejected=True)
Curve = list[tuple[int, float]]  # actions, and top-1 after them


@dataclass(frozen=True)
class Trial:
    page: Curve
    at_random: Curve  # a naming for each photo
    unticks: int
    seconds: float

    def actions_needed(self, curve: Curve) -> int:
        """After which no score is too far below that with every photo labelled."""
        level = self.at_random[-1][1] - CLOSE_ENOUGH
        below = [position for position, (_, top1) in enumerate(curve) if top1 < level]
        return curve[max(below, default=-1) + 1][0]


def first_rows(train: Photos, seed: int) -> list[int]:
    """A few photos each of three quarters of the classes."""
    draw = random.Random(seed)
    classes = train.classes.tolist()
    known = draw.sample(classes, len(classes) - round(len(classes) / 4))
    own = [np.flatnonzero(train.labels == name).tolist() for name in known]
    return [row for rows in own for row in draw.sample(rows, FIRST_PER_CLASS)]


def first_sheet(
    model: api.Model, inbox: api.Embeddings, rows: list[int], ruled_out: dict[int, set[str]]
) -> list[int]:
    """As the service sorts them, which takes no answer from a model that cannot yet reject."""
    answers = [UNKNOWN] * len(rows)
    if model.classes:
        answers = model.predict(inbox[rows], reject=model.can_reject, window=api.Window())
    if len(model.classes) < 2 or not model.can_reject:
        answers = [replace(answer, rejected=True) for answer in answers]
    photos = [
        Waiting(str(r), "", each, ruled_out[r]) for r, each in zip(rows, answers, strict=True)
    ]
    sheets = arrange(photos, lambda _: model.group(inbox[rows], distance=GROUP_DISTANCE))
    return [int(photo.id) for photo in sheets[0].photos]


def by_the_page(model: api.Model, inbox: Photos, test: Photos) -> tuple[Curve, int]:
    """Always the first sheet: untick all but its commonest class, and give that name."""

    def top1() -> float:
        if not model.classes:
            return 0
        answers = model.state.head.answer(test.features).logits.argmax(1)
        return 100 * np.mean(np.array(model.classes)[answers] == test.labels)

    embeddings = api.Embeddings(inbox.features, inbox.ids.tolist())
    waiting, ruled_out = list(range(len(inbox))), defaultdict(set)
    curve, actions, unticks = [(0, top1())], 0, 0
    while waiting:
        shown = first_sheet(model, embeddings, waiting, ruled_out)
        [(label, _)] = Counter(inbox.labels[shown].tolist()).most_common(1)
        ticked = [row for row in shown if inbox.labels[row] == label]
        unticked = [row for row in shown if row not in ticked]
        teaching.teach(
            model,
            label=label,
            photos=[embeddings[row] for row in ticked],
            names=inbox.paths[ticked].tolist(),
            source=teaching.FROM_INBOX,
            relearn=True,
            others=[embeddings[row] for row in unticked],
        )
        for row in unticked:
            ruled_out[row].add(label)
        waiting = [row for row in waiting if row not in ticked]
        actions, unticks = actions + 1 + len(unticked), unticks + len(unticked)
        if actions >= curve[-1][0] + ACTIONS_BETWEEN_SCORES or not waiting:
            curve.append((actions, top1()))
    return curve, unticks


def trial(kept: Kept, has_model: bool, seed: int, folder: Path) -> Trial:
    file = folder / f"{kept.name}-{int(has_model)}-{seed}.json"
    if file.exists():
        return Trial(**json.loads(file.read_bytes()))
    start = time.process_time()
    train, test = kept.exams(0)[0]
    is_first = np.isin(np.arange(len(train)), first_rows(train, seed) if has_model else [])
    first, inbox = train[is_first], train[~is_first]
    page, unticks = by_the_page(kept.model(first) if has_model else kept.model(), inbox, test)

    shuffled = inbox[np.random.default_rng(seed).permutation(len(inbox))]
    at_random = []
    for count in (round(share * len(inbox)) for share in RANDOM_SHARES):
        photos = first.joined(shuffled[np.arange(count)])
        hits = kept.answers(photos, test) == test.labels if len(photos) else 0
        at_random.append((count, 100 * np.mean(hits)))
    done = Trial(page, at_random, unticks, time.process_time() - start)
    file.write_text(json.dumps(asdict(done)))
    return done


def row_of(trials: list[Trial]) -> list[str]:
    def mean(values: list[int]) -> str:
        each = f" ({', '.join(map(str, values))})" if len(values) > 1 else ""
        return f"{np.mean(values):.0f}{each}"

    return [
        f"{trials[0].at_random[-1][0]:,}",
        f"{np.mean([t.page[0][1] for t in trials]):.1f} to {trials[0].page[-1][1]:.1f}",
        mean([t.actions_needed(t.page) for t in trials]),
        f"{np.mean([t.actions_needed(t.at_random) for t in trials]):.0f}",
        "{:.0f} ({:.0f})".format(*np.mean([(t.page[-1][0], t.unticks) for t in trials], 0)),
    ]


def plot(trials: list[Trial], file: Path) -> None:
    figure = Figure((7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="Actions: namings and unticks", ylabel="Top-1 on 40 classes, %")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    everything = trials[0].at_random[-1][1]
    band = axes.axhspan(everything - CLOSE_ENOUGH, everything, color="0.9")
    for each in trials:
        [ours] = axes.plot(*np.transpose(each.page), color="C0", marker="o", markevery=[-1])
        [theirs] = axes.plot(*np.transpose(each.at_random), color="C1", marker="o", markevery=[-1])
    names = ["The page's sheets", "One photo at a time, in random order"]
    names.append(f"Within {CLOSE_ENOUGH} points of labelling every photo")
    axes.legend([ours, theirs, band], names, loc="lower right", frameon=False)
    figure.savefig(file, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("trials", type=Path)
    given = parser.parse_args()
    given.trials.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    header = ["Set", "Inbox", "Top-1", "Actions to within 2 points", "In random order"]
    header += ["Whole inbox (unticks)"]
    rows, seconds = [], 0.0
    for name, has_model, seeds in SETTINGS:
        kept = Kept(given.features, "best", name)
        trials = [trial(kept, has_model, seed, given.trials) for seed in range(seeds)]
        if not rows:
            plot(trials, tables.PAGE.parent / "labour.png")
        rows.append([name if has_model else f"{name}, from no model", *row_of(trials)])
        seconds += sum(each.seconds for each in trials)
        record("serve-labour", "cpu", header, rows, seconds)
    tables.rewrite()


if __name__ == "__main__":
    main()
