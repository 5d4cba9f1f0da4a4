"""cilkit as an installed program, among others."""

import os
import pty
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import REPOSITORY, blobs, cilkit, photo_tree, save_vectors, tiny_hf, top1

from cilkit import __version__

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ALONE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]


def test_the_wheel_and_a_git_url_install_all_of_it_and_it_runs_offline():
    source = Path("source").absolute()
    shutil.copytree(REPOSITORY / "cilkit", source / "cilkit", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    files = {path.relative_to(source) for path in (source / "cilkit").rglob("*")}
    for git in ("init", "add .", "-c user.name=test -c user.email= commit -m source"):
        subprocess.run(["git", *git.split()], cwd=source, check=True, capture_output=True)
    subprocess.run([*PIP, "wheel", *ALONE, source], check=True)
    for target, origin in (("wheel", *Path().glob("*.whl")), ("git", f"git+{source.as_uri()}")):
        subprocess.run([*PIP, "install", *ALONE, "--no-compile", "-t", target, origin], check=True)
        assert {path.relative_to(target) for path in Path(target, "cilkit").rglob("*")} == files
    shutil.rmtree(source)

    def installed(target, *command):
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": "no-cache", "TORCH_HOME": "no-cache"}
        environment = {**os.environ, **offline, "PYTHONPATH": str(Path(target).absolute())}
        return subprocess.check_output(command, env=environment, text=True)

    where = installed("git", sys.executable, "-c", "import cilkit; print(cilkit.__file__)")
    assert Path(where.strip()) == Path("git/cilkit/__init__.py").absolute()
    tiny_hf("dinov2")
    photo_tree("photos", ["red", "blue"])
    cilkit("slda-stream --data photos --backbone hf:local --out first")
    shutil.rmtree("local")

    # The two installations hold the same files, so only one pays for starting torch.
    assert installed("git", "git/bin/cilkit", "--version") == f"cilkit {__version__}\n"
    photo_tree("later", ["green"])
    learn = ["slda-stream", "--model", "first", "--data", "later", "--out", "second"]
    assert installed("wheel", "wheel/bin/cilkit", *learn) == "second\n"
    assert top1("second", photo_tree("checks", ["red", "blue", "green"], seed=1)) == 1


def test_version_and_completion():
    assert cilkit("--version").out == f"cilkit {__version__}\n"
    asking = {"_CILKIT_COMPLETE": "complete_bash", "COMP_CWORD": "2"}
    environment = {**os.environ, **asking, "COMP_WORDS": "cilkit predict --rej"}
    assert subprocess.check_output(["cilkit"], env=environment, text=True) == "--reject\n"


def test_a_closed_pipe_ends_it_quietly():
    cilkit(f"slda-stream --data {save_vectors('v.npz', *blobs(0))} --out m")
    np.savez("many.npz", x=np.zeros((20_000, 6)))
    command = "cilkit predict --model m many.npz | head -1"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 1
    assert done.stderr == ""


@pytest.mark.parametrize(("setting", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_a_bar_in_colour_unless_told_otherwise(setting, coloured):
    program = """
from cilkit.cli.terminal import reporting
from cilkit.progress import track
with reporting(), track("Training", 10) as advance:
    advance(5)
"""
    screen, terminal = pty.openpty()
    environment = {"TERM": "xterm-256color", "COLUMNS": "100", **setting}
    subprocess.run([sys.executable, "-c", program], stderr=terminal, env=environment, check=True)
    shown = os.read(screen, 2**16).decode()
    os.close(screen)
    os.close(terminal)
    assert "Training" in shown and "images/s" in shown
    assert bool(re.search(r"\x1b\[3\d", shown)) == coloured


@pytest.mark.parametrize("umask", [0o077, 0o002])
def test_the_umask_decides_who_may_read(umask):
    save_vectors("v.npz", *blobs(0))
    earlier = os.umask(umask)
    try:
        cilkit("slda-stream --data v.npz --out m")
    finally:
        os.umask(earlier)
    assert stat.S_IMODE(Path("m").stat().st_mode) == 0o777 & ~umask
    assert {stat.S_IMODE(file.stat().st_mode) for file in Path("m").iterdir()} == {0o444 & ~umask}
