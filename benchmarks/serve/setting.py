"""What the benchmarks of sorting and serving share: a first model and a service."""

import random
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from cilkit import api
from cilkit.data.folders import find_images

UNKNOWN_CLASSES = 10


def label_of(photo: str | Path) -> str:
    return Path(photo).parent.name


def first_photos(retail: Path, per_class: int | None, seed: int) -> list[Path]:
    """Training photos of all but ten classes, drawn by the seed. None takes all of each class."""
    by_class = defaultdict(list)
    for photo in find_images(retail / "train"):
        by_class[label_of(photo)].append(photo)
    draw = random.Random(seed)
    known = draw.sample(sorted(by_class), len(by_class) - UNKNOWN_CLASSES)
    return [
        photo
        for name in known
        for photo in draw.sample(by_class[name], per_class or len(by_class[name]))
    ]


def copied(photos: list[Path], folder: Path) -> Path:
    """Class folders of these photos."""
    for photo in photos:
        (folder / label_of(photo)).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder / label_of(photo))
    return folder


def learnt(
    photos: list[Path], folder: Path, backbone: str, cache: Path, precision: str = "auto"
) -> Path:
    data = copied(photos, folder / "first-photos")
    return api.learn(
        data, backbone=backbone, feature_cache=cache, precision=precision, out=folder / "shop-v1"
    )


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen
    address: str

    def client(self) -> httpx2.Client:
        hooks = {"response": [httpx2.Response.raise_for_status]}
        return httpx2.Client(base_url=self.address, timeout=600, event_hooks=hooks, trust_env=False)


@contextmanager
def serving(flags: str) -> Iterator[Service]:
    """`cilkit serve` in a process of its own, which ends by `kill -9`."""
    command = [sys.executable, "-m", "cilkit", "serve", "--port", "0", *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Service(process, process.stdout.readline().strip())
        finally:
            process.kill()


def sorted_inbox(client: httpx2.Client) -> dict:
    """The inbox, once it is read and sorted."""
    while True:
        state = client.get("/inbox?wait=60").json()
        if not state["reading"] and not state["sorting"]:
            return state
        time.sleep(1)
