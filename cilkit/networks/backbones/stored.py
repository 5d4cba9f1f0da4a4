"""A stored backbone that is not built until something needs its network.

Building one means importing transformers, which takes longer than learning a few photos.
"""

from collections.abc import Callable

import safetensors.torch
from torch import Tensor, nn

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks.backbones.base import Backbone, Spec

Restore = Callable[[Spec, Preprocessing | None, dict[str, Tensor]], Backbone]


class StoredBackbone(Backbone):
    """It is frozen. It holds its file's content, since the file may go."""

    runs_in_int8 = True

    def __init__(
        self,
        spec: Spec,
        preprocessing: Preprocessing | None,
        content: bytes,
        fingerprint: str,
        parameter_count: int,
        restore: Restore,
    ) -> None:
        super().__init__(nn.Module(), spec, preprocessing)
        self._content = content
        self._fingerprint = fingerprint
        self._parameter_count = parameter_count
        self._restore = restore

    def built(self) -> Backbone:
        return self._restore(self.spec, self.preprocessing, self.weights())

    def forward(self, batch: Tensor) -> Tensor:
        raise NotImplementedError("Run an extractor, or what `built` gives.")

    def weights(self) -> dict[str, Tensor]:
        return safetensors.torch.load(self._content)

    def fingerprint(self) -> str:
        return self._fingerprint

    def parameter_count(self) -> int:
        return self._parameter_count
