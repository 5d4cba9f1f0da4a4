"""A person's answers about the inbox: a name for some photos, or a mark that sets them aside.

They are taken one at a time, so that of two tabs' answers about one photo, the second is refused.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress

from cilkit import api
from cilkit.server import teaching
from cilkit.server.actions import Lesson, Revision
from cilkit.server.inbox import Inbox, Photo
from cilkit.server.keeper import Keeper
from cilkit.server.marks import Marks
from cilkit.server.messages import Answer, Mark, Marking, Taught

SET_ASIDE: tuple[Mark, ...] = ("discarded", "none_of_these")  # these are on no sheet
_MARKINGS = {
    "discarded": "discarding {}",
    "later": "leaving {} for later",
    "none_of_these": "“none of these” for {}",
    "checked": "confirming the label of {}",
    None: "putting back {}",
}


class StaleSheet(api.InputError):
    """Some photos, given by their ids, are `gone` from the inbox or are `answered` already."""

    def __init__(self, gone: Sequence[str] = (), answered: Sequence[str] = ()) -> None:
        cause = "have changed or left the inbox" if gone else "have been answered already"
        super().__init__(f"Some of these photos {cause}, so nothing was saved. Leave them out.")
        self.gone, self.answered = list(gone), list(answered)


class Answers:
    def __init__(self, inbox: Inbox, keeper: Keeper) -> None:
        self.inbox = inbox
        self.keeper = keeper
        self._marks = Marks(keeper.out)
        self.lock = asyncio.Lock()
        self.version = 0  # it rises with each answer, and with each that is taken back
        self.namings: list[Naming] = []

    def marks(self) -> Mapping[int, Mark]:
        """By each photo's hash. "None of these" ends with its step, wherever that is undone."""
        model, marks = self.keeper.model, self._marks.of_photo
        if not (model.can_learn_unknown and model.keeps_history):
            return marks
        taught = model.unknown_photos
        return {p: mark for p, mark in marks.items() if mark != "none_of_these" or p in taught}

    async def set_marks(self, changes: Mapping[int, Mark | None]) -> None:
        await asyncio.to_thread(self._marks.set, changes)
        self.version += 1

    def standing(self, after: int = 0) -> list[Naming]:
        """The namings that came after this version, and have not been taken back."""
        return [each for each in list(self.namings) if each.version > after and each.stands]

    def named(self, after: int = 0) -> set[str]:
        return {id for each in self.standing(after) for id in each.answer.photos}

    def ruled_out(self, model: api.Model) -> dict[str, set[str]]:
        """For each photo that was unticked, the classes on whose sheets it was."""
        classes = defaultdict(set)
        for naming in self.standing():
            for id in naming.answer.unticked:
                classes[id].add(teaching.name_today(model, naming.answer.label))
        return classes

    def photos(self, ids: Sequence[str]) -> list[Photo]:
        found = {id: self.inbox.photo(id) for id in ids}
        if gone := [id for id, photo in found.items() if photo is None]:
            raise StaleSheet(gone=gone)
        return [photo for photo in found.values() if photo]

    def labels(self, model: api.Model, photos: Mapping[str, Photo]) -> dict[str, str]:
        """Of those photos that have one, by their ids. That of a scene with boxes is empty."""
        if not photos:
            return {}
        rows = model.embed([photo.features for photo in photos.values()])
        labels = dict.fromkeys(compress(photos, model.has_learnt(rows)), "")
        learnt = zip(photos, model.learnt_as(rows), strict=True)
        labels |= {id: label for id, label in learnt if label is not None}
        if not model.keeps_history:
            for naming in self.standing():
                label = teaching.name_today(model, naming.answer.label)
                labels |= {id: label for id in naming.answer.photos if id in photos}
        return labels

    def check_unanswered(self, photos: Sequence[Photo], *allowed: str | None) -> None:
        """They may have an `allowed` label or mark, so that a request can be repeated."""
        by_id = {photo.file.id: photo for photo in photos}
        marks = self.marks()
        given: dict[str, str] = {
            id: marks[photo.hash]
            for id, photo in by_id.items()
            if marks.get(photo.hash) in SET_ASIDE
        }
        given |= self.labels(self.keeper.model, by_id)
        if answered := [id for id, answer in given.items() if answer not in allowed]:
            raise StaleSheet(answered=answered)


class Naming:
    """Teaches the ticked photos, and remembers that the unticked ones are something else."""

    def __init__(self, answers: Answers, answer: Answer) -> None:
        if set(answer.photos) & set(answer.unticked):
            raise api.InputError("A photo is both ticked and unticked. Give it in one list.")
        self.answer = answer
        self.description = f"naming {teaching.counted(len(answer.photos))} “{answer.label}”"
        if not answer.photos:
            self.description = f"“not {answer.label}” for {teaching.counted(len(answer.unticked))}"
        self.version = 0
        self.suspects: dict[str, str] = {}  # for a photo's id, the class that it looks like
        self._answers = answers
        self._lesson: Lesson | None = None  # if it has made a step
        self._is_given = False

    @property
    def stands(self) -> bool:
        return self._lesson.stands if self._lesson else self._is_given

    async def do(self) -> Taught:
        answers, answer = self._answers, self.answer
        async with answers.lock:
            photos = answers.photos(answer.photos)
            today = partial(teaching.name_today, answers.keeper.model)
            earlier = answer.instead_of
            answers.check_unanswered(
                photos, today(answer.label), earlier, earlier and today(earlier)
            )
            taught = await self._teach(photos)
            self._is_given = taught.step is None and bool(answer.unticked)
            if not self.version:
                answers.namings.append(self)
            self.version = answers.version + 1
            answers.version += 1
        return taught

    async def undo(self) -> None:
        async with self._answers.lock:
            if self._lesson:
                await self._lesson.undo()
            self._is_given = False
            self._answers.version += 1

    async def _teach(self, photos: list[Photo]) -> Taught:
        others = filter(None, map(self._answers.inbox.photo, self.answer.unticked))
        teach = partial(
            teaching.teach,
            label=self.answer.label,
            photos=[photo.features for photo in photos],
            names=[photo.file.name for photo in photos],
            source=teaching.FROM_INBOX,
            relearn=True,  # a person is looking at the photo
            others=[photo.features for photo in others],
        )
        lesson = Lesson(self._answers.keeper, teach, self.description)
        taught = await lesson.do()
        self._lesson = None if taught.step is None else lesson
        ids = {photo.file.name: photo.file.id for photo in photos}
        suspects = (taught.health or {}).get("suspect_labels", [])
        self.suspects = {ids[s["path"]]: s["suggested"] for s in suspects if s["path"] in ids}
        return taught


class SettingAside:
    """Gives photos a mark, or takes theirs off. What the model rejects follows "none of these"."""

    def __init__(self, answers: Answers, marking: Marking) -> None:
        self.description = _MARKINGS[marking.mark].format(teaching.counted(len(marking.photos)))
        self._answers = answers
        self._marking = marking
        self._before: Mapping[int, Mark | None] = {}  # of the photos whose mark it has changed
        self._change: Lesson | Revision | None = None  # of the model

    @property
    def stands(self) -> bool:
        return self._change.stands if self._change else bool(self._before)

    async def do(self) -> None:
        answers, mark = self._answers, self._marking.mark
        async with answers.lock:
            photos = answers.photos(self._marking.photos)
            marks = answers.marks()
            if mark in SET_ASIDE:
                answers.check_unanswered(photos, mark)
            elif mark == "later":  # which must not bring back what another tab has discarded
                photos = [photo for photo in photos if marks.get(photo.hash) not in SET_ASIDE]
            photos = [photo for photo in photos if marks.get(photo.hash) != mark]
            if change := self._change_for(photos):
                await change.do()
            self._change = change if change and change.stands else None
            await answers.set_marks({photo.hash: mark for photo in photos})
            self._before = {photo.hash: marks.get(photo.hash) for photo in photos}

    async def undo(self) -> None:
        answers, mark = self._answers, self._marking.mark
        async with answers.lock:
            marks = answers.marks()
            if self._change:
                await self._change.undo()
            await answers.set_marks(
                {photo: was for photo, was in self._before.items() if marks.get(photo) == mark}
            )
            self._before = {}

    def _change_for(self, photos: list[Photo]) -> Lesson | Revision | None:
        keeper, mark = self._answers.keeper, self._marking.mark
        if not keeper.model.can_learn_unknown:
            return None
        if mark == "none_of_these":
            rows = [photo.features for photo in photos]
            teach = partial(teaching.rule_out, label=None, photos=rows, source=teaching.FROM_INBOX)
            return Lesson(keeper, teach, self.description) if rows else None
        rejected = keeper.model.unknown_photos if mark is None else set()
        rows = [photo.features for photo in photos if photo.hash in rejected]
        forget = partial(api.Model.forget, images=rows, labels="unknown")
        return Revision(keeper, forget, self.description) if rows else None
