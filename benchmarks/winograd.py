"""What Winograd's convolution saves `train-base`, in CPU seconds of one thread.

python -m benchmarks.winograd

The two kinds of convolution take turns in one process, so start-up is not counted. It takes about
five minutes of one core.
"""

import io
import tempfile
import time
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from statistics import median
from unittest import mock

import torch

from benchmarks.measuring import hardware, spread
from cilkit.cli import main
from cilkit.networks.backbones.winograd import Conv3x3

COMMAND = "train-base --data cifar100 --classes 0-9 --per-class 100 --precision fp32 --device cpu"
BRIEFLY = "--preset smoke"
TURNS = 3


def cpu_seconds(command: str, winograd: bool) -> float:
    plain = mock.patch.object(Conv3x3, "forward", torch.nn.Conv2d.forward)
    messages = io.StringIO()
    with (
        nullcontext() if winograd else plain,
        tempfile.TemporaryDirectory() as folder,
        redirect_stdout(messages),
        redirect_stderr(messages),
    ):
        start = time.process_time()
        try:
            main([*command.split(), "--out", f"{folder}/model"])
        except SystemExit as stopped:
            if stopped.code:
                raise RuntimeError(messages.getvalue()) from None
        return time.process_time() - start


def compare() -> None:
    torch.set_num_threads(1)
    cpu_seconds(f"{COMMAND} {BRIEFLY}", winograd=True)  # loads the modules and the data's file
    with_it = []
    without = []
    for _ in range(TURNS):
        with_it.append(cpu_seconds(COMMAND, winograd=True))
        without.append(cpu_seconds(COMMAND, winograd=False))
    print(f"cilkit {COMMAND}\n{hardware('cpu')}")
    print(f"Winograd: {spread(with_it)} s\nnn.Conv2d: {spread(without)} s")
    print(f"Saved: {1 - median(with_it) / median(without):.0%}")


if __name__ == "__main__":
    compare()
