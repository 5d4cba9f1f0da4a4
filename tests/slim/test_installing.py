"""The ways to install cilkit-slim. .ci/slim runs this folder, where only cilkit-slim is."""

import shutil
import subprocess
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def files_of(package):
    found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in found if path.is_file()}


def test_it_has_no_torch_and_the_extras_for_users():
    assert not [name for name in ("timm", "torch", "transformers") if find_spec(name)]
    extras = distribution("cilkit-slim").metadata.get_all("Provides-Extra")
    assert sorted(extras) == ["parquet", "serve"]


def test_an_sdist_its_wheel_and_a_git_url_hold_the_whole_package(tmp_path):
    def run(*words, cwd=tmp_path):
        subprocess.run(words, cwd=cwd, check=True)

    source = tmp_path / "source"
    for name in ("cilkit", "slim"):
        shutil.copytree(REPOSITORY / name, source / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    for git in ("init", "add .", "-c user.name=test -c user.email= commit -m source"):
        run("git", *git.split(), cwd=source)
    run(sys.executable, "-m", "build", source / "slim", "--outdir", "dist")  # a wheel of an sdist

    (wheel,) = tmp_path.glob("dist/cilkit_slim-*.whl")
    for target, origin in (("wheel", wheel), ("git", f"git+{source.as_uri()}#subdirectory=slim")):
        run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, origin)
        assert files_of(tmp_path / target / "cilkit") == files_of(source / "cilkit")
        assert (tmp_path / target / "bin" / "cilkit").exists()
