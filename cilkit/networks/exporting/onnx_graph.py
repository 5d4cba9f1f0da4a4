"""A learner as an ONNX graph, checked against onnxruntime."""

import io
import json
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from typing import Any

import onnx
import onnxruntime
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from cilkit import __version__
from cilkit.errors import ExportError
from cilkit.networks.backbones.checks import smooth_pictures
from cilkit.papers.learner import Learner

_OUTPUTS = ("probabilities", "familiarity", "logits")
FEATURES = "features"  # an output until `finished`, so that the backbone's part can be told
_TOLERANCE = 2e-3  # as a share of each output's size
_EXPORTED_BATCH = 2
_CHECKED_BATCHES = (1, 5)
_ERRORS_ONLY = 3  # onnxruntime's log level

for _library in ("torch.onnx", "onnxscript", "onnx_ir"):  # their notes would read as faults
    logging.getLogger(_library).setLevel(logging.ERROR)


class _Deployed(nn.Module):
    """What the graph computes: the `_OUTPUTS`, from vectors or from images with channels last."""

    def __init__(self, learner: Learner) -> None:
        super().__init__()
        self.learner = learner

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        batch = inputs.permute(0, 3, 1, 2) if inputs.ndim == 4 else inputs
        features = self.learner.backbone.describe(batch)
        logits, familiarity = self.learner.answer(features)
        return logits.softmax(1), familiarity, logits, features.clone()


def _trial_inputs(learner: Learner, count: int) -> Tensor:
    preprocessing = learner.backbone.preprocessing
    if preprocessing is None:
        generator = torch.Generator().manual_seed(count)
        return torch.randn(count, learner.backbone.width, generator=generator)
    return smooth_pictures(preprocessing.size, count).permute(0, 2, 3, 1).contiguous()


def _ready_to_trace(learner: Learner) -> tuple[_Deployed, Tensor]:
    """The module to export, and an input for it."""
    deployed = _Deployed(learner).eval()
    example = _trial_inputs(learner, _EXPORTED_BATCH)
    deployed(example)  # heads solve on first use, and the graph should hold only the solution
    return deployed, example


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


@torch.no_grad()
def weight_bytes(learner: Learner) -> int:
    """The size of the weights that the graph would hold, found without converting anything.

    The stored files are no guide: a head stores its statistics, and answers from their solution.
    """
    deployed, example = _ready_to_trace(learner)
    counter = _ConstantCounter(example)
    with counter:
        deployed(example)
    return counter.total_bytes


@torch.no_grad()
def convert(learner: Learner) -> onnx.ModelProto:
    """A graph that answers as the learner does, for any size of batch."""
    deployed, example = _ready_to_trace(learner)
    try:
        # Older versions of onnxscript print notes to stdout, which is for the result alone.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program: Any = torch.onnx.export(
                deployed,
                (example,),
                input_names=["images" if example.ndim == 4 else "vectors"],
                output_names=[*_OUTPUTS, FEATURES],
                dynamic_shapes=({0: "batch"},),
                opset_version=18,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ExportError(f"{learner.backbone.spec['name']} has no ONNX form: {cause}") from None
    model: onnx.ModelProto = program.model_proto
    _remove_stack_traces(model)
    return model


def finished(model: onnx.ModelProto, facts: dict[str, Any]) -> bytes:
    """The content of the file, with these facts as its metadata."""
    del model.graph.output[len(_OUTPUTS) :]
    metadata = {key: json.dumps(value) for key, value in facts.items()}
    onnx.helper.set_model_props(model, metadata)
    model.producer_name = "cilkit"
    model.producer_version = __version__
    return bytes(model.SerializeToString())


def _remove_stack_traces(model: onnx.ModelProto) -> None:
    """The exporter notes them on every part, with the paths of the user's machine."""
    graph = model.graph
    inner_nodes = [node for function in model.functions for node in function.node]
    values = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in (graph, *graph.node, *inner_nodes, *values):
        del part.metadata_props[:]


def facts_of(learner: Learner) -> dict[str, Any]:
    """What a client needs beside the graph."""
    preprocessing = learner.backbone.preprocessing
    return {
        "classes": learner.classes,
        "preprocessing": preprocessing.to_json() if preprocessing else None,
        "beta": learner.steps[-1].beta,
        "threshold": learner.confidence.threshold if learner.confidence else None,
    }


def open_session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


@torch.no_grad()
def largest_error(graph: bytes, learner: Learner) -> float:
    """How far onnxruntime's answers lie from the learner's, as a share of their size.

    Both run at batch sizes other than the export's. A graph that differs too much is refused.
    """
    session = open_session(graph)
    (graph_input,) = session.get_inputs()
    errors = []
    for count in _CHECKED_BATCHES:
        inputs = _trial_inputs(learner, count)
        _, familiarity, logits, _ = _Deployed(learner)(inputs)
        answers = session.run(["familiarity", "logits"], {graph_input.name: inputs.numpy()})
        for ours, theirs in zip((familiarity, logits), answers, strict=True):
            size = ours.abs().max().clamp(min=1)
            errors.append((ours - torch.from_numpy(theirs)).abs().max() / size)
    error = float(torch.stack(errors).max())
    if not error <= _TOLERANCE:  # so that NaN fails too
        raise ExportError(f"onnxruntime's answers differ from the model's by {error:.2%}.")
    return error
