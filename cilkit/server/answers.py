"""A person's answers about the inbox: a name for some photos, or a mark that sets them aside.

They are taken one at a time, so that of two tabs' answers about one photo, the second is refused.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from cilkit import api
from cilkit.server import teaching
from cilkit.server.actions import Lesson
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
        self.marks = Marks(keeper.out)
        self.lock = asyncio.Lock()
        self.version = 0  # it rises with each answer, and with each that is taken back
        self.namings: list[Naming] = []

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

    def check_unanswered(self, photos: Sequence[Photo], label: str | None = None) -> None:
        """They may have this very label, so that a request can be repeated."""
        model = self.keeper.model
        labels = model.learnt_as([photo.features for photo in photos])
        given = {id: each.answer.label for each in self.standing() for id in each.answer.photos}
        answered = [
            photo.file.id
            for photo, learnt in zip(photos, labels, strict=True)
            if (learnt or given.get(photo.file.id)) not in (None, label)
            or (label and self.marks.of_photo.get(photo.hash) in SET_ASIDE)
        ]
        if answered:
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
            if not answer.move:
                answers.check_unanswered(photos, answer.label)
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
    """Gives photos a mark, or takes theirs off."""

    def __init__(self, answers: Answers, marking: Marking) -> None:
        self.description = _MARKINGS[marking.mark].format(teaching.counted(len(marking.photos)))
        self.stands = False
        self._answers = answers
        self._marking = marking
        self._before: Mapping[int, Mark | None] = {}
        self._lesson: Lesson | None = None

    async def do(self) -> None:
        answers, mark = self._answers, self._marking.mark
        async with answers.lock:
            photos = answers.photos(self._marking.photos)
            marks = answers.marks.of_photo
            if mark in SET_ASIDE:
                answers.check_unanswered(photos)
            if mark == "later":  # which must not bring back what another tab has discarded
                photos = [photo for photo in photos if marks.get(photo.hash) not in SET_ASIDE]
            if mark == "none_of_these":
                await self._teach_rejection(photos)
            self._before = {photo.hash: marks.get(photo.hash) for photo in photos}
            await self._set(dict.fromkeys(self._before, mark))
            self.stands = any(earlier != mark for earlier in self._before.values())

    async def undo(self) -> None:
        async with self._answers.lock:
            if self._lesson and self._lesson.stands:
                await self._lesson.undo()
            marks, mark = self._answers.marks.of_photo, self._marking.mark
            await self._set({p: was for p, was in self._before.items() if marks.get(p) == mark})
            self.stands = False

    async def _teach_rejection(self, photos: list[Photo]) -> None:
        keeper = self._answers.keeper
        if keeper.model.classes and keeper.model.can_learn_unknown:
            rows = [photo.features for photo in photos]
            teach = partial(teaching.rule_out, label=None, photos=rows, source=teaching.FROM_INBOX)
            self._lesson = Lesson(keeper, teach, self.description)
            await self._lesson.do()

    async def _set(self, changes: Mapping[int, Mark | None]) -> None:
        await asyncio.to_thread(self._answers.marks.set, changes)
        self._answers.version += 1
