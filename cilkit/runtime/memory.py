"""How much memory this process may use: the machine's, a container's share, or a shell's limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

from cilkit.errors import InputError
from cilkit.runtime import ranks

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Limit:
    size: int  # in bytes
    source: str  # what sets it, as the start of a sentence that ends with the size


def usable_memory() -> Limit:
    """The tightest limit on what this process can hold in the main memory."""
    limits = [_share_of(psutil.virtual_memory().total, "this machine has")]
    if psutil.LINUX:
        limits.extend(_container_limits())
        limits.extend(_shell_limits())
    return min(limits, key=lambda limit: limit.size)


def check_fits(what: str, needed: int, remedy: str, limit: Limit | None = None) -> None:
    """Refuse work that needs more bytes than the limit, which is by default the main memory's."""
    limit = limit or usable_memory()
    if needed > limit.size:
        raise InputError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and {limit.source} "
            f"{limit.size / 2**30:,.1f} GiB. {remedy}"
        )


def _share_of(size: int, source: str, used: int = 0) -> Limit:
    """This process's part of what all the command's processes on this machine draw on."""
    processes = ranks.local_count()
    if processes > 1:
        source = f"{source}, for each of {processes} processes,"
    return Limit(max(0, size // processes - used), source)


def _container_limits() -> Iterator[Limit]:
    """Docker, Kubernetes, Slurm and systemd all limit memory through control groups (cgroups)."""
    usage = psutil.Process().memory_info()
    used = usage.rss - usage.shared  # the system can drop the shared part, such as torch's code
    for file in _cgroup_limit_files():
        try:
            size = int(file.read_text())
        except (OSError, ValueError):  # the group is hidden from us, or its limit is "max"
            continue
        yield _share_of(size, "the memory limit of this container or job leaves", used)


def _cgroup_limit_files() -> Iterator[Path]:
    """Those of our own groups, and of every group above them, whose limits bind us too.

    A container may see its group at the root, under whatever name the kernel lists it.
    """
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_text(errors="surrogateescape").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers == "":  # version 2 has one tree for all controllers
            tree = _CGROUP_ROOT
            file_name = "memory.max"
        elif "memory" in controllers.split(","):
            tree = _CGROUP_ROOT / "memory"
            file_name = "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            yield tree / folder / file_name


def _shell_limits() -> Iterator[Limit]:
    """These count address space, of which importing torch has already taken gigabytes."""
    process = psutil.Process()
    usage = process.memory_info()
    for flag, resource, used in (
        ("-v", psutil.RLIMIT_AS, usage.vms),
        ("-d", psutil.RLIMIT_DATA, usage.data),
    ):
        size, _ = process.rlimit(resource)
        if size != psutil.RLIM_INFINITY:
            yield Limit(max(0, size - used), f"the limit set by ulimit {flag} leaves")
