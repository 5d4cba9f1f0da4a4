"""What unlabelled photos showed of the classes: a count and a mean, for each class and step."""

from collections.abc import Collection, Iterator

import torch
from torch import Tensor

from cilkit.papers.heads.state import ClassState, Exposure
from cilkit.papers.heads.statistics import ClassMeans, ClassStatistics


class Sightings(ClassState):
    by_class = ()
    audited = ("labels", "steps", "counts", "means")
    labels: Tensor
    steps: Tensor  # their ids, as numbers
    counts: Tensor
    means: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name in ("labels", "steps", "counts"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.long))
        self.register_buffer("means", torch.zeros(0, width))

    def add(self, features: Tensor, labels: Tensor, step_id: str) -> None:
        if not len(labels):
            return
        seen = ClassMeans(features.shape[1]).to(features.device)
        seen.absorb(features, labels)
        present = seen.counts.nonzero()[:, 0]
        self.labels = torch.cat([self.labels, present])
        self.steps = torch.cat([self.steps, torch.full_like(present, int(step_id, 16))])
        self.counts = torch.cat([self.counts, seen.counts[present]])
        self.means = torch.cat([self.means, seen.means[present].float()])

    def pooled_with(self, statistics: ClassStatistics) -> ClassStatistics:
        """A copy whose counts and means include these photos. Its covariance is as it was."""
        pooled = statistics.columns(slice(None))
        sums = pooled.counts[:, None] * pooled.means
        sums.index_add_(0, self.labels, self.counts[:, None] * self.means.double())
        pooled.counts.index_add_(0, self.labels, self.counts)
        pooled.means = sums / pooled.counts.clamp(min=1)[:, None]
        pooled.scatter *= pooled.freedom / max(statistics.freedom, 1)
        return pooled

    def keep(self, classes: Tensor) -> None:
        """`classes` may be in any order."""
        self._take(torch.isin(self.labels, classes))
        ascending, places = classes.sort()
        self.labels = places[torch.searchsorted(ascending, self.labels)]

    def keep_steps(self, step_ids: Collection[str]) -> None:
        self._take(torch.isin(self.steps, self.steps.new_tensor([int(i, 16) for i in step_ids])))

    def exposures(self) -> Iterator[Exposure]:
        yield Exposure("one-image", self.labels[self.counts == 1])

    def _take(self, rows: Tensor) -> None:
        self.load_state_dict({name: column[rows] for name, column in self.state_dict().items()})
