"""Builds cilkit-slim: setuptools, run on a copy of the main project with fewer dependencies."""

import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import tomli_w
from setuptools import build_meta

MAIN = Path(__file__).resolve().parent.parent
# Only the code that needs torch uses these.
LEFT_OUT = {
    "matplotlib",
    "onnxscript",
    "peft",
    "scikit-learn",
    "timm",
    "torch",
    "torchvision",
    "transformers",
}


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None
) -> str:
    target = str(Path(wheel_directory).resolve())
    with _in_slim_project():
        return build_meta.build_wheel(target, config_settings)


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    """It holds a plain setuptools project, which needs neither this file nor the main project."""
    target = str(Path(sdist_directory).resolve())
    with _in_slim_project():
        return build_meta.build_sdist(target, config_settings)


@contextmanager
def _in_slim_project() -> Iterator[None]:
    main = tomllib.loads((MAIN / "pyproject.toml").read_text("utf-8"))
    project = main["project"]
    project["name"] = "cilkit-slim"
    project["dependencies"] = [
        requirement
        for requirement in project["dependencies"]
        if re.split(r"[^\w.-]", requirement)[0] not in LEFT_OUT
    ]
    del project["optional-dependencies"]["dev"]
    slim = {**main, "tool": {"setuptools": main["tool"]["setuptools"]}}

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(MAIN / "cilkit", "cilkit", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(MAIN / project["readme"], folder)
        Path("pyproject.toml").write_text(tomli_w.dumps(slim), "utf-8")
        yield
