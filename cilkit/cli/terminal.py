"""Results go to stdout. Messages and progress go to stderr, plain when that is no terminal."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from cilkit import progress

_SECONDS_BETWEEN_LINES = 15


def printable(text: object) -> str:
    """Spell out control characters in users' names, so that a terminal never obeys them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(text))


def say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=None, pad_edge=False, show_header=any(header))
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


class _Messages(logging.Handler):
    """Gives each warning once, although the stages of an experiment all meet the same files."""

    def __init__(self) -> None:
        super().__init__()
        self._given: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            say(message)
        elif message not in self._given:
            self._given.add(message)
            say(f"Warning: {message}")


@contextmanager
def _bar(console: Console, description: str, total: float | None) -> Iterator[progress.Advance]:
    done = "{task.completed:,.0f} so far" if total is None else "{task.percentage:3.0f}%"
    columns = (
        TextColumn(description),
        BarColumn(),
        TextColumn(done + "  {task.fields[rate]:,.0f} images/s"),
        TimeRemainingColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(description, total=total, rate=0)
        yield lambda count: bar.update(task, advance=count, rate=bar.tasks[0].speed or 0)


@contextmanager
def _lines(description: str, total: float | None) -> Iterator[progress.Advance]:
    start, done = time.monotonic(), 0.0
    due = start + _SECONDS_BETWEEN_LINES / 5

    def advance(count: float) -> None:
        nonlocal done, due
        done += count
        if (now := time.monotonic()) >= due:
            rate, due = done / (now - start), now + _SECONDS_BETWEEN_LINES
            if total is None:
                say(f"{description}: {done:,.0f} so far")
                return
            left = timedelta(seconds=round((total - done) / rate))
            say(f"{description}: {done / total:.0%}, {rate:,.0f} images/s, {left} left")

    yield advance


@contextmanager
def reporting() -> Iterator[None]:
    log, handler = logging.getLogger("cilkit"), _Messages()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    log.propagate = False
    bar = partial(_bar, Console(stderr=True))  # one console, so that bars can nest
    token = progress.display.set(bar if sys.stderr.isatty() else _lines)
    try:
        yield
    finally:
        progress.display.reset(token)
        log.removeHandler(handler)
