"""Fixtures that the tests share. support.py has the helpers."""

import fcntl
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

pytest.register_assert_rewrite("support")

from support import cilkit, eager_anchor, photo_tree, standing_for, tiny_timm, undrawn_figures  # noqa: E402

collect_ignore = ["slim"]  # .ci/slim runs those, where there is no torch


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def own_user_cache(tmp_path_factory):
    """Prepared graphs go to a folder of this run's, and downloaded backbones where they would."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(usual / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("user-cache")))
        yield


@pytest.fixture
def eager():
    with eager_anchor() as options:
        yield options


@pytest.fixture
def undrawn():
    """For a test that runs an experiment, and does not look at the pictures of its report."""
    with undrawn_figures():
        yield


@pytest.fixture(scope="session")
def in_turn(tmp_path_factory):
    """`with in_turn(name) as path` gives all of pytest-xdist's workers one path, one at a time."""
    common = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        common = common.parent

    @contextmanager
    def turn(name):
        with (common / f"made-once-{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield common / f"made-once-{name}"

    return turn


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, in_turn):
    """`made_once(name, command)` gives the command's artifact, and runs it in one worker only.

    Each of pytest-xdist's workers gets its own copy, in one folder with its other artifacts.
    """
    own = tmp_path_factory.mktemp("artifacts")

    def make(name, command):
        with in_turn(name) as original:
            if not original.exists():
                cilkit(f"{command} --out {original}")
        return shutil.copytree(original, own / name, dirs_exist_ok=True)

    return make


@pytest.fixture(scope="session")
def base(made_once):
    """A classifier of the digits 0 to 4, with no exemplars."""
    return made_once("base", "train-base --data digits --classes 0-4 --epochs 5 --batch-size 64")


@pytest.fixture(scope="session")
def with_memory(made_once, base):
    """`base` with 100 exemplars."""
    return made_once("with-memory", f"keep-exemplars --model {base} --data digits --memory 100")


@pytest.fixture(scope="session")
def weak_gan(made_once):
    """A generator of the digits 0 to 4 that has hardly been trained."""
    return made_once("weak-gan", "train-gan --data digits --classes 0-4 --preset smoke")


@pytest.fixture(scope="session")
def weak_replay(made_once, base, weak_gan):
    """The samples of `weak_gan`, labelled by `base`."""
    return made_once("weak-replay", f"sample --gan {weak_gan} --model {base} --preset smoke")


@pytest.fixture(scope="session")
def learnt(made_once, tiny_checkpoints_by_alias):
    """A model from `learn` of the digits 0 to 2 and of the word "red", on a tiny `best`."""
    with standing_for(tiny_checkpoints_by_alias):
        return made_once("learnt", "learn --data digits --classes 0-2 --per-class 9 --describe red")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A `--backbone` that tells colours apart, and costs no download."""
    torch.manual_seed(0)
    return tiny_timm(tmp_path_factory.mktemp("backbone") / "tiny")


@pytest.fixture(scope="session")
def tiny_checkpoints_by_alias(tmp_path_factory):
    import tiny_checkpoints

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("aliases")
    return {
        "best": tiny_checkpoints.siglip_with_tokenizer(folder / "best").backbone,
        "fast": tiny_checkpoints.dinov2(folder / "fast").backbone,
    }


@pytest.fixture
def tiny_aliases(tiny_checkpoints_by_alias):
    """`best` and `fast` stand for tiny random networks of the same families."""
    with standing_for(tiny_checkpoints_by_alias):
        yield


@pytest.fixture(scope="session")
def shop(tmp_path_factory, tiny):
    """A streaming model of blue, green, red and yellow, in two steps; `v1` is beside it."""
    folder = tmp_path_factory.mktemp("shop")
    spring = photo_tree(folder / "spring", ["red", "green"], 30)
    autumn = photo_tree(folder / "autumn", ["blue", "yellow"], 30)
    cilkit(f"slda-stream --data {spring} --backbone {tiny} --out {folder}/v1")
    cilkit(f"slda-stream --data {autumn} --model {folder}/v1 --out {folder}/v2")
    return folder / "v2"


@pytest.fixture(scope="session")
def stall(made_once, tmp_path_factory, tiny):
    """A model from `learn` of blue, green and red, eight photos each."""
    photos = photo_tree(tmp_path_factory.mktemp("stall") / "spring", ["blue", "green", "red"])
    return made_once("stall", f"learn --data {photos} --backbone {tiny}")
