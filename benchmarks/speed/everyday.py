"""`learn`, `predict` and `eval` on `best` and `fast`, beside a hand-written script."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import cilkit
from benchmarks.measuring import spread
from benchmarks.speed.photos import flowers
from benchmarks.speed.sides import Sides
from cilkit.data.folders import find_images
from cilkit.settings.backbones import ALIASES

PHOTOS = {"best": 40, "fast": 100}
FEW = 20  # enough for two classes
TWELVE_MEGAPIXELS = (4000, 3000)


def whole_process(*words: object, **environment: str) -> tuple[float, str]:
    """Its seconds and its output. The hub is not asked for updates, which would slow the script."""
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, words)],
        env=os.environ | {"HF_HUB_OFFLINE": "1", **environment},
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - began, done.stdout


def copy_as_new(photo: Path, folder: Path) -> None:
    """With a hash of its own, or `learn` would skip it and seem faster than it is."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / photo.name).write_bytes(photo.read_bytes() + folder.name.encode())


class Contest:
    """Everything that is timed for one backbone."""

    def __init__(self, sides: Sides, alias: str) -> None:
        self.sides = sides
        self.alias = alias
        self.count = PHOTOS[alias]
        self.model = sides.folder / f"everyday-{alias}"
        self.many = flowers(sides, FEW + self.count)
        earlier = sides.folder / f"earlier-{alias}"
        for photo in find_images(self.many):
            copy_as_new(photo, earlier / photo.parent.name)
        first = f"learn --backbone {alias} --data {earlier} --per-class 2"
        sides.ours("command", words=f"{first} --out {self.model} --force")
        self.five = sides.folder / f"five-photos-{alias}"
        for photo in find_images(self.many)[-5:]:
            copy_as_new(photo, self.five / "new")
        self.photo = find_images(self.five)[0]
        self.seconds(f"predict --model {self.model} {self.photo}")  # fills the user's cache

    def learning(self) -> str:
        """The command, which must not be timed replacing the result of another."""
        out = self.sides.folder / "everyday-result"
        shutil.rmtree(out, ignore_errors=True)
        return f"learn --model {self.model} --out {out} --data"

    def script(self, photos: list[Path]) -> tuple[float, str]:
        checkpoint = ALIASES[self.alias].checkpoint.removeprefix("hf:")
        return whole_process(Path(__file__).with_name("script.py"), checkpoint, *photos)

    def seconds(self, command: str, **environment: str) -> float:
        return whole_process("-m", "cilkit", *command.split(), **environment)[0]

    def seconds_with_no_cache(self, command: str) -> float:
        with tempfile.TemporaryDirectory() as empty:
            return self.seconds(command, XDG_CACHE_HOME=empty)

    def rate(self, command: Callable[[], str], size: tuple[int, int] | None = None) -> float:
        """Of the photos that a larger folder adds, which leaves out the start."""
        few, many = (flowers(self.sides, count, size) for count in (FEW, FEW + self.count))
        short = self.sides.ours("command", words=f"{command()} {few}")
        return self.count / (self.sides.ours("command", words=f"{command()} {many}") - short)

    def script_rate(self) -> float:
        return self.count / float(self.script(find_images(self.many)[: self.count])[1])

    def groups(self) -> list[dict]:
        """In each group, the first row is what the others are compared with."""
        predict = f"predict --model {self.model}"
        folder = self.sides.folder
        sorting = f"--csv {folder / 'answers.csv'} --sort-into {folder / 'sorted'} --force"
        live = partial(self.sides.ours, "live_rate", model=str(self.model), count=self.count)
        return [
            {
                "Seconds for one photo: the script": lambda: self.script([self.photo])[0],
                "`predict`": partial(self.seconds, f"{predict} {self.photo}"),
                "with `--csv` and `--sort-into`": partial(
                    self.seconds, f"{predict} {self.photo} {sorting}"
                ),
                "with nothing prepared": partial(
                    self.seconds_with_no_cache, f"{predict} {self.photo}"
                ),
            },
            {
                "Seconds for five photos: the script": lambda: self.script(find_images(self.five))[
                    0
                ],
                "`learn --model`": lambda: self.seconds(f"{self.learning()} {self.five}"),
            },
            {
                "Photos a second: the script": self.script_rate,
                "`learn`": partial(self.rate, self.learning),
                "`predict`": partial(self.rate, lambda: predict),
                "`eval`": partial(self.rate, lambda: f"eval --model {self.model} --data"),
                "`Model.predict`, which `serve` calls": partial(live, folder=str(self.many)),
            },
            {
                "Photos a second: the backbone alone": partial(live, folder=None),
                "`predict` on 12 MP": partial(self.rate, lambda: predict, TWELVE_MEGAPIXELS),
            },
        ]


def measure(sides: Sides):
    # pip compiles what it installs, such as the script's libraries, but not an editable package.
    compileall.compile_dir(Path(cilkit.__file__).parent, quiet=1)
    columns = []
    for alias in ALIASES:
        column = []
        for group in Contest(sides, alias).groups():
            (peer, peer_samples), *ours = sides.in_turn(group).items()
            column.append([f"**{peer}**", spread(peer_samples)])
            for name, samples in ours:
                ratio = median(samples) / median(peer_samples)
                column.append([name, f"{spread(samples)}: {ratio:.2f} ×"])
        columns.append(column)
    rows = [[cells[0][0], *(cell for _, cell in cells)] for cells in zip(*columns, strict=True)]
    return ["", *(f"`{alias}`" for alias in ALIASES)], rows
