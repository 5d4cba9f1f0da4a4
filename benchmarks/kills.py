"""Kill each of cilkit's writers in the middle of a write, while another process reads the model.

A kill comes just before a seeded random one of the write's calls to the disk. Half of the rounds
are without the system's exchange of two folders, as on Windows or NFS. After each kill:

- the output is the earlier result or the finished one, and a replaced model is still somewhere;
- the server's model has every lesson that it acknowledged;
- the next write succeeds, and leaves no hidden file and no needless copy;
- the reader has never failed.

benchmarks/resumes.py kills the stages that train.

Usage: python benchmarks/kills.py [--kills 1000] [--seed 0] [--no-server]
"""

import argparse
import gc
import io
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, redirect_stdout, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image

from cilkit import api
from cilkit.cli import main

IN_PLACE = "--model out --out out --force"
# Each runs in a new folder beside the inputs, where `out` is a copy of v2.
COMMANDS = {
    "learn": f"learn --data ../winter.npz {IN_PLACE}",
    "learn over a newer model": "learn --data ../winter.npz --model ../v1 --out out --force",
    "undo": f"undo --step 2 {IN_PLACE}",
    "classes": f"classes --remove rose {IN_PLACE}",
    "seal": f"history --seal {IN_PLACE}",
    "merge": "merge out ../other --out out --force",
    "predict --csv": "predict --model out ../winter.npz --csv out.csv --force",
}
SAVE, SERVE = "Model.save", "serve"
LESSONS = 3  # for each server
DISK_CALLS = {"open", "os.rename", "os.link", "os.chmod", "os.mkdir", "os.remove", "os.rmdir"}
DISK_CALLS |= {"fcntl.flock", "ctypes.dlsym"}

processes = multiprocessing.get_context("fork")


@dataclass
class Killer:
    """An audit hook, which counts calls to the disk from the first one for a hidden file."""

    at_call: int = -1
    how: signal.Signals = signal.SIGKILL
    can_exchange: bool = True
    calls: int = 0

    def __call__(self, event: str, arguments: tuple) -> None:
        if event not in DISK_CALLS or not (self.calls or ".cilkit-" in str(arguments[0])):
            return
        if event == "open" and not str(arguments[0]).startswith(str(Path.cwd())):
            return  # an import, or an input
        self.calls += 1
        if self.calls == self.at_call:
            os.kill(os.getpid(), self.how)
        if event == "ctypes.dlsym" and "rename" in str(arguments[1]) and not self.can_exchange:
            raise AttributeError(arguments[1])


def cilkit(command: str) -> None:
    try:
        main(command.split())
    except SystemExit as stopped:
        if stopped.code:
            raise


def write(writer: str) -> None:
    if writer == SAVE:
        model = api.load("out")
        model.learn(model.embed("../winter.npz"), "holly")
        model.save("out", force=True)
    elif writer == SERVE:
        cilkit("serve --model ../of-photos --out out --port 0")
    else:
        cilkit(COMMANDS[writer])


class Child:
    """A fork of this process, whose output goes to the files `stdout` and `stderr`."""

    def __init__(self, work: Callable[[], None], killer: Killer | None = None) -> None:
        self._report, sender = processes.Pipe(duplex=False)
        for name in ("stdout", "stderr"):
            Path(name).write_text("")
        self.process = processes.Process(target=self._run, args=(work, killer or Killer(), sender))
        self.process.start()
        sender.close()

    @staticmethod
    def _run(work: Callable[[], None], killer: Killer, sender) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        sys.stdout, sys.stderr = (Path(name).open("w", 1) for name in ("stdout", "stderr"))  # noqa: SIM115
        sys.addaudithook(killer)
        work()
        sender.send((killer.calls, list(sys.modules)))

    def result(self) -> tuple[int, list[str]] | None:
        """Its number of calls to the disk and the modules that it needed, if it finished."""
        try:
            return self._report.recv()
        except EOFError:
            return None
        finally:
            self.process.join()

    def finish(self) -> tuple[int, list[str]]:
        return self.result() or sys.exit(f"A run failed:\n{Path('stderr').read_text()}")


def make_vector_models() -> None:
    numbers = np.random.default_rng(0)
    seasons = {"spring": ["rose", "tulip"], "autumn": ["aster"], "winter": ["holly"]}
    for season, names in seasons.items():
        np.savez(season, x=numbers.normal(size=(8 * len(names), 6)), y=names * 8)
    cilkit("learn --data spring.npz --out v1")
    cilkit("learn --data autumn.npz --model v1 --out v2")
    cilkit("learn --data winter.npz --model v1 --out other")


def make_photo_model() -> None:
    import timm

    numbers = np.random.default_rng(0)
    for name in ("photos/rose", "photos/tulip", "lessons"):
        Path(name).mkdir(parents=True)
        for number in range(LESSONS):
            pixels = numbers.integers(256, size=(32, 32, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(f"{name}/{number}.png")
    arguments = {"embed_dim": 12, "depth": 1, "img_size": 32}
    network = timm.create_model("vit_tiny_patch16_224", **arguments)
    network.pretrained_cfg["input_size"] = (3, 32, 32)
    timm.models.save_for_hf(network, "tiny", model_args=arguments, safe_serialization=True)
    cilkit("learn --data photos --backbone timm:tiny --out of-photos")


def teach(server: Child) -> list[str]:
    """Give lessons until the server dies, or else stop it. Returns those that it acknowledged."""
    import httpx2

    while not Path("stdout").read_text().endswith("\n") and server.process.is_alive():
        time.sleep(0.005)
    address = Path("stdout").read_text().strip().rstrip("/")
    acknowledged = []
    with suppress(httpx2.TransportError), httpx2.Client(trust_env=False, timeout=120) as client:
        for number in range(LESSONS if address else 0):
            photo = {"files": Path(f"../lessons/{number}.png").read_bytes()}
            label = f"lesson-{number}"
            client.post(f"{address}/learn", data={"label": label}, files=photo).raise_for_status()
            acknowledged.append(label)
        if address:
            os.kill(server.process.pid, signal.SIGINT)
    return acknowledged


def described(model: Path) -> tuple:
    """What tells a model from the others here. `inspect` checks every hash."""
    with redirect_stdout(io.StringIO()) as shown:
        cilkit(f"inspect {model} --json")
    steps = [(step["per_class"], step["undoable"]) for step in api.history(model)]
    return json.loads(shown.getvalue())["classes"], steps


def outputs() -> tuple:
    """The model at `out` and the table, and then the kept copies."""
    copies = [described(copy) for copy in Path().glob("out.kept-*")]
    return (described(Path("out")), Path("out.csv").read_bytes()), copies


def read_on(scratch: Path, current_round, reads) -> None:
    while (number := current_round.value) >= 0:
        model = scratch / str(number) / "out"
        api.history(model)
        api.load(model)
        reads.value += 1


class Rounds:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.current = processes.RawValue("i", 0)

    def begin(self, writer: str) -> None:
        folder = self.scratch / str(self.current.value + 1)
        shutil.copytree(self.scratch / ("of-photos" if writer == SERVE else "v2"), folder / "out")
        (folder / "out.csv").write_text("earlier")
        os.chdir(folder)
        self.current.value += 1

    def run(self, writer: str, killer: Killer) -> tuple[Child, list[str]]:
        self.begin(writer)
        child = Child(lambda: write(writer), killer)
        return child, teach(child) if writer == SERVE else []


def warm_up(modules: list[str]) -> None:
    """So that no later fork has to import them."""
    for name in modules:
        if name not in sys.modules:
            with suppress(ImportError):  # some are made by their libraries, and have no file
                import_module(name)
    gc.freeze()  # or each fork's collector would copy all of their memory


def check(writer: str, earlier: tuple, finished: tuple, acknowledged: list[str]) -> bool:
    """Exit with a message at a loss. Returns whether the kill came after a result was in place."""
    left, copies = outputs()
    is_new = left != earlier[0]
    if writer == SERVE:
        classes, _ = left[0]
        is_sound = set(acknowledged) <= set(classes) and not copies
    else:
        is_sound = (left, copies) == finished or (not is_new and copies in ([], finished[1]))
    if not is_sound:
        sys.exit(f"A kill of {writer} left {left[0]}, and the copies {copies}.")

    if is_new or writer == SERVE:
        Child(lambda: cilkit("classes --model out --rename tulip=tulp --out neighbour")).finish()
    else:
        Child(lambda: write(writer)).finish()
        if outputs() != finished:
            sys.exit(f"After a kill, {writer} gave another result.")
    if hidden := list(Path().glob(".*")):
        sys.exit(f"After a kill of {writer}, the next write left {hidden[0]} behind.")
    return is_new


def kill_often(writer: str, kills: int, rounds: Rounds, chance: random.Random) -> Counter:
    rounds.begin(writer)
    earlier = outputs()
    calls, modules = rounds.run(writer, Killer(can_exchange=False))[0].finish()
    finished = outputs()
    warm_up(modules)

    tally = Counter()
    while tally["kills"] < kills:
        is_gentle = writer != SERVE and chance.random() < 0.25  # a server would finish its lesson
        how = signal.SIGINT if is_gentle else signal.SIGKILL
        killer = Killer(chance.randint(1, calls), how, can_exchange=chance.random() < 0.5)
        child, acknowledged = rounds.run(writer, killer)
        if child.result():  # it made fewer calls, and does not count
            continue
        if child.process.exitcode != -signal.SIGKILL and not is_gentle:
            sys.exit(f"A run failed:\n{Path('stderr').read_text()}")
        tally.update(["kills", how.name])
        tally["after a result was in place"] += check(writer, earlier, finished, acknowledged)
        tally["acknowledged lessons"] += len(acknowledged)
    return tally


def survive(scratch: Path, writers: list[str], kills: int, seed: int) -> Counter:
    warm_up(Child(make_vector_models).finish()[1])
    rounds = Rounds(scratch)
    rounds.begin(writers[0])
    reads = processes.RawValue("i", 0)
    reader = processes.Process(target=read_on, args=(scratch, rounds.current, reads), daemon=True)
    reader.start()
    chance = random.Random(seed)
    tally = Counter()
    for position, writer in enumerate(writers):
        if writer == SERVE:  # it comes last, because its network's libraries slow every fork
            os.chdir(scratch)
            Child(make_photo_model).finish()
        share = len(range(position, kills, len(writers)))
        tally.update(kill_often(writer, share, rounds, chance))
    rounds.current.value = -1
    reader.join()
    if reader.exitcode:
        sys.exit("The reader failed.")
    tally["reads"] = reads.value
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-server", action="store_true")
    asked = parser.parse_args()
    chosen = [*COMMANDS, SAVE] + ([] if asked.no_server else [SERVE])
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        counts = survive(Path.cwd(), chosen, asked.kills, asked.seed)
    print(*(f"{count} {what}" for what, count in counts.items()), sep=", ")
    print(f"Nothing lost, and no read failed. {time.monotonic() - began:.0f} s")
