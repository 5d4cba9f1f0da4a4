"""Storing an ONNX graph's weights as small integers.

Only standard operators turn them back into floats, which a runtime does once when it loads the
file. So it runs wherever the large file would, and as fast.
"""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from cilkit.features.graphs.builder import Builder

_FEWEST_NUMBERS = 1024  # a smaller tensor is not worth its scales


def shrink(model: onnx.ModelProto, features: str) -> None:
    """The weights that the value `features` depends on get 8 bits.

    The others are the head's, and get 16: whitening would magnify their errors.
    """
    graph = model.graph
    of_backbone = _sources_of(graph, features)
    builder = Builder("weights")
    unchanged = []
    for tensor in graph.initializer:
        is_large_matrix = len(tensor.dims) > 1 and np.prod(tensor.dims) >= _FEWEST_NUMBERS
        if tensor.data_type != TensorProto.FLOAT or not is_large_matrix:
            unchanged.append(tensor)
            continue
        kind = np.int8 if tensor.name in of_backbone else np.int16
        whole, scales = _rounded(numpy_helper.to_array(tensor), kind)
        builder.add(
            "Mul", builder.add("Cast", whole, to=TensorProto.FLOAT), scales, output=tensor.name
        )

    nodes = [*builder.nodes, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
    del graph.initializer[:]
    graph.initializer.extend([*unchanged, *builder.constants])


def _sources_of(graph: onnx.GraphProto, value: str) -> set[str]:
    sources = {value}
    for node in reversed(graph.node):  # they are in the order of their use
        if sources.intersection(node.output):
            sources.update(node.input)
    return sources


def _rounded(weight: np.ndarray, kind: type[np.signedinteger]) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and a scale for each channel along the first or the last axis."""
    every_axis = tuple(range(weight.ndim))
    choices = [
        np.abs(weight).max(axis=within, keepdims=True) / np.iinfo(kind).max
        for within in (every_axis[1:], every_axis[:-1])
    ]
    # The rounding error goes by the scales. Those of a thin matrix's long side would outweigh it.
    affordable = [scales for scales in choices if 32 * scales.size <= weight.size]
    scales = min(affordable or [min(choices, key=np.size)], key=lambda each: np.square(each).mean())
    scales = np.maximum(scales, np.finfo(np.float32).tiny).astype(np.float32)
    return np.rint(weight / scales).astype(kind), scales
