"""An image's features as they would be without each of its patches, from one pass of the network.

A patch is left out of the readouts that pool the tokens. The other tokens stay as they are, and so
does a class token.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from cilkit.features.checkpoints import tower_config, without_tower_name
from cilkit.features.choosing import tensors_of
from cilkit.features.extractor import Extractor
from cilkit.features.patches import PatchReader, block_count
from cilkit.settings.backbones import Readout


class Omissions:
    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._readouts = [Readout(**stored) for stored in extractor.spec["readouts"]]
        last = block_count(extractor)
        self._blocks = [readout.block or last for readout in self._readouts]
        self._reader = PatchReader(extractor, sorted(set(self._blocks)))

    def features_without_each(self, frame: np.ndarray, features: np.ndarray) -> np.ndarray:
        """From a frame and its features to those without each patch: (rows, columns, width)."""
        reader = self._reader
        joined = reader.read([frame]).reshape(-1, reader.width)
        tokens = dict(zip(reader.blocks, np.split(joined, len(reader.blocks), 1), strict=True))
        width = reader.width // len(reader.blocks)
        without = np.tile(features, (len(joined), 1))
        for number, (readout, block) in enumerate(zip(self._readouts, self._blocks, strict=True)):
            if readout.source != "class token":
                pool = _POOLINGS.get(readout.source) or self._attention.pooled
                directions = pool(tokens[block])
                directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-12)
                own = slice(number * width, (number + 1) * width)
                without[:, own] += np.linalg.norm(features[own]) * (directions[1:] - directions[0])
        return without.reshape(*reader.grid, -1)

    @cached_property
    def _attention(self) -> _AttentionPool:
        weights = without_tower_name(tensors_of(self._extractor))
        own = {name: weights[name].copy() for name in weights if name.startswith("head.")}
        return _AttentionPool(own, tower_config(self._extractor.spec["config"]))


def _means(tokens: np.ndarray) -> np.ndarray:
    """That of all the tokens, and then that without each."""
    total = tokens.sum(0)
    return np.vstack([total / len(tokens), (total - tokens) / max(len(tokens) - 1, 1)])


def _maxima(tokens: np.ndarray) -> np.ndarray:
    """As `_means`."""
    highest = tokens.max(0)
    second = np.sort(tokens, 0)[-2:][0]
    return np.vstack([highest, np.where(tokens == highest, second, highest)])


_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "patch mean": _means,
    "patch max": _maxima,
    "patch min": lambda tokens: -_maxima(-tokens),
}


class _AttentionPool:
    """SigLIP's output, in which one learnt query attends to all the tokens."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: Mapping[str, float]) -> None:
        self._weights = weights
        self._heads = int(config["num_attention_heads"])
        self._epsilon = config["layer_norm_eps"]

    def pooled(self, tokens: np.ndarray) -> np.ndarray:
        """As `_means`."""
        from scipy.special import softmax

        weights = np.split(self._weights["head.attention.in_proj_weight"], 3)
        biases = np.split(self._weights["head.attention.in_proj_bias"], 3)
        query, keys, values = (
            (rows @ weight.T + bias).reshape(len(rows), self._heads, -1).swapaxes(0, 1)
            for rows, weight, bias in zip(
                (self._weights["head.probe"][0], tokens, tokens), weights, biases, strict=True
            )
        )
        scores = query @ keys.swapaxes(1, 2) / query.shape[2] ** 0.5
        is_omitted = np.eye(len(tokens) + 1, len(tokens), -1, bool)
        shares = softmax(np.where(is_omitted, np.float32(-1e30), scores), axis=2)
        attended = (shares @ values).swapaxes(0, 1).reshape(len(is_omitted), -1)

        token = self._linear(attended, "attention.out_proj")
        centred = token - token.mean(1, keepdims=True)
        normed = centred / np.sqrt(centred.var(1, keepdims=True) + self._epsilon)
        normed = normed * self._weights["head.layernorm.weight"]
        hidden = self._linear(normed + self._weights["head.layernorm.bias"], "mlp.fc1")
        curve = np.tanh((2 / np.pi) ** 0.5 * (hidden + 0.044715 * hidden * hidden * hidden))
        return token + self._linear(hidden * (1 + curve) / 2, "mlp.fc2")

    def _linear(self, rows: np.ndarray, layer: str) -> np.ndarray:
        return rows @ self._weights[f"head.{layer}.weight"].T + self._weights[f"head.{layer}.bias"]
