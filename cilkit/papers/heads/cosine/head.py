"""A sum of statistics that scores classes of many photos, of one picture and of words alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.heads.cosine.probes import Calibrated, ProbeRecord
from cilkit.papers.heads.cosine.scoring import USUAL_TEMPERATURE, Solution
from cilkit.papers.heads.cosine.solution import solve
from cilkit.papers.heads.state import Exposure, grown
from cilkit.papers.heads.statistics import ClassStatistics


class Cosine(StreamingHead):
    name = "cosine"
    by_class: ClassVar[tuple[str, ...]] = ("statistics.counts", "statistics.means", "words")
    audited = (
        *by_class,
        "statistics.scatter",
        *(f"probes.{name}" for name in ProbeRecord.columns),
    )
    can_inherit = True
    memory_remedy = "Learn the images in several deliveries, or use a backbone with fewer features."

    words: Tensor  # (classes, coarse width): a unit row for each described class, else zeros

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassStatistics(width)
        self.probes = ProbeRecord()
        self.register_buffer("words", torch.zeros(0, width))
        self._solution: Solution | None = None

    @classmethod
    def of(cls, statistics: ClassStatistics, words: Tensor | None = None) -> Cosine:
        """A head on these statistics, with no probes."""
        head = cls(0)
        head.statistics = statistics
        head.words = torch.zeros_like(statistics.means).float() if words is None else words
        return head

    @classmethod
    def working_bytes(cls, options: Any, classes: int, width: int, images: int) -> int:
        """A step also holds its images' features, in batches, joined and in a checkpoint."""
        return super().working_bytes(options, classes, width, images) + 3 * 4 * images * width

    @property
    def can_merge(self) -> bool:
        return True

    @property
    def exact_statistics(self) -> ClassStatistics:
        return self.statistics

    @property
    def can_undo(self) -> bool:
        return True

    @property
    def is_described(self) -> Tensor:
        return self.words.any(1)

    def set_coarse_width(self, width: int) -> None:
        """Say how many of the first features are the network's own output. It drops all words."""
        self.words = self.words.new_zeros(len(self.words), width)
        self._solution = None

    def update(self, features: Tensor, labels: Tensor) -> None:
        self.statistics.add(features, labels)
        self._grow(len(self.statistics.counts))

    def inherit(self, statistics: ClassStatistics) -> None:
        self.statistics = statistics
        self._grow(len(statistics.counts))

    def describe(self, words: Tensor, labels: Tensor) -> None:
        """Give these classes a text's embedding each, in the place of any that they had."""
        if words.shape[1] != self.words.shape[1]:
            self.set_coarse_width(words.shape[1])
        self._grow(int(labels.max()) + 1)
        self.words[labels] = normalize(words).to(self.words)

    def set_words(self, words: Mapping[int, Tensor]) -> None:
        """Give the classes with these labels these rows of `words`, and the others none."""
        self.words.zero_()
        for label, row in words.items():
            self.words[label] = row
        self._solution = None

    def join(self, source: int, target: int) -> None:
        self.statistics.join(source, target)
        self.probes.join(source, target)
        if self.is_described[source]:
            self.words[target] = self.words[source]
            self.words[source] = 0
        self._solution = None

    def merge(self, other: Cosine, places: Tensor) -> None:
        self.statistics.merge(other.statistics, places)
        self.probes.merge(other.probes, places)
        self._grow(len(self.statistics.counts))
        described = other.is_described
        if described.any():
            labels = places[described]
            own = self.words[labels] if self.is_described.any() else 0
            self.describe(own + other.words[described], labels)

    def keep(self, classes: Tensor) -> None:
        self.statistics.keep(classes)
        self.probes.keep(classes)
        self.words = self.words[classes]
        self._solution = None

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self._solution = None
        super().load_state_dict(*arguments, **options)

    def exposures(self) -> Iterator[Exposure]:
        return self.statistics.exposures()

    def calibration(self) -> Calibrated | None:
        return self.probes.calibration(USUAL_TEMPERATURE)

    def solution(self, dtype: torch.dtype) -> Solution:
        if self._solution is None or self._solution.centre.dtype != dtype:
            self._solution = solve(self.statistics, self.words, dtype)
        return self._solution

    def similarities(self, features: Tensor) -> Tensor:
        """The scores on the scale of a cosine. A class with no photo and no words gets −∞."""
        is_known = (self.statistics.counts > 0) | self.is_described
        return self.solution(features.dtype).scores(features).masked_fill(~is_known, -torch.inf)

    def forward(self, features: Tensor) -> Tensor:
        return self.similarities(features) / USUAL_TEMPERATURE

    def familiarity(self, features: Tensor, scores: Tensor) -> Tensor:
        top_scores = scores.amax(1) * USUAL_TEMPERATURE
        return self.solution(features.dtype).familiarity(features, top_scores)

    def _grow(self, classes: int) -> None:
        self.statistics.grow(classes)
        self.words = grown(self.words, classes)
        self._solution = None
