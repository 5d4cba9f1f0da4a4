"""Changes of the model that the journal can undo and redo."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from cilkit import api
from cilkit.server import teaching
from cilkit.server.keeper import Change, Keeper
from cilkit.server.messages import Taught

_MOST_SNAPSHOTS = 10  # each holds a model's statistics


class Lesson:
    """It is undone as a step, which leaves later changes alone, and redone by teaching again."""

    def __init__(
        self, keeper: Keeper, teach: Callable[[api.Model], Taught], description: str
    ) -> None:
        self.description = description
        self._keeper = keeper
        self._teach = teach
        self._step: teaching.StepKey | None = None

    @property
    def stands(self) -> bool:
        return self._step in self._keeper.steps

    async def do(self) -> Taught:
        taught, self._step = await self._keeper.change(self._taught)
        return taught

    async def undo(self) -> None:
        assert self._step is not None
        await self._keeper.change(partial(self._keeper.undo_step, step=self._step[0]))

    def _taught(self, model: api.Model) -> tuple[Taught, teaching.StepKey | None]:
        taught = self._teach(model)
        return taught, None if taught.step is None else teaching.key_of(model.history()[-1])


@dataclass
class _Snapshot:
    before: api.Model | None  # None once it has made room for later ones
    after: object  # the model's outline


class Revision:
    """A change that leaves no step to undo, such as a join. The model before it is kept instead.

    Going back to that would lose whatever came later, so that must have been undone first.
    """

    _kept: ClassVar[deque[_Snapshot]] = deque()

    def __init__(self, keeper: Keeper, change: Change, description: str) -> None:
        self.description = description
        self._keeper = keeper
        self._change = change
        self._snapshot: _Snapshot | None = None

    @property
    def stands(self) -> bool:
        return self._snapshot is not None

    async def do(self) -> Any:
        outcome, self._snapshot = await self._keeper.change(self._changed)
        self._kept.append(self._snapshot)
        if len(self._kept) > _MOST_SNAPSHOTS:
            self._kept.popleft().before = None
        return outcome

    async def undo(self) -> None:
        await self._keeper.change(self._revert)
        if self._snapshot:
            self._snapshot.before = None
        self._snapshot = None

    def _changed(self, model: api.Model) -> tuple[Any, _Snapshot]:
        before = model.copy()
        outcome = self._change(model)
        return outcome, _Snapshot(before, self._outline(model))

    def _revert(self, model: api.Model) -> None:
        snapshot = self._snapshot
        if snapshot is None or snapshot.before is None:
            raise api.InputError(
                f"Only the last {_MOST_SNAPSHOTS} such changes can be taken back, so this stays."
            )
        if self._outline(model) != snapshot.after:
            raise api.InputError(
                "Another tab or program has changed the model since, and going back would lose "
                "that. So this change stays."
            )
        model.revert_to(snapshot.before)

    def _outline(self, model: api.Model) -> object:
        return model.classes, model.history(), self._keeper.taken_up


class SceneLesson:
    """It is redone from the model as it was, so that its photo need not stay in memory."""

    def __init__(self, keeper: Keeper, description: str, step: int) -> None:
        self.description = description
        self._keeper = keeper
        self._step = step
        self._undone = UndoneStep(keeper, step)

    @property
    def stands(self) -> bool:
        return any(key[0] == self._step for key in self._keeper.steps)

    async def do(self) -> None:
        await self._undone.do()

    async def undo(self) -> None:
        await self._undone.undo()


class UndoneStep:
    """A step that was undone by its number. Redoing it needs none of its photos."""

    def __init__(self, keeper: Keeper, step: int | None) -> None:
        self._undoing = Revision(keeper, partial(keeper.undo_step, step=step), "")
        self.description = ""

    @property
    def stands(self) -> bool:
        return not self._undoing.stands

    async def do(self) -> None:
        await self._undoing.undo()

    async def undo(self) -> int:
        step = await self._undoing.do()
        self.description = f"step {step}"
        return step
