"""Keeps the inbox sorted into sheets while photos arrive and the model learns.

Sorting thousands of photos takes seconds, so it runs in the background. Until it is done the last
sheets are served, less the photos that have been answered since.
"""

import threading
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from functools import partial

from fastapi import HTTPException

from cilkit import api
from cilkit.server import teaching
from cilkit.server.inbox import Contents, Inbox, Photo
from cilkit.server.keeper import Keeper
from cilkit.server.messages import Answer, InboxState, Sheet, Taught
from cilkit.server.sheets import Waiting, arrange

_REST_WHILE_READING = 4  # as a multiple of the last sort's time


@dataclass(frozen=True)
class _Moment:
    """All that the sheets depend on."""

    model: int
    inbox: int
    answers: int


@dataclass(frozen=True)
class _Given:
    answer: Answer
    step: int | None
    number: int  # the `answers` of the first moment that has it


@dataclass(frozen=True)
class _Sorted:
    moment: _Moment | None = None
    sheets: list[Sheet] = field(default_factory=list)
    predictions: dict[str, api.Prediction] = field(default_factory=dict)  # by the photo's id
    labelled: frozenset[str] = frozenset()
    can_reject: bool = True
    seconds: float = 0  # that it took
    ended: float = 0


class Labelling:
    def __init__(self, inbox: Inbox, keeper: Keeper) -> None:
        self.inbox = inbox
        self._keeper = keeper
        self._lock = threading.Lock()
        self._answers: list[_Given] = []
        self._sorted = _Sorted()
        self._sorter = ThreadPoolExecutor(1, "sorting")
        self._sorting: Future[None] | None = None

    def close(self) -> None:
        self.inbox.close()
        self._sorter.shutdown()

    async def answer(self, answer: Answer) -> Taught:
        """Teach the ticked photos, and remember that the unticked ones are something else."""
        if set(answer.photos) & set(answer.unticked):
            raise api.InputError("A photo is both ticked and unticked. Give it in one list.")
        photos = [self.inbox.photo(id) for id in answer.photos]
        if None in photos:
            raise HTTPException(
                409, "Some of these photos have changed or left the inbox. Look at it again."
            )
        self._keeper.check_learns()
        answer = replace(answer, label=teaching.checked_label(self._keeper.model, answer.label))
        taught = Taught(answer.label)
        if photos:
            lesson = partial(
                teaching.teach,
                label=answer.label,
                photos=[photo.features for photo in photos if photo],
                names=[photo.file.name for photo in photos if photo],
                source=teaching.FROM_INBOX,
                relearn=True,  # a person is looking at the photo
            )
            taught = await self._keeper.change(lesson)
        with self._lock:
            self._answers.append(_Given(answer, taught.step, len(self._answers) + 1))
        return taught

    def state(self, patience: float) -> InboxState:
        """The sheets, after waiting up to this many seconds for them to be up to date."""
        if self._sorted.seconds > patience:  # the wait would be in vain
            patience = 0
        deadline = time.monotonic() + patience
        contents = self.inbox.contents()
        wanted = self._moment(contents)
        while not self._is_current(wanted, contents.reading):
            sorting = self._start_sorting()
            if not wait([sorting], max(0, deadline - time.monotonic())).done:
                break
            sorting.result()  # a failure must reach the user

        last = self._sorted
        answered = self._answered_after(last.moment.answers if last.moment else 0)
        sheets = []
        for sheet in last.sheets:
            left = [p for p in sheet.photos if p.id in contents.photos and p.id not in answered]
            if left:
                sheets.append(replace(sheet, photos=left))
        return InboxState(
            found=contents.found,
            read=len(contents.photos) + len(contents.unreadable),
            reading=contents.reading,
            sorting=not self._is_current(wanted, contents.reading),
            labelled=len((last.labelled | answered) & contents.photos.keys()),
            finds_strangers=last.can_reject,
            unreadable=contents.unreadable,
            sheets=sheets,
        )

    def _moment(self, contents: Contents) -> _Moment:
        return _Moment(self._keeper.version, contents.version, len(self._answers))

    def _is_current(self, wanted: _Moment, reading: bool) -> bool:
        last = self._sorted
        if last.moment is None:
            return False
        if last.moment.model < wanted.model or last.moment.answers < wanted.answers:
            return False
        # Sorting again after each batch of photos would leave no time to read the next.
        is_resting = reading and time.monotonic() < last.ended + _REST_WHILE_READING * last.seconds
        return is_resting or last.moment.inbox >= wanted.inbox

    def _start_sorting(self) -> Future[None]:
        with self._lock:
            if self._sorting is None or self._sorting.done():
                self._sorting = self._sorter.submit(self._sort)
            return self._sorting

    def _standing(self, after: int = 0) -> list[Answer]:
        """The answers since the one of this number, but for those whose step is undone just now."""
        with self._lock:
            later = [given for given in self._answers if given.number > after]
        steps = {step["step"] for step in self._keeper.model.history()} if later else ()
        return [given.answer for given in later if given.step is None or given.step in steps]

    def _answered_after(self, number: int) -> set[str]:
        return {id for answer in self._standing(number) for id in answer.photos}

    def _ruled_out(self) -> dict[str, set[str]]:
        classes = defaultdict(set)
        for answer in self._standing():
            for id in answer.unticked:
                classes[id].add(answer.label)
        return classes

    def _sort(self) -> None:
        start = time.monotonic()
        contents = self.inbox.contents()
        moment = self._moment(contents)
        model = self._keeper.model
        photos = contents.photos
        labels = model.learnt_as([photo.features for photo in photos.values()])
        labelled = {id for id, label in zip(photos, labels, strict=True) if label is not None}
        if not model.keeps_history:
            labelled |= self._answered_after(0)
        left = {id: photo for id, photo in photos.items() if id not in labelled}

        can_reject = model.can_reject
        predictions = self._predictions(model, left, moment)
        ruled_out = self._ruled_out()
        waiting = [
            Waiting(id, photo.file.name, predictions[id], ruled_out.get(id, ()))
            for id, photo in left.items()
        ]
        sheets = arrange(waiting, lambda some: model.group([left[one.id].features for one in some]))
        end = time.monotonic()
        self._sorted = _Sorted(
            moment, sheets, predictions, frozenset(labelled), can_reject, end - start, end
        )

    def _predictions(
        self, model: api.Model, photos: dict[str, Photo], moment: _Moment
    ) -> dict[str, api.Prediction]:
        """While the model stays the same, only new photos are scored."""
        last = self._sorted
        is_same_model = last.moment is not None and last.moment.model == moment.model
        predictions = dict(last.predictions) if is_same_model else {}
        new = [id for id in photos if id not in predictions]
        features = [photos[id].features for id in new]
        # With a window, it does not warn of drift anew after every answer.
        answers = model.predict(features, reject=model.can_reject, window=api.Window())
        predictions.update(zip(new, answers, strict=True))
        return predictions
