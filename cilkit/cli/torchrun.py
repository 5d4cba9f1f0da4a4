"""What a command does when `torchrun` starts it several times at once."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from cilkit.cli.terminal import say
from cilkit.plugins import with_torch
from cilkit.runtime import ranks

_COMMANDS_THAT_SHARE_WORK = (
    "learn",
    "upgrade",
    "train-base",
    "increment",
    "train-gan",
    "keep-exemplars",
    "slda-stream",
    "sample",
    "eval",
    "predict",
)


@contextmanager
def taking_part(command: str) -> Iterator[None]:
    """Only the first process prints. It alone runs a command that has no work to share."""
    rank = ranks.launched_rank()
    if rank is not None:
        if command in _COMMANDS_THAT_SHARE_WORK:
            _call_torch("join")
        elif rank == 0:
            say(f"cilkit {command} runs in one process, so the others stop now.")
        else:
            sys.exit(0)
    if ranks.leads():
        yield
    else:
        with Path(os.devnull).open("w") as void, redirect_stdout(void), redirect_stderr(void):
            yield


def leave() -> None:
    """End this process's part in the group, if it has joined one."""
    if ranks.joined():
        _call_torch("leave")


def _call_torch(function: str) -> None:
    with_torch(f"cilkit.networks.runtime.distributed:{function}", "torchrun")()
