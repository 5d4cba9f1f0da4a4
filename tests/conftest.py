import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from cilkit.cli import main

REPOSITORY = Path(__file__).parent.parent
COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 30),
    "blue": (30, 30, 220),
    "yellow": (220, 220, 30),
    "cyan": (30, 220, 220),
    "purple": (200, 30, 200),
}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def cilkit(command, *more, code=0):
    """Run a command in this process. Words in `command` are split; those in `more` are not."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stopped:
        main([*command.split(), *map(str, more)])
    assert stopped.value.code == code, err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


def refused(command, *more):
    """The message of a command that must exit 2 and print no result."""
    result = cilkit(command, *more, code=2)
    assert result.out == ""
    return result.err


def manifest(path):
    return json.loads((Path(path) / "manifest.json").read_bytes())


def top1(model, data="digits"):
    return cilkit(f"eval --json --model {model} --data {data}").json["top1"]


def paint(path, colour, seed, side=24):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).normal(0, 25, (side, side, 3))
    Image.fromarray((noise + colour).clip(0, 255).astype(np.uint8)).save(path)


def photo_tree(folder, names=COLOURS, count=8, seed=0):
    """Class folders of noisy colour patches."""
    for name in names:
        for index in range(count):
            paint(Path(folder, name, f"{index}.png"), COLOURS[name], [seed, index, *COLOURS[name]])
    return Path(folder)


def blobs(seed, classes=4, width=6, count=120):
    """Overlapping, correlated Gaussian classes of uneven size, all present."""
    random = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), random.integers(classes, size=count - classes)])
    random.shuffle(labels)
    noise = random.normal(size=(count, width)) @ random.normal(size=(width, width))
    features = noise + 3 * random.normal(size=(classes, width))[labels] + 5
    return torch.tensor(features), torch.tensor(labels)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """Digits 0 to 4, with no exemplars."""
    path = tmp_path_factory.mktemp("digits") / "base"
    cilkit(f"train-base --data digits --classes 0-4 --epochs 5 --batch-size 64 --out {path}")
    return path


@pytest.fixture(scope="session")
def with_memory(base):
    path = base.with_name("with-memory")
    cilkit(f"keep-exemplars --model {base} --data digits --memory 100 --out {path}")
    return path


@pytest.fixture(scope="session")
def weak_gan(base):
    path = base.with_name("weak-gan")
    cilkit(f"train-gan --data digits --classes 0-4 --preset smoke --out {path}")
    return path


@pytest.fixture(scope="session")
def weak_replay(base, weak_gan):
    path = base.with_name("weak-replay")
    cilkit(f"sample --gan {weak_gan} --model {base} --preset smoke --out {path}")
    return path


def real_data(name):
    root = os.environ.get("CILKIT_DATA")
    if not root or not Path(root, name).exists():
        pytest.skip(f"$CILKIT_DATA has no {name}")
    return Path(root, name)
