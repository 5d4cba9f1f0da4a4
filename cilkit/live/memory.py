"""What a live model has learnt: its open step, its history and its records. Not thread-safe."""

import logging
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from cilkit.data.checking import warn_of_lookalikes
from cilkit.errors import InputError
from cilkit.model.history import corrections
from cilkit.model.history.contributions import Photo
from cilkit.model.history.history import History
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.learner import Learner, Step
from cilkit.papers.training.cluster_folds import calibrate_by_clusters
from cilkit.papers.training.images import ImageSet
from cilkit.storage.files import digest
from cilkit.storage.inheritance import (
    Delivery,
    data_after_correcting,
    data_with_delivery,
    names_today,
)
from cilkit.storage.manifest import DataRecord
from cilkit.storage.steps import next_record

log = logging.getLogger(__name__)

LIVE_SOURCE = "live"
_MOST_FEATURES_KEPT = 10_000


class Memory:
    """The photos learnt since the last step ended make up the *open step*, the learner's last.

    Their features stay in memory until they have served to calibrate the model.
    """

    def __init__(self, learner: Learner, data: DataRecord, history: History | None) -> None:
        self.learner = learner
        self.data = data
        self.history = history  # of the steps that have ended
        self.labels_by_photo = history.labels_by_photo() if history else {}
        self._open: dict[Photo, Tensor] = {}
        self._uncalibrated: dict[Photo, Tensor] = {}
        self._line_is_stale = False

    @property
    def can_learn(self) -> bool:
        head = self.learner.head
        return isinstance(head, StreamingHead) and head.backbone_lr is None

    def check_can_learn(self) -> None:
        if not self.can_learn:
            raise InputError(
                "This model learns by training its network, so it cannot learn live. Add photos "
                "to it with api.learn or cilkit learn."
            )

    def photos(self, ids: Sequence[int], names: Sequence[str]) -> list[Photo]:
        """The photos, under the names that their classes have today."""
        new_names = names_today(self.data, self.learner.classes, set(names))
        for old, new in new_names.items():
            log.info("%r was renamed or joined, so its photos go to %r.", old, new)
        return list(map(Photo, ids, [new_names.get(name, name) for name in names]))

    def learn(self, photos: Sequence[Photo], features: Tensor) -> int:
        """Learn those photos that are new, and say how many they were."""
        new = self._new_among(photos)
        if not new:
            return 0
        learner = self.learner
        head = learner.head
        assert isinstance(head, StreamingHead)
        if self.history is None:
            self.history = History.starting_from(head, learner.classes)
        if learner.confidence:
            learner.confidence = learner.confidence.with_records(head)

        self._add_to_open_step([photo.label for photo in new])
        rows = features[list(new.values())]
        head.update(rows, self._labels(list(new)).to(rows.device))
        self._line_is_stale = True
        for photo, row in zip(new, rows.cpu(), strict=True):
            self._open[photo] = row
            self._uncalibrated[photo] = row
            self.labels_by_photo[photo.id] = [photo.label]
        if len(self._uncalibrated) >= _MOST_FEATURES_KEPT:
            self.settle(LIVE_SOURCE)
        return len(new)

    def forget(self, photos: Sequence[Photo], features: Tensor) -> None:
        corrections.check_can_undo(self.learner)
        if self.history is None or not self.history.holds_statistics:
            raise corrections.no_history()
        names = {photo: f"image number {position}" for position, photo in enumerate(photos)}
        whole = self._whole_history()
        corrections.check_photos_were_learnt(whole, names)
        features_of = dict(zip(photos, features.cpu(), strict=True)) | self._uncalibrated

        def embed(some: Sequence[Photo]) -> Tensor:
            return torch.stack([features_of[photo] for photo in some])

        self._correct(lambda: corrections.undo_photos(self.learner, whole, names, embed))

    def undo(self, number: int) -> None:
        corrections.check_can_undo(self.learner)
        step = corrections.undoable_step(self.learner.steps, self.data.undone.values(), number)
        self._correct(lambda: corrections.undo_step(self.learner, self._whole_history(), step))

    def end_step(self, source: str) -> int | None:
        """The number of the step that this ends, if one is open."""
        if not isinstance(source, str):  # once in a record, it would make every save fail
            raise TypeError(f"A source is a name, as a str, not of type {type(source).__name__}.")
        if not self._open:
            return None
        self.history = self._whole_history()
        *earlier, step = self.learner.steps
        # Corrections made while it was open are no part of its past.
        record = replace(step.record, source=source, marks=[step.record.id])
        self.learner.steps[-1] = replace(step, record=record)
        delivery = Delivery(
            name=source,
            classes=step.taught,
            fingerprint=digest(sorted(self._open)),
            class_order=self.data.class_order,
            holdout=0,
            skipped=[],
            label_from=self.data.label_from,
            path_column=self.data.path_column,
            label_column=self.data.label_column,
        )
        known = [name for earlier_step in earlier for name in earlier_step.classes]
        self.data = data_with_delivery(self.data, known, delivery)
        self._open = {}
        return record.number

    def settle(self, source: str) -> None:
        """End the open step, calibrate on its photos, and let go of their features."""
        self.end_step(source)
        self._calibrate()
        self._uncalibrated = {}

    def update_reject_line(self) -> None:
        """Calibrating takes several predictions' time, so it waits until it would tell much."""
        confidence = self.learner.confidence
        has_doubled = len(self._uncalibrated) >= 2 * (confidence.images if confidence else 0)
        if self._line_is_stale and (has_doubled or not isinstance(self.learner.head, Cosine)):
            self._calibrate()

    def _calibrate(self) -> None:
        learner = self.learner
        head = learner.head
        confidence = learner.confidence
        if isinstance(head, Cosine) and self._uncalibrated:
            photos = list(self._uncalibrated)
            ids = torch.tensor([photo.id for photo in photos])
            features = torch.stack(list(self._uncalibrated.values()))
            head.probes.drop(ids)  # those of an earlier calibration on some of them
            images = ImageSet.of(features, self._labels(photos))
            calibrate_by_clusters(learner, features, images, ids)
        elif confidence and self._line_is_stale:
            learner.confidence = confidence.following(head, confidence.records)
        self._line_is_stale = False

    def _new_among(self, photos: Sequence[Photo]) -> dict[Photo, int]:
        """Each new photo's position."""
        label_of_new: dict[int, str] = {}
        new = {}
        for position, photo in enumerate(photos):
            learnt = self.labels_by_photo.get(photo.id)
            if learnt is None and photo.id not in label_of_new:
                label_of_new[photo.id] = photo.label
                new[photo] = position
                continue
            learnt = learnt or [label_of_new[photo.id]]
            if photo.label not in learnt:
                log.warning(
                    "Image number %d stays %r, as which it was learnt. To make it %r, forget it "
                    "first.",
                    position,
                    learnt[0],
                    photo.label,
                )
        return new

    def _add_to_open_step(self, names: list[str]) -> None:
        learner = self.learner
        assert self.history is not None
        if not self._open:
            record = next_record(learner.steps, self.data.undone, LIVE_SOURCE, secrets.token_hex())
            record = replace(record, undoable=self.history.holds_statistics)
            learner.steps.append(Step([], learner.head.name, record=record))
        step = learner.steps[-1]
        known = set(learner.classes)
        new_classes = [name for name in dict.fromkeys(names) if name not in known]
        if new_classes:
            warn_of_lookalikes([*known, *new_classes], "classes")
        record = step.record.with_counts(Counter(step.record.per_class) + Counter(names))
        learner.steps[-1] = replace(step, classes=[*step.classes, *new_classes], record=record)

    def _labels(self, photos: Sequence[Photo]) -> Tensor:
        label_of = {name: label for label, name in enumerate(self.learner.classes)}
        return torch.tensor([label_of[photo.label] for photo in photos])

    def _whole_history(self) -> History:
        """With the open step."""
        assert self.history is not None
        if not self._open:
            return self.history
        features = torch.stack(list(self._open.values()))
        return self.history.with_step(self.learner.steps[-1].record.id, list(self._open), features)

    def _correct(self, correction: Callable[[], History]) -> None:
        """`correction` changes the learner, and gives the whole history that it then has."""
        ended = list(self.learner.steps)
        open_id = ended.pop().record.id if self._open else None
        whole = correction()
        self.history = whole.without_step(open_id) if open_id else whole
        self.data = data_after_correcting(self.data, ended, self.learner.steps)
        self.labels_by_photo = whole.labels_by_photo()
        left = self.labels_by_photo
        self._open = {photo: row for photo, row in self._open.items() if photo.id in left}
        self._uncalibrated = {
            photo: row for photo, row in self._uncalibrated.items() if photo.id in left
        }
