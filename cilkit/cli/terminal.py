"""Results go to stdout. Messages and progress go to stderr, plain when that is no terminal."""

import codecs
import io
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
_PIPED_TABLE_WIDTH = 200
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def escape_what_cannot_be_encoded() -> None:
    """Make stdout and stderr write `\\u732b`, not fail, for a character their encoding lacks."""
    codecs.register_error("cilkit-escape", _escape)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="cilkit-escape")


def _escape(error: UnicodeError) -> tuple[str | bytes, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    try:  # a path keeps its own bytes, so that the next command in a pipe finds it
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)


def printable(text: object) -> str:
    """Spell out control characters in users' names, so that a terminal never obeys them."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0]).strip("'"), str(text))


def say(message: str) -> None:
    """Print a message on stderr."""
    lines = [printable(line) for line in message.split("\n")]
    print("\n".join(lines), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print one line of JSON on stdout."""
    print(json.dumps(value), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns on stdout. A header of empty strings is not shown."""
    table = Table(*header, box=None, pad_edge=False, show_header=any(header))
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else _PIPED_TABLE_WIDTH).print(table)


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
    """Progress as a moving bar, for a terminal."""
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
    """Progress as a line now and then, for a log file."""
    start = time.monotonic()
    next_line_at = start + _SECONDS_BETWEEN_LINES / 5  # the first comes early
    done = 0.0

    def advance(count: float) -> None:
        nonlocal done, next_line_at
        done += count
        now = time.monotonic()
        if now < next_line_at or done == total:
            return
        next_line_at = now + _SECONDS_BETWEEN_LINES
        if total is None:
            say(f"{description}: {done:,.0f} so far")
        elif done:
            rate = done / (now - start)
            left = timedelta(seconds=round((total - done) / rate))
            speed = f"{rate:,.0f}" if rate >= 10 else f"{rate:.1f}"
            say(f"{description}: {done / total:.0%}, {speed} images/s, {left} left")

    yield advance


@contextmanager
def reporting() -> Iterator[None]:
    """Show cilkit's log messages and progress on stderr while this is open."""
    handler = _Messages()
    log = logging.getLogger("cilkit")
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
