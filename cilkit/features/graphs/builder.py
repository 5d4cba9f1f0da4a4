"""Writing an ONNX graph by hand, one operator a call."""

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 18
RUNTIME_DOMAIN = "com.microsoft"  # operators that only onnxruntime has
_IR_VERSION = 9

Operand = str | np.ndarray  # a value's name, or a constant. "" leaves out an optional input.


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def number(value: float) -> np.ndarray:
    return np.array(value, np.float32)


class Builder:
    """`prefix` starts every name that it makes, so that its nodes can join another graph."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._prefix = prefix

    def add(self, operator: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        output = output or f"{self._prefix}_value_{len(self.nodes)}"
        inputs = [self._name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def model(self, given: ValueInfoProto, result: ValueInfoProto) -> ModelProto:
        """The nodes so far, as a model with one input and one output."""
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain == RUNTIME_DOMAIN for node in self.nodes):
            opsets.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
        graph = helper.make_graph(self.nodes, self._prefix, [given], [result])
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        model.graph.initializer.extend(self.constants)  # last, as each step above copies all
        return model

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = f"{self._prefix}_constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(operand, name))
        return name
