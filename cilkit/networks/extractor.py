"""Any backbone in torch, behind the protocol by which a `Model` knows its backbone."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from cilkit import __version__
from cilkit.data.decoding import Source
from cilkit.features.identity import Identity
from cilkit.networks import backbones, resizing
from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime import gpu_settings
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import as_arrays
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network
from cilkit.storage.destination import Content

if TYPE_CHECKING:
    import onnx


@cache
def run_alone_after_fork() -> None:
    """A forked process has none of torch's threads, and would wait for them for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class TorchExtractor:
    def __init__(
        self,
        backbone: Backbone,
        runtime: Runtime,
        stored: tuple[dict[str, Any], Content] | None = None,
    ) -> None:
        """A `stored` backbone's spec and file stay as they are, so that versions can share them."""
        run_alone_after_fork()
        self.backbone = backbone.to(runtime.device)
        self.spec = stored[0] if stored else backbone.spec
        self._weights = stored[1] if stored else None
        self.preprocessing = backbone.preprocessing
        self.parameters = backbone.parameter_count()
        self.batch_size = backbone.batch_size
        self._runtime = runtime
        self._lock = threading.Lock()  # one batch keeps all of torch's threads busy

    @cached_property
    def identity(self) -> Identity:
        device, precision = self._runtime.device.type, self._runtime.precision
        return Identity("torch", self.backbone.fingerprint(), device, precision, __version__)

    def frame(self, image: Source | np.ndarray) -> np.ndarray:
        assert self.preprocessing is not None
        if not isinstance(image, np.ndarray):
            return resizing.read(self.preprocessing, image).permute(1, 2, 0).numpy()
        if (
            self.preprocessing.resized(*image.shape[:2])
            == self.preprocessing.size
            == image.shape[:2]
        ):
            return image
        pixels = torch.tensor(image).permute(2, 0, 1).contiguous()
        return resizing.resize_and_crop(self.preprocessing, pixels).permute(1, 2, 0).numpy()

    @torch.no_grad()
    def embed(self, frames: np.ndarray) -> np.ndarray:
        batch = torch.from_numpy(frames).to(self._runtime.device)
        with self._lock, gpu_settings.restored(), self._runtime.autocast():
            return _Described(self.backbone)(batch).cpu().numpy()

    def embed_words(self, texts: Sequence[str]) -> np.ndarray:
        from cilkit.networks.backbones.words import embed_words  # transformers takes seconds

        return embed_words(self.backbone, list(texts)).numpy()

    def weights(self) -> Content:
        return self._weights or as_arrays(self.backbone.weights())

    def onnx_graph(self) -> onnx.ModelProto:
        from cilkit.networks.exporting import onnx_graph

        assert self.preprocessing is not None
        example = backbones.checks.smooth_pictures(self.preprocessing.size, 2)
        frames = example.permute(0, 2, 3, 1).contiguous()
        described = _Described(self.backbone)
        return onnx_graph.convert(described, frames, "images", ["features"], self.spec["name"])


class _Described(nn.Module):
    """From frames, which have their channels last, to features."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, frames: Tensor) -> Tensor:
        return self.backbone.describe(frames.permute(0, 3, 1, 2) if frames.ndim == 4 else frames)


@gpu_settings.restored()
def new_extractor(network: Network, options: RunOptions, data_side: int) -> TorchExtractor:
    runtime = Runtime.choose(options.device, options.precision, options.seed)
    with torch.random.fork_rng([]):  # a layer that the checkpoint lacks, and we ignore, is random
        torch.manual_seed(options.seed)
        return TorchExtractor(backbones.create(network, data_side), runtime)
