"""Keeps the inbox sorted into sheets while photos arrive and the model learns.

Sorting thousands of photos takes seconds, so it runs in the background. Until it is done the last
sheets are served, less the photos that have been answered since.
"""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import TypeVar

from cilkit import api
from cilkit.server import suspects
from cilkit.server.answers import SET_ASIDE, Answers
from cilkit.server.inbox import Contents, Inbox, Photo
from cilkit.server.keeper import Keeper
from cilkit.server.messages import InboxState, Mark, Sheet, SheetPhoto, Suspects
from cilkit.server.sheets import GROUP_DISTANCE, Waiting, arrange

_REST_WHILE_READING = 4  # as a multiple of the last sort's time
_Some = TypeVar("_Some", Sheet, Suspects)


@dataclass(frozen=True)
class _Moment:
    """All that the sheets depend on."""

    model: int
    inbox: int
    answers: int


@dataclass(frozen=True)
class _Sorted:
    moment: _Moment | None = None
    sheets: list[Sheet] = field(default_factory=list)
    suspects: list[Suspects] = field(default_factory=list)
    predictions: dict[str, api.Prediction] = field(default_factory=dict)  # by the photo's id
    labelled: frozenset[str] = frozenset()
    marks: Mapping[int, Mark] = field(default_factory=dict)
    can_reject: bool = True
    seconds: float = 0  # that it took
    ended: float = 0


class Labelling:
    def __init__(self, inbox: Inbox, keeper: Keeper) -> None:
        self.inbox = inbox
        self.answers = Answers(inbox, keeper)
        self._keeper = keeper
        self._lock = threading.Lock()
        self._sorted = _Sorted()
        self._sorter = ThreadPoolExecutor(1, "sorting")
        self._sorting: Future[None] | None = None

    def close(self) -> None:
        self.inbox.close()
        self._sorter.shutdown()

    def state(self, patience: float) -> InboxState:
        """The sheets, after waiting up to this many seconds for them to be up to date."""
        contents = self.inbox.contents()
        wanted = self._moment(contents)
        self._wait_for(wanted, contents.reading, patience)

        last, marks = self._sorted, self.answers.marks()
        named = self.answers.named(after=last.moment.answers if last.moment else 0)
        labelled = (last.labelled | named) & contents.photos.keys()
        unlabelled = [photo for id, photo in contents.photos.items() if id not in labelled]
        their_marks = [marks.get(photo.hash) for photo in unlabelled]

        def is_as_sorted(id: str) -> bool:
            photo = contents.photos.get(id)
            if photo is None or id in named:
                return False
            return marks.get(photo.hash) == last.marks.get(photo.hash)

        return InboxState(
            found=contents.found,
            read=len(contents.photos) + len(contents.unreadable),
            reading=contents.reading,
            sorting=not self._is_current(wanted, contents.reading),
            labelled=len(labelled),
            finds_strangers=last.can_reject,
            unreadable=contents.unreadable,
            sheets=_with_only(last.sheets, is_as_sorted),
            suspects=_with_only(last.suspects, is_as_sorted),
            discarded=their_marks.count("discarded"),
            none_of_these=their_marks.count("none_of_these"),
        )

    def marked(self, *wanted: Mark | None) -> list[SheetPhoto]:
        """The unlabelled photos with one of these marks."""
        marks = self.answers.marks()
        photos = self.inbox.contents().photos
        photos = {id: photo for id, photo in photos.items() if marks.get(photo.hash) in wanted}
        labels = self.answers.labels(self._keeper.model, photos)
        return [SheetPhoto(id, p.file.name, None) for id, p in photos.items() if id not in labels]

    def _wait_for(self, wanted: _Moment, reading: bool, patience: float) -> None:
        if self._sorted.seconds > patience:  # the wait would be in vain
            patience = 0
        deadline = time.monotonic() + patience
        while not self._is_current(wanted, reading):
            sorting = self._start_sorting()
            if not wait([sorting], max(0, deadline - time.monotonic())).done:
                break
            sorting.result()  # a failure must reach the user

    def _moment(self, contents: Contents) -> _Moment:
        return _Moment(self._keeper.version, contents.version, self.answers.version)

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

    def _sort(self) -> None:
        start = time.monotonic()
        contents = self.inbox.contents()
        moment = self._moment(contents)
        model, marks = self._keeper.model, self.answers.marks()
        photos = contents.photos
        labels = self.answers.labels(model, photos)
        predictions = self._predictions(model, photos, moment)
        ruled_out = self.answers.ruled_out(model)

        now: list[Waiting] = []
        later: list[Waiting] = []
        labelled = []
        for id, photo in photos.items():
            mark = marks.get(photo.hash)
            if labels.get(id) and mark != "checked" and predictions[id].top:
                labelled.append(suspects.Labelled(id, photo.file.name, labels[id], predictions[id]))
            elif id not in labels and mark not in SET_ASIDE:
                waiting = Waiting(id, photo.file.name, predictions[id], ruled_out.get(id, ()))
                (later if mark == "later" else now).append(waiting)

        def group(some: list[Waiting]) -> list[int]:
            return model.group([photos[one.id].features for one in some], distance=GROUP_DISTANCE)

        sheets = arrange(now, group)
        sheets += [replace(sheet, later=True) for sheet in arrange(later, group)]
        sheets = [_saying_what_is_sure(sheet, predictions) for sheet in sheets]
        doubted = suspects.find(model, labelled, self.answers.standing())
        end = time.monotonic()
        self._sorted = _Sorted(
            moment=moment,
            sheets=sheets,
            suspects=doubted,
            predictions=predictions,
            labelled=frozenset(labels),
            marks=marks,
            can_reject=model.can_reject or self._groups_everything(model),
            seconds=end - start,
            ended=end,
        )

    def _groups_everything(self, model: api.Model) -> bool:
        """A young model would put every photo in one of its first classes."""
        return len(model.classes) < 2 or (self._keeper.origin is None and not model.can_reject)

    def _predictions(
        self, model: api.Model, photos: dict[str, Photo], moment: _Moment
    ) -> dict[str, api.Prediction]:
        """While the model stays the same, only new photos are scored."""
        if not model.classes:
            return dict.fromkeys(photos, api.Prediction(0, "unknown", None, [], 0, rejected=True))
        last = self._sorted
        is_same_model = last.moment is not None and last.moment.model == moment.model
        predictions = dict(last.predictions) if is_same_model else {}
        new = [id for id in photos if id not in predictions]
        features = [photos[id].features for id in new]
        # With a window, it does not warn of drift anew after every answer.
        answers = model.predict(features, reject=model.can_reject, window=api.Window())
        if self._groups_everything(model):
            answers = [replace(answer, rejected=True) for answer in answers]
        predictions.update(zip(new, answers, strict=True))
        return predictions


def _saying_what_is_sure(sheet: Sheet, predictions: Mapping[str, api.Prediction]) -> Sheet:
    """The model is never sure of its second choice, which a photo gets once it is unticked."""

    def marked(photo: SheetPhoto) -> SheetPhoto:
        answer = predictions[photo.id]
        if answer.sure is None or sheet.label is None:
            return photo
        return replace(photo, sure=answer.sure and answer.label == sheet.label)

    return replace(sheet, photos=list(map(marked, sheet.photos)))


def _with_only(sheets: list[_Some], is_wanted: Callable[[str], bool]) -> list[_Some]:
    left = [replace(each, photos=[p for p in each.photos if is_wanted(p.id)]) for each in sheets]
    return [each for each in left if each.photos]
