"""A backbone that never changes, read at several depths, beside others that later steps trained."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks import backbones
from cilkit.networks.backbones.base import Backbone

_MOST_CHANNELS_BY_REGION = 256
_MOST_FROM_LEVELS = 1536  # the head's work grows with the cube of the width


def pooled(level: Tensor) -> list[Tensor]:
    """A stage's mean. A narrow map also gives the means of its centre and of its upper half."""
    if level.ndim == 3:  # a transformer's tokens
        return [level.float().mean(1)]
    regions = [level]
    _, channels, height, width = level.shape
    if channels <= _MOST_CHANNELS_BY_REGION and min(height, width) >= 4:
        top, left = height // 4, width // 4
        regions.append(level[:, :, top:-top, left:-left])
        regions.append(level[:, :, : height // 2])
    return [region.float().mean((2, 3)) for region in regions]


class Anchored(Backbone):
    """Its features are the anchor's earlier levels, the anchor's own, then each later network's.

    Of the later networks, only the last is `plastic`. The `settled` ones were plastic once, and
    `settled_at` is how many classes there were when the last of them was frozen.
    """

    def __init__(
        self,
        anchor: Backbone,
        levels: bool,
        plastic: Backbone | None = None,
        settled: Sequence[Backbone] = (),
        settled_at: int = 0,
    ) -> None:
        super().__init__(nn.Identity(), {}, None)
        self.anchor = anchor
        self.levels = levels
        self.settled = nn.ModuleList(settled)
        self.settled_at = settled_at
        self.plastic = plastic
        self.preprocessing = anchor.preprocessing
        self.anchor_width = anchor.width
        if levels and anchor.preprocessing:
            blank = anchor.mean.new_zeros(1, 3, *anchor.preprocessing.size)
            with torch.no_grad():
                self.anchor_width = self._anchor_features(blank).shape[1]
        self.spec = {
            "name": anchor.spec["name"],
            "width": self.anchor_width + len(self._later_networks()) * anchor.width,
            "mirror": anchor.spec.get("mirror", False),
            "anchor": anchor.spec,
            "levels": levels,
            "plastic": plastic is not None,
        }
        if settled:
            self.spec |= {"settled": len(settled), "settled_at": settled_at}

    @classmethod
    def restore(
        cls, spec: dict[str, Any], preprocessing: Preprocessing | None, weights: dict[str, Tensor]
    ) -> Anchored:
        """The counterpart of `backbones.restore`, for the `spec` of this class."""

        def network(prefix: str) -> Backbone:
            own = {
                name.removeprefix(prefix): tensor
                for name, tensor in weights.items()
                if name.startswith(prefix)
            }
            return backbones.restore(spec["anchor"], preprocessing, own)

        anchor = network("anchor.")
        plastic = network("plastic.") if spec["plastic"] else None
        settled = [network(f"settled.{number}.") for number in range(spec.get("settled", 0))]
        return cls(anchor, spec["levels"], plastic, settled, spec.get("settled_at", 0))

    def with_plastic(self, successor: Backbone) -> Anchored:
        """The same, but with the successor in place of the plastic network."""
        return Anchored(self.anchor, self.levels, successor, self._settled(), self.settled_at)

    def settling_for(self, successor: Backbone, classes: int) -> Anchored:
        """The same, but with the plastic network frozen for good and the successor after it."""
        assert self.plastic is not None
        settled = [*self._settled(), self.plastic]
        return Anchored(self.anchor, self.levels, successor, settled, classes)

    @property
    def latest(self) -> Backbone:
        """The network that was trained last."""
        return self.plastic or self.anchor

    @property
    def latest_columns(self) -> slice:
        """Where the `latest` network's own features lie."""
        return slice(-self.latest.width, None)

    def forward(self, batch: Tensor) -> Tensor:
        features = self._anchor_features(batch)
        later = [network(batch) for network in self._later_networks().values()]
        return torch.cat([features, *later], 1) if later else features

    def weights(self) -> dict[str, Tensor]:
        networks = {"anchor": self.anchor, **self._later_networks()}
        return {
            f"{role}.{name}": tensor
            for role, network in networks.items()
            for name, tensor in network.weights().items()
        }

    def _settled(self) -> list[Backbone]:
        return cast(list[Backbone], list(self.settled))

    def _later_networks(self) -> dict[str, Backbone]:
        """By the names that they are stored under, in the order of their features."""
        networks = {f"settled.{number}": network for number, network in enumerate(self._settled())}
        return networks | ({"plastic": self.plastic} if self.plastic else {})

    def _anchor_features(self, batch: Tensor) -> Tensor:
        if not self.levels or self.preprocessing is None:
            return self.anchor(batch).float()
        levels, features = self.anchor.embed_levels(self.anchor.standardise(batch))
        means = []
        width = 0
        for level in levels:
            for mean in pooled(level):
                width += mean.shape[1]
                if width <= _MOST_FROM_LEVELS:
                    means.append(mean)
        if self.anchor.spec.get("rotations"):
            # Such a network's means are skewed, and their roots suit a Gaussian better.
            means = [mean.clamp(min=1e-6).sqrt() for mean in means]  # 0 has no gradient
        return torch.cat([*means, features], 1)
