"""`make gpu`: the CUDA tests, and then the GPU tables of docs/benchmarks.md.

A call works for a limited time. If that runs out, it exits with 75, and the next call carries on.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks import tables

REPOSITORY = Path(__file__).parents[1]
CALL_AGAIN = 75
_GPU_TESTS = {
    "tests": "tests/e2e/test_cuda.py",
    "method-tests": "tests/contract/test_methods.py -k cuda",
    "nccl-test": "tests/e2e/test_torchrun.py -k nccl",
}


@dataclass(frozen=True)
class Piece:
    name: str
    command: list[str]
    result: Path | None = None  # the file that it writes, which docs/benchmarks.md knows by `name`
    resumes: bool = False  # if it is stopped, it goes on from its own checkpoints


def pieces(out: Path, peer: str, rehearsal: bool) -> list[Piece]:
    """All the work, in order. The short pieces come first."""
    device = "cpu" if rehearsal else "cuda"
    python = [sys.executable, "-m"]

    def speed(part: str) -> Piece:
        command = [*python, "benchmarks.speed", "--only", part, "--peer", peer, "--device", device]
        command += ["--out", str(out), "--results", str(out), "--rounds", "1" if rehearsal else "3"]
        return Piece(f"speed-{part}-cuda", command, out / f"speed-{part}-{device}.json")

    def experiment(name: str, example: str, entries: list[str]) -> Piece:
        command = [*python, "cilkit", "run", f"examples/{example}.yaml", "--device", device]
        command += ["--out", str(out / example), *(f"--only={entry}" for entry in entries)]
        command += ["--preset=smoke", "--per-class=25"] if rehearsal else ["--preset=paper"]
        return Piece(name, command, out / example / "results.json", resumes=True)

    return [
        *(Piece(name, [*python, "pytest", *words.split()]) for name, words in _GPU_TESTS.items()),
        speed("step"),
        speed("learn"),
        experiment("table-1-cifar100-cuda", "cifar100-2", ["icarl", "wu"]),
        experiment("table-1-flowers102-cuda", "flowers102", ["icarl", "wu"]),
    ]


def status_within(command: list[str], seconds: float) -> int | None:
    """The command's exit status, or None if its time ran out. No process of it stays behind."""
    process = subprocess.Popen(command, cwd=REPOSITORY, start_new_session=True)
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def work(todo: list[Piece], out: Path, seconds: float, results: Path, page: Path) -> int:
    """Do the pieces that `out` does not record as done. Returns the exit status."""
    deadline = time.monotonic() + seconds
    waiting = [piece for piece in todo if not (out / f"{piece.name}.done").exists()]
    failed = []
    for piece in waiting:
        print(f"== {piece.name}", flush=True)
        status = status_within(piece.command, deadline - time.monotonic())
        if status is None and (piece.resumes or piece is not waiting[0]):
            print(f"The time is up during {piece.name}. Call again to carry on.")
            if failed:
                print(f"These failed, and will be tried again: {', '.join(failed)}.")
            return CALL_AGAIN
        if status is None:
            print(f"{piece.name} does not fit in one call. Give more --minutes.")
            return 1
        if status:  # the other pieces still run, since time on a GPU is scarce
            failed.append(piece.name)
            continue
        if piece.result:
            shutil.copyfile(piece.result, results / f"{piece.name}.json")
            tables.rewrite(page, results)
        (out / f"{piece.name}.done").touch()
    print(f"These failed: {', '.join(failed)}." if failed else f"All done. See {page}.")
    return 1 if failed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="a Python that has avalanche-lib")
    parser.add_argument("--minutes", type=float, default=9, help="how long this call may work")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"))
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="use the CPU and the smoke preset, and fill a copy of the page in --out",
    )
    given = parser.parse_args()
    if not given.rehearse and not torch.cuda.is_available():
        parser.error("torch finds no GPU. Give --rehearse to try the command on the CPU.")

    out = given.out.resolve()
    results, page = tables.RESULTS, tables.PAGE
    if given.rehearse:
        out /= "rehearsal"  # so that a real run takes none of this for done
        results, page = out / "results", out / page.name
        shutil.copytree(tables.RESULTS, results, dirs_exist_ok=True)
        shutil.copyfile(tables.PAGE, page)
        tables.rewrite(page, results)
    out.mkdir(parents=True, exist_ok=True)
    peer = str(given.peer.absolute())  # not resolved: a link is what picks the environment
    return work(pieces(out, peer, given.rehearse), out, 60 * given.minutes, results, page)


if __name__ == "__main__":
    sys.exit(main())
