"""Writing an ONNX graph by hand, one operator a call."""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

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
        # They are written where they will stay, as each copy of a backbone's weights is slow.
        self._model = ModelProto(ir_version=_IR_VERSION)
        self.nodes = self._model.graph.node
        self.constants = self._model.graph.initializer
        self._prefix = prefix

    def add(self, operator: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        inputs = [self._name_of(operand) for operand in operands]
        output = output or f"{self._prefix}_value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def model(self, given: ValueInfoProto, result: ValueInfoProto) -> ModelProto:
        """The nodes so far, as a model with one input and one output."""
        model = self._model
        model.opset_import.add(domain="", version=OPSET)
        if any(node.domain == RUNTIME_DOMAIN for node in self.nodes):
            model.opset_import.add(domain=RUNTIME_DOMAIN, version=1)
        model.graph.name = self._prefix
        model.graph.input.append(given)
        model.graph.output.append(result)
        return model

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = f"{self._prefix}_constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(operand, name))
        return name


class FeedingBuilder(Builder):
    """For a graph that runs once: its matrices are inputs, since copying them in takes seconds."""

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self.feeds: dict[str, np.ndarray] = {}  # to be given with every run

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, str) or operand.ndim != 2:
            return super()._name_of(operand)
        if not operand.flags.c_contiguous:  # a transposed weight, which a product reads in place
            return self.add("Transpose", np.ascontiguousarray(operand.T))
        name = f"{self._prefix}_feed_{len(self.feeds)}"
        self.feeds[name] = operand
        given = helper.make_tensor_value_info(name, TensorProto.FLOAT, operand.shape)
        self._model.graph.input.append(given)
        return name
