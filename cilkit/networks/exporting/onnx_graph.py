"""A torch module as an ONNX graph."""

import io
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from cilkit.errors import ExportError
from cilkit.features.graphs.builder import OPSET

for _library in ("torch.onnx", "onnxscript", "onnx_ir"):  # their notes would read as faults
    logging.getLogger(_library).setLevel(logging.ERROR)


@torch.no_grad()
def convert(
    module: nn.Module, example: Tensor, input_name: str, outputs: Sequence[str], name: str
) -> onnx.ModelProto:
    """A graph that answers as the module does, for any size of batch. `name` is for messages."""
    module.eval()(example)  # heads solve on first use, and the graph should hold only the solution
    try:
        # Older versions of onnxscript print notes to stdout, which is for the result alone.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program: Any = torch.onnx.export(
                module,
                (example,),
                input_names=[input_name],
                output_names=list(outputs),
                dynamic_shapes=({0: "batch"},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ExportError(f"{name} has no ONNX form: {cause}") from None
    model: onnx.ModelProto = program.model_proto
    _remove_stack_traces(model)
    return model


@torch.no_grad()
def weight_bytes(module: nn.Module, example: Tensor) -> int:
    """The size of the weights that the graph would hold, found without converting anything.

    The stored files are no guide: a head stores its statistics, and answers from their solution.
    """
    module(example)
    counter = _ConstantCounter(example)
    with counter:
        module(example)
    return counter.total_bytes


class _ConstantCounter(TorchFunctionMode):
    """Adds up the tensors that torch's functions are given, unless one of them made the tensor."""

    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.total_bytes = 0
        self._known = {example.untyped_storage().data_ptr()}  # views share an address

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        made = list(_storages([result]))
        if made:  # asking for a tensor's shape does not put it in the graph
            for storage in _storages([*args, *kwargs.values()]):
                if storage.data_ptr() not in self._known:
                    self._known.add(storage.data_ptr())
                    self.total_bytes += storage.nbytes()
            self._known.update(storage.data_ptr() for storage in made)
        return result


def _storages(values: Iterable[Any]) -> Iterator[torch.UntypedStorage]:
    for value in values:
        if isinstance(value, Tensor):
            yield value.untyped_storage()
        elif isinstance(value, list | tuple):
            yield from _storages(value)


def _remove_stack_traces(model: onnx.ModelProto) -> None:
    """The exporter notes them on every part, with the paths of the user's machine."""
    graph = model.graph
    inner_nodes = [node for function in model.functions for node in function.node]
    values = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in (graph, *graph.node, *inner_nodes, *values):
        del part.metadata_props[:]
