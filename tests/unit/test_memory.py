"""The limits on memory, and the refusal of work that would pass them."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from support import cilkit, refused, top1

from cilkit.networks.runtime.device import Runtime
from cilkit.runtime import memory, ranks

GIB = 2**30
NO_LIMIT_IN_V1 = 9223372036854771712
on_linux = pytest.mark.skipif(not psutil.LINUX, reason="only Linux has these limits")


def with_memory_of(monkeypatch, gib):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=int(gib * GIB)))


def in_cgroups(monkeypatch, own, limits):
    """A machine of 64 GiB, with the files that the kernel would show. We hold 1 GiB of our own."""
    with_memory_of(monkeypatch, 64)
    usage = SimpleNamespace(rss=3 * GIB, shared=2 * GIB, vms=0, data=0)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda self: usage)
    Path("own").write_text(own)
    for name, size in limits.items():
        file = Path("cgroup", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{size}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(memory, "_CGROUP_ROOT", Path("cgroup"))


@on_linux
@pytest.mark.parametrize(
    ("own", "limits", "gib"),
    [
        pytest.param("0::/\n", {"memory.max": 4 * GIB}, 3, id="docker v2"),
        pytest.param(
            "5:cpu:/docker/a\n4:memory:/docker/a\n0::/\n",
            {"memory/memory.limit_in_bytes": 4 * GIB},
            3,
            id="docker v1",
        ),
        pytest.param(
            "0::/job/step\n",
            {"job/step/memory.max": "max", "job/memory.max": 5 * GIB, "other/memory.max": GIB},
            4,
            id="a parent's limit",
        ),
        pytest.param("0::/user\n", {"user/memory.max": "max"}, 64, id="no limit v2"),
        pytest.param(
            "4:memory:/\n", {"memory/memory.limit_in_bytes": NO_LIMIT_IN_V1}, 64, id="no limit v1"
        ),
    ],
)
def test_a_containers_limit_counts_less_what_is_in_use(monkeypatch, own, limits, gib):
    in_cgroups(monkeypatch, own, limits)
    assert memory.usable_memory().size == gib * GIB


@on_linux
def test_the_processes_of_a_container_share_its_limit(monkeypatch):
    in_cgroups(monkeypatch, "0::/\n", {"memory.max": 12 * GIB})
    monkeypatch.setattr(ranks, "local_count", lambda: 4)
    limit = memory.usable_memory()
    assert limit.size == 2 * GIB and "each of 4 processes" in limit.source


@on_linux
def test_a_small_container_keeps_fewer_images_in_memory(monkeypatch):
    in_cgroups(monkeypatch, "0::/\n", {"memory.max": 4 * GIB})
    assert Runtime.choose("cpu").spare_bytes() == GIB


@pytest.fixture
def many_classes():
    """A command that needs 5.9 GiB with `--head sqda`."""
    np.savez("v.npz", x=np.random.default_rng(0).normal(size=(2000, 256)), y=np.arange(2000))
    return "slda-stream --data v.npz --device cpu --out m"


def test_a_head_that_cannot_fit_is_refused_and_slda_is_not(many_classes, monkeypatch):
    with_memory_of(monkeypatch, 2)
    message = refused(f"{many_classes} --head sqda")
    assert "2,000 classes needs about 5.9 GiB" in message and "--head slda" in message
    cilkit(many_classes)
    assert top1("m", "v.npz") == 1


@on_linux
def test_a_head_that_cannot_fit_in_its_container_is_refused(many_classes, monkeypatch):
    in_cgroups(monkeypatch, "0::/\n", {"memory.max": 4 * GIB})
    assert "container or job leaves 3.0 GiB" in refused(f"{many_classes} --head sqda")


@on_linux
@pytest.mark.parametrize(("flag", "name", "usage"), [("-v", "AS", "vms"), ("-d", "DATA", "data")])
def test_a_head_that_cannot_fit_under_ulimit_is_refused(many_classes, flag, name, usage):
    process = psutil.Process()
    resource = getattr(psutil, f"RLIMIT_{name}")
    soft, hard = process.rlimit(resource)
    process.rlimit(resource, (getattr(process.memory_info(), usage) + 4 * GIB, hard))
    try:
        message = refused(f"{many_classes} --head sqda")
    finally:
        process.rlimit(resource, (soft, hard))
    assert f"the limit set by ulimit {flag} leaves" in message


def test_exemplars_and_anchor_that_cannot_fit_are_refused_before_training(base, monkeypatch):
    monkeypatch.setattr("cilkit.papers.training.loop.make_optimizers", None)
    with_memory_of(monkeypatch, 0.001)
    for command in ("train-base", f"increment --model {base} --classes 5-9"):
        assert "exemplars needs" in refused(f"{command} --data digits --memory all")
        assert "anchor needs" in refused(f"{command} --data digits --device cpu")
