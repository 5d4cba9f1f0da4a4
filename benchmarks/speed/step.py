"""A distillation step of ResNet-32: batches of 128, shifted by up to 4 pixels and mirrored."""

from functools import partial
from statistics import median

from benchmarks.measuring import spread
from benchmarks.speed.sides import Sides
from cilkit.networks.runtime.device import Runtime


def measure(sides: Sides):
    gpu = sides.device == "cuda"
    fastest = Runtime.choose(sides.device).precision
    steps = 200 if gpu else 8
    worker_counts = (6, 12) if gpu else (0,)
    theirs = partial(sides.theirs, "step", data=sides.cifar, steps=steps)
    ours = partial(sides.ours, "step", data=sides.cifar, steps=steps)
    bare = partial(sides.ours, "bare_step", data=sides.cifar, steps=steps)

    contenders = {}  # by the loop's name and its precision
    most = max(worker_counts)
    contenders[f"Avalanche, {most} workers", "fp32"] = partial(
        theirs, channels_last=False, workers=most
    )
    for workers in worker_counts:
        contenders[f"Avalanche, {workers} workers, channels-last", "fp32"] = partial(
            theirs, channels_last=True, workers=workers
        )
    if not gpu:
        contenders["the same, with glibc keeping freed memory", "fp32"] = partial(
            theirs, channels_last=True, workers=0, reuse_memory=True
        )
    peers = list(contenders)
    for precision in dict.fromkeys(("fp32", fastest)):
        contenders["cilkit", precision] = partial(ours, precision=precision)
    if gpu:
        contenders["cilkit, without CUDA graphs", fastest] = partial(
            ours, precision=fastest, graphs=False
        )
    contenders["bare loop", fastest] = partial(bare, precision=fastest)
    contenders["cilkit, with `wide` for ResNet-32", fastest] = partial(
        ours, precision=fastest, backbone="wide"
    )
    rates = sides.in_turn(contenders)
    best = max(median(rates[name]) for name in peers)
    rows = [[*name, spread(own), f"{median(own) / best:.2f}"] for name, own in rates.items()]
    return ["Loop", "Precision", "Images/s", "Times Avalanche's best"], rows
