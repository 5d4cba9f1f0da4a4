"""The service beside `Model.predict`: alone, under 32 clients, and then killed while they teach.

Usage: python -m benchmarks.serve.load RETAIL CACHE [--backbone NAME] [--seconds N]
Uploads never use the feature cache, so each goes through the network. The clients run on the same
machine, and what they cost counts against the service.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np

from benchmarks import tables
from benchmarks.measuring import record
from benchmarks.serve.setting import Service, first_photos, label_of, learnt, serving
from cilkit import api

CLIENTS = 32
SECONDS = 20  # of each part with many clients. One with a lone client takes a quarter.


@dataclass(frozen=True)
class Answered:
    route: str
    photo: Path
    seconds: float
    reply: dict


@dataclass(frozen=True)
class Part:
    answered: list[Answered]
    seconds: float

    def of(self, route: str) -> list[Answered]:
        return [each for each in self.answered if each.route == route]

    def rate(self, route: str) -> float:
        return len(self.of(route)) / self.seconds

    def row(self, clients: str, route: str, note: str = "") -> list:
        waits = [1000 * each.seconds for each in self.of(route)] or [np.nan]
        quantiles = [f"{wait:.1f}" for wait in np.quantile(waits, [0.5, 0.95])]
        return [clients, f"`{route}`", f"{self.rate(route):.1f}", *quantiles, note]


def ask(client: httpx2.Client, route: str, photos: Iterator[Path], until: float) -> list[Answered]:
    """One client on one connection: a photo a request, and the next once it has the answer."""
    answered = []
    while (start := time.perf_counter()) < until and (photo := next(photos, None)):
        form = {"label": label_of(photo)} if route == "/learn" else {}
        try:
            if route == "/health":
                reply = client.get(route)
            else:
                reply = client.post(route, data=form, files={"files": photo.read_bytes()})
        except httpx2.TransportError:
            if time.perf_counter() < until:  # before the kill, so a failure
                raise
            break
        answered.append(Answered(route, photo, time.perf_counter() - start, reply.json()))
    return answered


def load(
    service: Service,
    routes: list[str],
    photos: dict[str, Iterator[Path]],
    seconds: float,
    kill: bool = False,
) -> Part:
    """A client for each of the routes."""
    with ExitStack() as stack, ThreadPoolExecutor(len(routes)) as pool:
        clients = [stack.enter_context(service.client()) for _ in routes]
        start = time.perf_counter()
        asking = [
            pool.submit(ask, client, route, photos[route], start + seconds)
            for client, route in zip(clients, routes, strict=True)
        ]
        if kill:
            time.sleep(seconds)
            service.process.kill()
        answered = [each for client in asking for each in client.result()]
        return Part(answered, time.perf_counter() - start)


def own_rate(model: api.Model, photos: Iterator[Path], seconds: float) -> float:
    """`Model.predict`'s photos a second, at its best: with many files in each call."""
    count = 0
    start = time.perf_counter()
    while time.perf_counter() < start + seconds:
        count += len(model.predict([next(photos) for _ in range(2 * CLIENTS)]))
    return count / (time.perf_counter() - start)


def lost(out: Path, lessons: list[Answered]) -> int:
    """The acknowledged lessons that the model on disk lacks, as a photo or as its own step."""
    model = api.load(out)
    steps = {step["step"]: step["per_class"] for step in model.history()}
    assert Counter(model.counts) == sum(map(Counter, steps.values()), Counter())
    labels = model.learnt_as([lesson.photo for lesson in lessons])
    return sum(
        label != label_of(lesson.photo) or steps.get(lesson.reply["step"]) != {label: 1}
        for lesson, label in zip(lessons, labels, strict=True)
    )


def measure(first: Path, out: Path, test: list[Path], seconds: float) -> list[list]:
    photos = {"/learn": iter(test), "/predict": cycle(test), "/health": cycle(test)}
    model = api.load(first)
    model.predict(test[:2])
    with serving(f"--model {first} --out {out}") as service:
        load(service, ["/predict"] * 3, photos, seconds / 10)  # it opens its sessions
        alone = {route: load(service, [route], photos, seconds / 4) for route in photos}
        # Before and after, so that a machine whose speed drifts favours neither.
        before = own_rate(model, photos["/predict"], seconds / 2)
        predicting = load(service, ["/predict"] * CLIENTS, photos, seconds)
        own = (before + own_rate(model, photos["/predict"], seconds / 2)) / 2
        routes = ["/predict", "/learn"] * (CLIENTS // 2)
        mixed = load(service, routes, photos, 2 * seconds, kill=True)

    lessons = [*alone["/learn"].answered, *mixed.of("/learn")]
    share = f"{predicting.rate('/predict') / own:.0%} of `Model.predict`'s rate"
    half = f"{CLIENTS // 2} of {CLIENTS}"
    return [
        ["", "`Model.predict`", f"{own:.1f}", "", "", ""],
        alone["/health"].row("1", "/health", "a kept-alive request's overhead"),
        alone["/predict"].row("1", "/predict"),
        alone["/learn"].row("1", "/learn"),
        predicting.row(str(CLIENTS), "/predict", share),
        mixed.row(half, "/predict"),
        mixed.row(half, "/learn", f"{lost(out, lessons)} of {len(lessons)} lessons lost"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retail", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--backbone", default="fast")
    parser.add_argument("--seconds", type=float, default=SECONDS)
    given = parser.parse_args()
    start = time.perf_counter()
    test = api.list_images(given.retail / "test")
    test = [test[position] for position in np.random.default_rng(0).permutation(len(test))]
    with TemporaryDirectory() as name:
        folder = Path(name)
        first = learnt(first_photos(given.retail, 5, 0), folder, given.backbone, given.cache)
        rows = measure(first, folder / "out", test, given.seconds)

    header = ["Clients", "Call", "A second", "Median, ms", "95%, ms", "Note"]
    record("serve-load", "cpu", header, rows, time.perf_counter() - start)
    tables.rewrite()


if __name__ == "__main__":
    main()
