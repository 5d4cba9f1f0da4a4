"""The head of `learn`, which is NumPy's, as a streaming head beside the papers' ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cilkit.data.samples import NO_ID
from cilkit.model.calibration import Confidence, warn_if_probes_at_chance
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.head import Cosine
from cilkit.model.exposures import Exposure
from cilkit.model.recent import Recent
from cilkit.model.statistics import Statistics
from cilkit.networks.tensors import as_arrays
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.heads.statistics import ClassStatistics


class StreamedCosine(StreamingHead):
    name = Cosine.name
    can_inherit = True
    calibrates_itself = True
    memory_remedy = Cosine.memory_remedy

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self._inner = Cosine(Statistics.empty(width))

    @classmethod
    def working_bytes(cls, options: Any, classes: int, width: int, images: int) -> int:
        return Cosine.working_bytes(classes, width, images)

    @property
    def constants(self) -> dict[str, Any]:
        return asdict(self._inner.constants)

    def use_constants(self, stored: Mapping[str, Any] | None) -> None:
        self._inner.constants = Constants(**(stored or {}))

    def update(self, features: Tensor, labels: Tensor) -> None:
        self._inner.add(features.cpu().numpy(), labels.cpu().numpy())

    def inherit(self, statistics: ClassStatistics) -> None:
        self._inner = Cosine(statistics.in_numpy())

    def calibrate(
        self, features: Tensor, labels: Tensor, clips: Tensor | None, classes: Sequence[str]
    ) -> Confidence | None:
        count = len(labels)
        clip_numbers = None if clips is None else clips.numpy()
        photos = Recent.of([NO_ID] * count, features.numpy(), range(count), clip_numbers)
        if held := self._inner.calibrate(photos.labelled(labels.numpy()), classes):
            warn_if_probes_at_chance(held.hits, held.labels, clip_numbers)
        return self._inner.confidence

    def forward(self, features: Tensor) -> Tensor:
        scores, _ = self._inner.solution.similarities(features.cpu().numpy())
        logits = scores / self._inner.constants.usual_temperature
        return torch.from_numpy(logits).to(features)

    def familiarity(self, features: Tensor, scores: Tensor) -> Tensor:
        _, familiarity = self._inner.solution.similarities(features.cpu().numpy())
        return torch.from_numpy(familiarity).to(features)

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        arrays = self._inner.arrays(with_photo_ids=False)
        return {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        self._inner.restore(as_arrays(state_dict))

    def exposures(self) -> Iterator[Exposure]:
        return self._inner.exposures()

    def unaudited(self) -> list[str]:
        return []  # `Cosine` answers for its own arrays
