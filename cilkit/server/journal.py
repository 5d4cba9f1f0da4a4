"""What each tab of the page has done, for its Undo and Redo. It outlasts a reload, not a restart.

Each tab has its own line of actions, so that nobody takes back another person's answer.
"""

import asyncio
import secrets
from collections import deque
from dataclasses import dataclass, field
from typing import Protocol

from fastapi import HTTPException

from cilkit import api
from cilkit.server import messages

_MOST_ACTIONS = 100  # of a tab
_MOST_TABS = 32


class Action(Protocol):
    @property
    def description(self) -> str:
        """What follows "Undo" or "Redo" in a sentence."""

    @property
    def stands(self) -> bool:
        """False once it has been taken back, in whatever way."""

    async def do(self) -> object: ...

    async def undo(self) -> object: ...


@dataclass(frozen=True)
class Author:
    """Requests with the same `action` are undone together, as the parts of a large upload are."""

    tab: str | None
    action: str | None


@dataclass
class _Entry:
    id: str
    parts: list[Action]

    @property
    def shown(self) -> messages.Action:
        return messages.Action(self.id, self.parts[0].description)


@dataclass
class _Tab:
    done: deque[_Entry] = field(default_factory=lambda: deque(maxlen=_MOST_ACTIONS))
    undone: deque[_Entry] = field(default_factory=lambda: deque(maxlen=_MOST_ACTIONS))

    @property
    def to_undo(self) -> _Entry | None:
        standing = (each for each in reversed(self.done) if any(p.stands for p in each.parts))
        return next(standing, None)

    @property
    def to_redo(self) -> _Entry | None:
        return self.undone[-1] if self.undone else None


class Journal:
    def __init__(self) -> None:
        self._tabs: dict[str, _Tab] = {}  # the one that was last used comes last
        self._lock = asyncio.Lock()

    def note(self, author: Author, action: Action) -> None:
        """It has just been done."""
        if author.tab is None or not action.stands:
            return
        tab = self._tab(author.tab)
        tab.undone.clear()
        if tab.done and tab.done[-1].id == author.action:
            tab.done[-1].parts.append(action)
        else:
            tab.done.append(_entry(author, action))

    def note_undone(self, author: Author, action: Action) -> None:
        """It has just been taken back, though this tab may never have done it."""
        if author.tab is not None:
            self._tab(author.tab).undone.append(_entry(author, action))

    def next_actions(self, author: Author) -> messages.Actions:
        tab = self._tabs.get(author.tab or "", _Tab())
        undo, redo = tab.to_undo, tab.to_redo
        return messages.Actions(undo.shown if undo else None, redo.shown if redo else None)

    async def undo(self, author: Author, id: str) -> messages.Action:
        async with self._lock:
            tab = self._tabs.get(author.tab or "", _Tab())
            entry = _expected(tab.to_undo, id, "undo")
            try:
                for part in reversed(entry.parts):
                    if part.stands:
                        await part.undo()
            except api.InputError:
                tab.done.remove(entry)  # or it would block those before it for good
                raise
            tab.done.remove(entry)
            tab.undone.append(entry)
            return entry.shown

    async def redo(self, author: Author, id: str) -> messages.Action:
        async with self._lock:
            tab = self._tabs.get(author.tab or "", _Tab())
            entry = _expected(tab.to_redo, id, "redo")
            try:
                for part in entry.parts:
                    if not part.stands:
                        await part.do()
            except api.InputError:
                tab.undone.clear()  # those after it build on it
                raise
            if entry in tab.undone:
                tab.undone.remove(entry)
            tab.done.append(entry)
            return entry.shown

    def _tab(self, name: str) -> _Tab:
        tab = self._tabs[name] = self._tabs.pop(name, _Tab())
        if len(self._tabs) > _MOST_TABS:
            del self._tabs[next(iter(self._tabs))]
        return tab


def _entry(author: Author, action: Action) -> _Entry:
    return _Entry(author.action or secrets.token_hex(8), [action])


def _expected(entry: _Entry | None, id: str, verb: str) -> _Entry:
    if entry is None or entry.id != id:
        raise HTTPException(
            409,
            f"That is not this tab's next action to {verb}, so nothing was changed. After a "
            "restart of the service, undo a step from the history.",
        )
    return entry
