"""The ends that every head's ONNX graph has."""

import onnx
from onnx import TensorProto, helper

from cilkit.features.graphs.builder import OPSET, Builder

FEATURES = "features"
OUTPUTS = ("probabilities", "familiarity", "logits")


def finished_graph(
    graph: Builder, logits: str, familiarity: str, classes: int, width: int
) -> onnx.ModelProto:
    """A model of these nodes, which read `FEATURES`."""
    graph.add("Softmax", logits, output="probabilities")
    graph.add("Identity", familiarity, output="familiarity")
    graph.add("Identity", logits, output="logits")
    shapes: list[list[str | int]] = [["batch", classes], ["batch"], ["batch", classes]]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in zip(OUTPUTS, shapes, strict=True)
    ]
    features = helper.make_tensor_value_info(FEATURES, TensorProto.FLOAT, ["batch", width])
    whole = helper.make_graph(graph.nodes, "head", [features], outputs, graph.constants)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", OPSET)])
