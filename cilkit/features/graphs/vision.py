"""SigLIP and DINOv2 as ONNX graphs, from uint8 `images` to the `features` of their readouts."""

from collections.abc import Mapping, Sequence
from math import isqrt
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from cilkit.data.preprocessing import Preprocessing
from cilkit.features.checkpoints import tower_config, without_tower_name
from cilkit.features.graphs.builder import Builder, integers, number
from cilkit.features.graphs.transformer import Int8Transformer, Transformer
from cilkit.settings.backbones import Readout

_CLASS_TOKEN = "embeddings.cls_token"  # DINOv2 has one, and SigLIP has none
_PEAKS = {"patch max": "ReduceMax", "patch min": "ReduceMin"}


def vision_graph(
    spec: Mapping[str, Any],
    preprocessing: Preprocessing,
    weights: Mapping[str, np.ndarray],
    in_int8: bool,
) -> ModelProto:
    """In 8 bits it takes one image at a time, so that no image's rounding depends on another."""
    network = _network(spec, weights, in_int8)
    add = network.graph.add
    after_block = network.blocks(_first_tokens(network, preprocessing))

    readouts = [Readout(**stored) for stored in spec["readouts"]]
    length = sum(readout.weight**2 for readout in readouts) ** 0.5
    parts = []
    for readout in readouts:
        part = _read(network, after_block[readout.block or -1], readout)
        lengths = add("Max", add("ReduceL2", part, integers(1)), number(1e-12))
        parts.append(add("Mul", add("Div", part, lengths), number(readout.weight / length)))
    add("Concat", *parts, axis=1, output="features")

    batch = 1 if in_int8 else "batch"
    return network.graph.model(
        helper.make_tensor_value_info("images", TensorProto.UINT8, [batch, *preprocessing.size, 3]),
        helper.make_tensor_value_info("features", TensorProto.FLOAT, [batch, spec["width"]]),
    )


def patch_graph(
    spec: Mapping[str, Any],
    preprocessing: Preprocessing,
    weights: Mapping[str, np.ndarray],
    blocks: Sequence[int],
    in_int8: bool,
) -> ModelProto:
    """It gives `patches`: by row and column, the normed tokens of these blocks side by side."""
    network = _network(spec, weights, in_int8)
    add = network.graph.add
    after_block = network.blocks(_first_tokens(network, preprocessing), max(blocks))
    parts = [_patches(network, _normed(network, after_block[block])) for block in blocks]
    grid = [side // network.config["patch_size"] for side in preprocessing.size]
    width = len(blocks) * network.config["hidden_size"]
    add("Reshape", add("Concat", *parts, axis=2), integers(0, *grid, width), output="patches")

    batch = 1 if in_int8 else "batch"
    return network.graph.model(
        helper.make_tensor_value_info("images", TensorProto.UINT8, [batch, *preprocessing.size, 3]),
        helper.make_tensor_value_info("patches", TensorProto.FLOAT, [batch, *grid, width]),
    )


def _network(
    spec: Mapping[str, Any], weights: Mapping[str, np.ndarray], in_int8: bool
) -> Transformer:
    kind = Int8Transformer if in_int8 else Transformer
    return kind(Builder("backbone"), tower_config(spec["config"]), without_tower_name(weights))


def _first_tokens(network: Transformer, preprocessing: Preprocessing) -> str:
    add = network.graph.add
    weights = network.weights
    mean = 255 * np.array(preprocessing.mean, np.float32)[:, None, None]
    std = 255 * np.array(preprocessing.std, np.float32)[:, None, None]
    levels = add("Cast", add("Transpose", "images", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    pixels = add("Div", add("Sub", levels, mean), std)

    if _CLASS_TOKEN in weights:
        kernels, bias = network.layer("embeddings.patch_embeddings.projection")
        class_position, positions = np.split(weights["embeddings.position_embeddings"][0], [1])
    else:
        kernels, bias = network.layer("embeddings.patch_embedding")
        positions = weights["embeddings.position_embedding.weight"]
    width, _, patch, _ = kernels.shape
    offsets = bias + _stretched(positions, *(side // patch for side in preprocessing.size))

    maps = add("Conv", pixels, kernels, strides=[patch, patch])
    tokens = add("Transpose", add("Reshape", maps, integers(0, width, -1)), perm=[0, 2, 1])
    if _CLASS_TOKEN in weights:
        tokens = add("Pad", tokens, integers(0, 1, 0, 0, 0, 0))  # a token of zeros comes first
        offsets = np.concatenate([weights[_CLASS_TOKEN][0] + class_position, offsets])
    return add("Add", tokens, offsets)


def _stretched(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The embeddings of a square grid's positions, for a grid of another size."""
    side = isqrt(len(positions))
    by_column = _bicubic(positions.reshape(side, side, -1).swapaxes(0, 1), columns)
    return _bicubic(by_column.swapaxes(0, 1), rows).reshape(rows * columns, -1)


def _bicubic(grid: np.ndarray, length: int) -> np.ndarray:
    """The first axis resampled by Keys' kernel with a = -0.75.

    It rounds as torch's fused multiply-adds do, and in their order. 8-bit arithmetic turns a
    difference in the last digit into another answer for a photo between two classes.
    """
    centres = (np.arange(length) + 0.5) * len(grid) / length - 0.5
    total = np.zeros((length, *grid.shape[1:]), np.float32)
    for step in (0, -1, 1, 2):
        taps = np.floor(centres).astype(int) + step
        kernel = [1.25, -2.25, 0, 1] if step in (0, 1) else [-0.75, 3.75, -6, 3]
        weights = np.polyval(kernel, abs(centres - taps))[:, None, None]
        total = (total + weights * grid[taps.clip(0, len(grid) - 1)]).astype(np.float32)
    return total


def _read(network: Transformer, tokens: str, readout: Readout) -> str:
    add = network.graph.add
    tokens = _normed(network, tokens)
    if readout.source == "pooled":
        tokens = _pooled(network, tokens)
    elif readout.source == "class token":
        tokens = add("Gather", tokens, integers(0), axis=1)
    else:
        tokens = _patches(network, tokens)
    return add(_PEAKS.get(readout.source, "ReduceMean"), tokens, integers(1), keepdims=0)


def _normed(network: Transformer, tokens: str) -> str:
    has_class_token = _CLASS_TOKEN in network.weights
    return network.norm(tokens, "layernorm" if has_class_token else "post_layernorm")


def _patches(network: Transformer, tokens: str) -> str:
    """The tokens without the class token."""
    if _CLASS_TOKEN not in network.weights:
        return tokens
    return network.graph.add("Slice", tokens, integers(1), integers(2**31 - 1), integers(1))


def _pooled(network: Transformer, tokens: str) -> str:
    """SigLIP's output: one learnt query attends to all the tokens."""
    weights = np.split(network.weights["head.attention.in_proj_weight"], 3)
    biases = np.split(network.weights["head.attention.in_proj_bias"], 3)
    query = network.weights["head.probe"] @ weights[0].T + biases[0]
    key, value = network.linears(tokens, [(weights[1], biases[1]), (weights[2], biases[2])])
    attended = network.attention(query, key, value)
    token = network.linear(attended, network.layer("head.attention.out_proj"))
    refined = network.perceptron(network.norm(token, "head.layernorm"), "head")
    return network.graph.add("Add", token, refined)
