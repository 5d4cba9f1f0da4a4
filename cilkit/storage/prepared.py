"""The 8-bit graphs of backbones, kept in the user's cache folder. They hold nothing learnt.

It is only ever a shortcut. A graph that is missing, damaged or of another release is built again,
and one that cannot be written is not kept.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cilkit import __version__
from cilkit.storage.files import write_file

_HASH_BYTES = 32
_MOST_GRAPHS = 4
_SECONDS_TO_WRITE = 600  # an older `.partial` file was left by a writer that was killed


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cilkit")


def graph(key: str, make: Callable[[], bytes]) -> bytes:
    """The graph for this key, which must stand for all that `make` depends on."""
    name = hashlib.sha256(f"{__version__} {key}".encode()).hexdigest()[:32]
    try:
        file = user_cache() / "prepared" / f"{name}.graph"
    except RuntimeError:  # the user has no home folder, as in some containers
        return make()
    tidy()
    with suppress(OSError), file.open("rb") as stored:
        seal = stored.read(_HASH_BYTES)
        content = stored.read()
        if seal == _seal(name, content):
            with suppress(OSError):
                os.utime(file)
            return content

    content = make()
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(file, _seal(name, content) + content)
        by_use = sorted(file.parent.glob("*.graph"), key=lambda entry: entry.stat().st_mtime)
        for entry in by_use[:-_MOST_GRAPHS]:
            entry.unlink()
    return content


def tidy() -> None:
    """Delete what killed writers left, and the `.head` files, in which cilkit 0.3 kept classes."""
    with suppress(OSError, RuntimeError):
        for entry in (user_cache() / "prepared").iterdir():
            with suppress(OSError):
                is_old = time.time() - entry.stat().st_mtime > _SECONDS_TO_WRITE
                if entry.suffix == ".head" or (entry.suffix == ".partial" and is_old):
                    entry.unlink()


def _seal(name: str, content: bytes) -> bytes:
    hashed = hashlib.sha256(name.encode())
    hashed.update(content)
    return hashed.digest()
