"""A model's statistics as a sum of contributions. docs/corrections.md says what it is for.

A correction changes the contributions, and the statistics are then added up afresh. Nothing is
ever subtracted from the totals, so their rounding errors cannot pile up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from cilkit.model.history.contributions import Contribution, Embed, Group, Photo
from cilkit.papers.heads.base import Head
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.heads.matrices import add_outer_products
from cilkit.papers.heads.state import Exposure
from cilkit.papers.heads.statistics import ClassStatistics

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class History:
    """For a head that cannot undo, the vectors have no width: it only knows photos again."""

    base: Contribution  # all that cannot be taken back
    steps: dict[str, Contribution] = field(default_factory=dict)  # by the step's id, in order

    @classmethod
    def starting_from(cls, head: Head, classes: Sequence[str]) -> History:
        """The history of a model that has kept none so far."""
        if not head.can_undo:
            return cls(Contribution.empty(0))
        assert head.exact_statistics is not None
        base = Contribution.of_totals(head.exact_statistics, classes)
        if isinstance(head, Cosine):
            described = head.is_described.nonzero()[:, 0].tolist()
            words = {classes[label]: head.words[label].cpu().clone() for label in described}
            base = replace(base, words=words)
        return cls(base)

    @property
    def width(self) -> int:
        return self.base.pooled_spread.shape[1]

    @property
    def holds_statistics(self) -> bool:
        return self.width > 0

    @property
    def contributions(self) -> list[Contribution]:
        return [self.base, *self.steps.values()]

    @property
    def groups(self) -> list[Group]:
        return [group for contribution in self.contributions for group in contribution.groups]

    def labels_by_photo(self) -> dict[int, list[str]]:
        """By its id, the label that each photo was learnt with. One step may have given it two."""
        labels = defaultdict(list)
        for group in self.groups:
            for photo_id in group.ids:
                labels[photo_id].append(group.label)
        return dict(labels)

    def with_step(
        self,
        step_id: str,
        photos: Sequence[Photo],
        features: Tensor,
        words: Mapping[str, Tensor] | None = None,
    ) -> History:
        """With one more step, which learnt these photos, a row of `features` each, and words."""
        added = Contribution.of(photos, features[:, : self.width])
        if not self.holds_statistics:
            return History(self.base.joined(added))
        return self.replacing(step_id, replace(added, words=dict(words or {})))

    def replacing(self, step_id: str, contribution: Contribution) -> History:
        return History(self.base, {**self.steps, step_id: contribution})

    def without_step(self, step_id: str) -> History:
        steps = {key: step for key, step in self.steps.items() if key != step_id}
        return History(self.base, steps)

    def without_photos(self, photos: Collection[Photo], embed: Embed) -> History:
        return self._with_each(lambda part: part.without_photos(photos, embed))

    def without_classes(self, names: Collection[str]) -> History:
        return self._with_each(lambda part: part.without_classes(names))

    def relabelled(self, new_names: Mapping[str, str]) -> History:
        return self._with_each(lambda part: part.relabelled(new_names))

    def photos_alone(self) -> History:
        """The same photos, with no statistics and so no step to undo."""
        photos = [photo for group in self.groups for photo in group.photos]
        return History(Contribution.of(photos, torch.zeros(len(photos), 0)))

    def _with_each(self, change: Callable[[Contribution], Contribution]) -> History:
        return History(change(self.base), {key: change(step) for key, step in self.steps.items()})

    def statistics(self, classes: Sequence[str]) -> ClassStatistics:
        """The sum of all contributions, with the classes in this order."""
        statistics = ClassStatistics(self.width)
        statistics.grow(len(classes))
        groups = self.groups
        if not groups:
            return statistics
        label_of = {name: label for label, name in enumerate(classes)}
        labels = torch.tensor([label_of[group.label] for group in groups])
        counts = torch.tensor([group.count for group in groups])
        means = torch.stack([group.mean for group in groups]).double()

        statistics.counts.index_add_(0, labels, counts)
        shares = counts.double() / statistics.counts[labels]
        statistics.means.index_add_(0, labels, shares[:, None] * means)
        between = (means - statistics.means[labels]) * counts.double().sqrt()[:, None]
        add_outer_products(statistics.scatter, between[shares < 1])
        within = torch.cat([contribution.spread() for contribution in self.contributions])
        for rows in within.split(_ROWS_AT_ONCE):
            add_outer_products(statistics.scatter, rows.double())
        return statistics

    def words(self) -> dict[str, Tensor]:
        """Each described class's latest words."""
        return {name: row for part in self.contributions for name, row in part.words.items()}

    def exposures(self, classes: Sequence[str]) -> Iterator[Exposure]:
        label_of = {name: label for label, name in enumerate(classes)}

        def labels(groups: list[Group]) -> Tensor:
            return torch.tensor([label_of[group.label] for group in groups], dtype=torch.long)

        yield Exposure("photo-hashes", labels([group for group in self.groups if group.ids]))
        of_steps = [group for step in self.steps.values() for group in step.groups]
        yield Exposure("history", labels(of_steps))
        yield Exposure("one-image-step", labels([group for group in of_steps if group.count == 1]))
