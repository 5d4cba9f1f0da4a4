"""Writing an ONNX graph by hand, one operator a call."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 18
RUNTIME_DOMAIN = "com.microsoft"  # operators that only onnxruntime has

Operand = str | np.ndarray  # a value's name, or a constant. "" leaves out an optional input.


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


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

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = f"{self._prefix}_constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(operand, name))
        return name
