import re
import runpy
from pathlib import Path

from conftest import REPOSITORY, cilkit

from cilkit import config
from cilkit.heads import STREAMING_HEADS
from cilkit.methods import METHODS

DOCS = REPOSITORY / "docs"


def test_benchmark_tables_are_those_of_the_committed_results():
    page = (DOCS / "benchmarks.md").read_text("utf-8")
    assert "<!-- end -->" in page
    assert runpy.run_path(str(REPOSITORY / "benchmarks/tables.py"))["filled"](page) == page


def test_every_setting_method_and_head_is_documented():
    text = "".join((DOCS / name).read_text("utf-8") for name in ("commands.md", "methods.md"))
    kinds = [config.Network, config.Recipe, config.FirstStep, config.Memory, config.GanRecipe]
    kinds += [config.Sampling, config.Stream, *METHODS.values()]
    kinds += [head.Settings for head in STREAMING_HEADS.values()]
    names = [*config.keys(*kinds), *METHODS, *STREAMING_HEADS]
    assert [name for name in names if f"`{name}`" not in text] == []


def test_the_documented_experiment_plans():
    text = re.search(r"```yaml\n(.*?)```", (DOCS / "experiments.md").read_text("utf-8"), re.S)[1]
    small = text.replace("cifar100", "digits").replace("50, 25, 25", "5, 3, 2")
    Path("e.yaml").write_text(small)
    assert cilkit("run e.yaml --dry-run").out.count("train-base") == 3  # one a seed
