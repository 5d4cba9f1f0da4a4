"""`Promise.is_sure` as nodes of an ONNX graph."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from cilkit.features.graphs.builder import Builder, integers, number
from cilkit.model.promise import Promise

SURE = "sure"


def add_sure(graph: onnx.GraphProto, promise: Promise) -> None:
    """Give a graph that has `probabilities` and `familiarity` the output `sure`."""
    builder = Builder("promise")
    add = builder.add
    predicted = add("ArgMax", "probabilities", axis=1, keepdims=1)
    confidence = add("GatherElements", "probabilities", predicted, axis=1)
    line = add("Gather", np.array(promise.lines, np.float32), predicted)
    is_sure = add("Squeeze", add("GreaterOrEqual", confidence, line), integers(1))
    if promise.familiarity is not None:
        is_familiar = add("GreaterOrEqual", "familiarity", number(promise.familiarity))
        is_sure = add("And", is_sure, is_familiar)
    add("Identity", is_sure, output=SURE)
    graph.node.extend(builder.nodes)
    graph.initializer.extend(builder.constants)
    graph.output.append(helper.make_tensor_value_info(SURE, TensorProto.BOOL, ["batch"]))
