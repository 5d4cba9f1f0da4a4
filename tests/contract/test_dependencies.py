"""cilkit uses only libraries that it lists, and only their public names."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from support import REPOSITORY

OURS = {"benchmarks", "cilkit"}


def sources(*folders):
    for folder in folders:
        for file in sorted((REPOSITORY / folder).rglob("*.py")):
            yield file.relative_to(REPOSITORY), ast.parse(file.read_bytes())


def library_imports(tree):
    """The full name of each thing imported from a library, and its name in the file."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        for alias in node.names:
            is_from = isinstance(node, ast.ImportFrom)
            full_name = f"{node.module}.{alias.name}" if is_from else alias.name
            package = full_name.partition(".")[0]
            if package not in OURS and package not in sys.stdlib_module_names:
                yield full_name, alias.asname or alias.name.partition(".")[0]


def private_names(tree):
    """ruff's SLF001 passes over imports, and names that end in _ too, like `_foreach_add_`."""
    imports = dict(library_imports(tree))
    used = set(imports)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            dotted = ast.unparse(node)
            if dotted.partition(".")[0] in imports.values():
                used.add(dotted)
    return sorted(name for name in used if re.search(r"\._[^_]", name))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import torch; torch._foreach_copy_(a, b)", ["torch._foreach_copy_"]),
        ("from torch import cpu as c; c._is_fast()", ["c._is_fast"]),
        ("from torch._dynamo import reset", ["torch._dynamo.reset"]),
        ("import torch; torch.__version__; torch.add_; self._own", []),
    ],
)
def test_private_names_are_recognised(code, expected):
    assert private_names(ast.parse(code)) == expected


def test_no_private_name_of_a_library_is_used():
    found = {
        str(file): names
        for file, tree in sources("cilkit", "benchmarks", "examples")
        if (names := private_names(tree))
    }
    assert not found


def normalised(distribution):
    return re.sub(r"[-_.]+", "-", distribution).lower()


def requirements():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    return project["dependencies"] + extras["serve"] + extras["parquet"]


def listed():
    return {normalised(re.match(r"[\w.-]+", requirement)[0]) for requirement in requirements()}


def test_every_library_that_cilkit_imports_is_listed():
    packages = {
        full_name.partition(".")[0]
        for _, tree in sources("cilkit")
        for full_name, _ in library_imports(tree)
    }
    distributions = packages_distributions()
    assert {normalised(distributions[package][0]) for package in packages} <= listed()


def test_every_dependency_has_a_lower_bound():
    assert [requirement for requirement in requirements() if ">=" not in requirement] == []
