"""Long loops that survive a kill.

A resumed stage runs again from its start with the same seed. Its loops are numbered in the order
in which it enters them, and each jumps to where it was, random generators included.
"""

import copy
import hashlib
import io
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

import torch

from cilkit.errors import InputError
from cilkit.progress import track
from cilkit.runtime import ranks
from cilkit.storage.files import write_file

_FILE_NAME = "state"
_HASH_BYTES = 32  # the file starts with the SHA-256 of the rest
_WORK_PER_SAVE = 20  # the work between two saves takes at least this many times as long as a save


class _LoopState(TypedDict):
    step: int  # how many steps are done
    steps: int  # how many there are in all
    parts: list[Any]
    random: torch.Tensor
    cuda: torch.Tensor | None  # the GPU's random generator


class _StageState(TypedDict):
    loops: dict[int, _LoopState]
    seconds: float  # spent on the stage so far, in all its runs


class Checkpoint:
    """Saves a stage's loops in `folder` every `interval` seconds, or never without a folder.

    Of several processes, only the leader needs to reach the folder.
    """

    def __init__(self, folder: Path | None = None, interval: float = 0) -> None:
        self.folder = folder if ranks.leads() else None
        self.earlier_seconds = 0.0  # what the interrupted runs spent
        self._interval = interval
        self._loops: dict[int, _LoopState] = {}
        self._loops_entered = 0
        self._started = time.monotonic()
        self._next_save = self._started + interval

    def load(self) -> bool:
        """Take up what an interrupted run saved. Returns whether there was anything."""
        saved = ranks.by_leader(self._read)
        if saved is None:
            return False
        self._loops = saved["loops"]
        self.earlier_seconds = saved["seconds"]
        return True

    def loop(
        self, description: str, steps: int, images: int, parts: Sequence[Any]
    ) -> Iterator[int]:
        """Yield those of `range(steps)` that are still to do.

        The progress bar shows `description`, and counts to `images` over all the steps. `parts` is
        all that a step changes: lists, tensors, and objects with a `state_dict`.
        """
        number = self._loops_entered
        self._loops_entered += 1
        first_step = self._resume(number, steps, parts)
        images_a_step = images / max(steps, 1)
        with track(description, (steps - first_step) * images_a_step) as advance:
            for step in range(first_step, steps):
                yield step
                advance(images_a_step)
                self._after_step(number, step + 1, steps, parts)

    def _resume(self, number: int, steps: int, parts: Sequence[Any]) -> int:
        """Put a loop back as it was saved, and return its first step to do."""
        saved = self._loops.get(number)
        if saved is None:
            return 0
        if saved["steps"] != steps:
            raise InputError(
                "The interrupted run made its batches for another number of processes. Resume it "
                "on that number, or drop --resume to start again."
            )
        _restore(parts, saved)
        return saved["step"]

    def _after_step(self, number: int, done: int, steps: int, parts: Sequence[Any]) -> None:
        if self.folder is None:
            return
        now = time.monotonic()
        save_is_due = now >= self._next_save
        if done == steps:
            # Later saves include this loop as it ended, whatever then happens to its parts.
            self._loops[number] = copy.deepcopy(_capture(parts, done, steps))
        elif save_is_due:
            self._loops[number] = _capture(parts, done, steps)
        if save_is_due:
            self._save(self.folder / _FILE_NAME, now)

    def _save(self, file: Path, began: float) -> None:
        seconds = self.earlier_seconds + began - self._started
        # A command that finishes first with the same --out deletes our folder, perhaps right now.
        # That race is reported when the result is written.
        with suppress(FileNotFoundError):
            write_file(file, _encode(_StageState(loops=self._loops, seconds=seconds)))
        if self._interval > 0:  # with 0, every step is saved
            now = time.monotonic()
            self._next_save = now + max(self._interval, _WORK_PER_SAVE * (now - began))

    def _read(self) -> _StageState | None:
        if self.folder is None:
            return None
        file = self.folder / _FILE_NAME
        if not file.exists():
            return None
        stored = file.read_bytes()
        content = stored[_HASH_BYTES:]
        if hashlib.sha256(content).digest() != stored[:_HASH_BYTES]:
            raise InputError(f"{file} is damaged. Drop --resume to start again.")
        return torch.load(io.BytesIO(content), "cpu", weights_only=True)


def _encode(state: _StageState) -> memoryview:
    """The state's bytes after their hash. They can be large, so they are never copied."""
    stream = io.BytesIO()
    stream.write(bytes(_HASH_BYTES))
    torch.save(state, stream)
    data = stream.getbuffer()
    data[:_HASH_BYTES] = hashlib.sha256(data[_HASH_BYTES:]).digest()
    return data


def _capture(parts: Sequence[Any], step: int, steps: int) -> _LoopState:
    """The result shares its tensors and lists with the parts."""
    values = [
        part if isinstance(part, list | torch.Tensor) else part.state_dict() for part in parts
    ]
    return _LoopState(
        step=step,
        steps=steps,
        parts=values,
        random=torch.get_rng_state(),
        cuda=torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None,
    )


def _restore(parts: Sequence[Any], state: _LoopState) -> None:
    for part, saved in zip(parts, copy.deepcopy(state["parts"]), strict=True):
        if isinstance(part, list):
            part[:] = saved
        elif isinstance(part, torch.Tensor):
            part.copy_(saved)
        else:
            part.load_state_dict(saved)
    torch.set_rng_state(state["random"])
    if state["cuda"] is not None:
        torch.cuda.set_rng_state(state["cuda"])
