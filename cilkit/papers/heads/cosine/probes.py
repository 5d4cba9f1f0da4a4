"""What held-out photos scored, kept so that every later step can calibrate on all of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.data.photo_ids import NO_ID
from cilkit.papers.heads.state import ClassState

SCORES_KEPT = 32  # on hard data, many classes take a little of the probability each
_NO_RIVAL = -1e4  # a score where the model had too few classes; stored numbers must be finite
_MOST_PROBES = 5000
_KNOWN_REJECTED = 0.05


class Calibrated(NamedTuple):
    temperature: float
    threshold: float
    images: int


class ProbeRecord(ClassState):
    """A few numbers for each probe, and none of its features."""

    by_class = ()
    columns = ("labels", "photos", "top_scores", "familiarity", "hits", "model_sizes")
    labels: Tensor
    photos: Tensor  # their ids, which are stored only together with a history
    top_scores: Tensor  # the highest first
    familiarity: Tensor
    hits: Tensor
    model_sizes: Tensor  # how many classes the model had then

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("labels", torch.zeros(0, dtype=torch.long))
        self.register_buffer("photos", torch.zeros(0, dtype=torch.long))
        self.register_buffer("top_scores", torch.zeros(0, SCORES_KEPT))
        self.register_buffer("familiarity", torch.zeros(0))
        self.register_buffer("hits", torch.zeros(0, dtype=torch.bool))
        self.register_buffer("model_sizes", torch.zeros(0, dtype=torch.long))

    def add(
        self,
        labels: Tensor,
        top_scores: Tensor,
        familiarity: Tensor,
        hits: Tensor,
        classes: int,
        photos: Tensor | None = None,
    ) -> None:
        """Probes of a model of this many classes. `top_scores` may have fewer columns."""
        missing = SCORES_KEPT - top_scores.shape[1]
        padded = functional.pad(top_scores.float(), (0, missing), value=_NO_RIVAL)
        self._append(
            labels=labels,
            photos=torch.full_like(labels, NO_ID) if photos is None else photos,
            top_scores=padded.clamp(min=_NO_RIVAL),
            familiarity=familiarity,
            hits=hits,
            model_sizes=torch.full_like(labels, classes),
        )

    def merge(self, other: ProbeRecord, places: Tensor) -> None:
        """Probes that both have, from a common ancestor, count once."""
        own = set(self.signatures())
        is_new = other.hits.new_tensor([signature not in own for signature in other.signatures()])
        columns = {**other.state_dict(), "labels": places[other.labels]}
        self._append(**{name: column[is_new] for name, column in columns.items()})

    def keep(self, classes: Tensor) -> None:
        """`classes` may be in any order."""
        self._take(torch.isin(self.labels, classes))
        ascending, places = classes.sort()
        self.labels = places[torch.searchsorted(ascending, self.labels)]

    def join(self, source: int, target: int) -> None:
        self.labels[self.labels == source] = target
        self._doubt(self.labels == target)

    def follow(self, labels_by_photo: Mapping[int, Sequence[int]]) -> None:
        """Drop the probes of photos that are not among these, and give the others these labels."""
        photos = self.photos.tolist()
        labels = self.labels.tolist()
        today = [
            labels_by_photo.get(photo, [label]) for photo, label in zip(photos, labels, strict=True)
        ]
        moved = [label not in now for label, now in zip(labels, today, strict=True)]
        is_moved = self.hits.new_tensor(moved)
        self.labels[is_moved] = self.labels.new_tensor([now[0] for now in today])[is_moved]
        self._doubt(is_moved)
        is_left = [photo == NO_ID or photo in labels_by_photo for photo in photos]
        self._take(self.hits.new_tensor(is_left))

    def drop(self, photos: Tensor) -> None:
        self._take(~torch.isin(self.photos, photos.to(self.photos)))

    def _doubt(self, rows: Tensor) -> None:
        """Their hits were judged by other labels, so they count for the line and no more."""
        self.top_scores[rows, 1:] = _NO_RIVAL

    def signatures(self) -> list[tuple[float, float]]:
        """What tells one probe from another, and survives every correction."""
        return list(zip(self.top_scores[:, 0].tolist(), self.familiarity.tolist(), strict=True))

    def calibration(self, usual_temperature: float) -> Calibrated | None:
        """What the probes say, or None without any. The temperature multiplies the usual one."""
        if not len(self.labels):
            return None
        # Scores drift as classes arrive, so a probe counts by the square of its model's size.
        weights = (self.model_sizes / self.model_sizes.max()).double().square().cpu()
        temperature = self._temperature(weights) or usual_temperature
        return Calibrated(temperature / usual_temperature, self._line(weights), len(self.labels))

    def _line(self, weights: Tensor) -> float:
        """The familiarity that a twentieth of a known class's new photos fall below."""
        familiarity, order = self.familiarity.cpu().sort()
        share_below = weights[order].cumsum(0) / (weights.sum() + 1)
        return float(familiarity[max(0, int((share_below <= _KNOWN_REJECTED).sum()) - 1)])

    def _temperature(self, weights: Tensor) -> float | None:
        """The one at which the top probability best predicts a hit, with Platt's soft targets."""
        scores = self.top_scores.double().cpu()
        has_rival = scores[:, 1] > _NO_RIVAL
        if not has_rival.any():
            return None
        gaps = (scores[:, 1:] - scores[:, :1])[has_rival]
        hits = self.hits.cpu()[has_rival]
        weights = weights[has_rival]
        right = weights[hits].sum()
        wrong = weights[~hits].sum()
        targets = torch.where(hits, (right + 1) / (right + 2), 1 / (wrong + 2))

        def loss(temperature: Tensor) -> float:
            log_odds = -(gaps / temperature).logsumexp(1)
            return float(functional.binary_cross_entropy_with_logits(log_odds, targets, weights))

        return float(min(torch.logspace(-2.5, -0.5, 81, dtype=torch.float64), key=loss))

    def _append(self, **columns: Tensor) -> None:
        for name, column in columns.items():
            own = getattr(self, name)
            setattr(self, name, torch.cat([own, column.to(own.device)]))
        if len(self.labels) > _MOST_PROBES:  # evenly, so that every step keeps its share
            self._take(torch.linspace(0, len(self.labels) - 1, _MOST_PROBES).long())

    def _take(self, rows: Tensor) -> None:
        self.load_state_dict({name: column[rows] for name, column in self.state_dict().items()})
