"""The tokens of each patch of a frame, from `best` or `fast`. It needs no torch.

They come from the model's stored weights, in 8 bits on the CPU, wherever and in whichever
precision its features are made. So the same weights give the same tokens in every model.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.features.checkpoints import Tower, tower_config
from cilkit.features.engine import engine_for
from cilkit.features.extractor import Extractor
from cilkit.features.int8 import Int8Extractor, design_of
from cilkit.storage.stored_file import StoredFile

if TYPE_CHECKING:
    import onnx


def has_patches(extractor: Extractor) -> bool:
    return "readouts" in extractor.spec


def patch_size(extractor: Extractor) -> int:
    """The side of a patch, in pixels."""
    return int(tower_config(extractor.spec["config"])["patch_size"])


def block_count(extractor: Extractor) -> int:
    return int(tower_config(extractor.spec["config"])["num_hidden_layers"])


class PatchReader:
    """Keep it while it is needed: readers that are alive together share their sessions.

    `blocks` count from 1, and those after the last of them are not run. `size` is the frames'
    height and width, in whole patches. It is the extractor's own unless given.
    """

    def __init__(
        self, extractor: Extractor, blocks: Sequence[int], size: tuple[int, int] | None = None
    ) -> None:
        if not has_patches(extractor):
            raise InputError(
                f"The backbone {extractor.spec['name']} does not show its patches. Use a model "
                "on --backbone best or fast."
            )
        own = extractor.preprocessing
        assert own is not None
        self.patch_size = patch_size(extractor)
        self.size = size or own.size
        self.grid = (self.size[0] // self.patch_size, self.size[1] // self.patch_size)
        self.blocks = tuple(blocks)
        if size and (size[0] % self.patch_size or size[1] % self.patch_size):
            raise ValueError(f"{size} is not a whole number of {self.patch_size}-pixel patches.")
        if not all(1 <= block <= block_count(extractor) for block in self.blocks):
            raise ValueError(f"The blocks are 1 to {block_count(extractor)}, not {self.blocks}.")
        self.width = len(self.blocks) * int(tower_config(extractor.spec["config"])["hidden_size"])

        weights = _weights_of(extractor)
        framing = Preprocessing(self.size, self.size, mean=own.mean, std=own.std)
        self._graph = partial(_graph, extractor.spec, framing, weights, self.blocks)
        key = [design_of(extractor.spec), weights.sha256, framing.to_json(), self.blocks]
        self._engine = engine_for(json.dumps(key), partial(_int8_graph, self._graph))

    def read(self, frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """From uint8 (height, width, 3) frames to float32 (photos, rows, columns, width).

        Each block's tokens have been through the network's last layer norm.
        """
        if not len(frames):
            return np.zeros((0, *self.grid, self.width), np.float32)
        return self._engine.embed(frames)

    def onnx_graph(self) -> onnx.ModelProto:
        """From a batch of `images` to their `patches`, in float32 and plain ONNX."""
        return self._graph(in_int8=False)


class _InMemory:
    """The weights of a new model in torch, which have no file yet."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self._tensors = dict(tensors)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(safetensors.numpy.save(self._tensors)).hexdigest()

    def tensors(self) -> dict[str, np.ndarray]:
        return self._tensors


_Weights = StoredFile | Tower | _InMemory


def _weights_of(extractor: Extractor) -> _Weights:
    if isinstance(extractor, Int8Extractor):
        return extractor.file
    content = extractor.weights()
    if isinstance(content, bytes):
        content = safetensors.numpy.load(content)
    return _InMemory(content) if isinstance(content, Mapping) else content


def _graph(
    spec: dict[str, Any],
    framing: Preprocessing,
    weights: _Weights,
    blocks: Sequence[int],
    in_int8: bool,
) -> onnx.ModelProto:
    from cilkit.features.graphs.vision import patch_graph  # a prepared graph needs no onnx

    return patch_graph(spec, framing, weights.tensors(), blocks, in_int8)


def _int8_graph(graph: partial[onnx.ModelProto]) -> bytes:
    return bytes(graph(in_int8=True).SerializeToString())
