"""A whole model as one ONNX graph: its backbone's and its head's, joined and checked."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper
from PIL import Image

from cilkit import __version__
from cilkit.errors import ExportError
from cilkit.features.engine import PRECISION, open_session
from cilkit.jobs.exporting.sure import add_sure
from cilkit.model.head_graphs import FEATURES, OUTPUTS
from cilkit.model.model import Model
from cilkit.model.statistics import unit

_TOLERANCE = 2e-3  # as a share of each output's size
_LEAST_LIKENESS = 0.9  # to int8's features: rounding leaves over 0.99, and a wrong graph far less
_CHECKED_BATCHES = (1, 5)
_HEAD = "head/"


def graph_of(model: Model) -> onnx.ModelProto:
    """It gives the `OUTPUTS`, `sure` under a promise, and until it is `finished` the features."""
    whole = model.extractor.onnx_graph()
    head = model.state.head.onnx_graph()
    outputs = [*head.graph.output, *whole.graph.output]
    head = compose.add_prefix(head, _HEAD)
    graph = whole.graph
    graph.node.append(helper.make_node("Identity", [FEATURES], [head.graph.input[0].name]))
    graph.node.extend(head.graph.node)
    for inner, name in zip(head.graph.output, OUTPUTS, strict=True):
        graph.node.append(helper.make_node("Identity", [inner.name], [name]))
    graph.initializer.extend(head.graph.initializer)
    whole.functions.extend(head.functions)
    del graph.output[:]
    graph.output.extend(outputs)
    if promise := model.state.promise:
        add_sure(graph, promise)
    return whole


def finished(whole: onnx.ModelProto, facts: dict[str, Any]) -> bytes:
    """The content of the file, with these facts as its metadata."""
    outputs = [output for output in whole.graph.output if output.name != FEATURES]
    del whole.graph.output[:]
    whole.graph.output.extend(outputs)
    helper.set_model_props(whole, {key: json.dumps(value) for key, value in facts.items()})
    whole.producer_name = "cilkit"
    whole.producer_version = __version__
    return bytes(whole.SerializeToString())


def largest_error(whole: onnx.ModelProto, model: Model) -> float:
    """How far onnxruntime's answers lie from the model's, as a share of their size.

    It runs at batch sizes other than the export's. A graph that differs too much is refused.
    """
    session = open_session(whole.SerializeToString())
    errors = []
    for count in _CHECKED_BATCHES:
        inputs = _trial_inputs(model, count)
        given = {session.get_inputs()[0].name: inputs}
        logits, familiarity, theirs = session.run(["logits", "familiarity", FEATURES], given)
        features = model.extractor.embed(inputs)
        if model.extractor.identity.precision == PRECISION:  # the graph does not round so
            if not (unit(features) * unit(theirs)).sum(1).min() >= _LEAST_LIKENESS:
                raise ExportError("The graph gives other features than the model.")
            features = theirs
        for own, other in zip(
            model.state.head.answer(features), (logits, familiarity), strict=True
        ):
            errors.append(np.abs(own - other).max() / max(np.abs(own).max(), 1))
    error = float(np.max(errors))
    if not error <= _TOLERANCE:  # so that NaN fails too
        raise ExportError(f"onnxruntime's answers differ from the model's by {error:.2%}.")
    return error


def _trial_inputs(model: Model, count: int) -> np.ndarray:
    """Smooth pictures excite a network more as photos do than noise would."""
    random = np.random.default_rng(count)
    preprocessing = model.extractor.preprocessing
    if preprocessing is None:
        return random.normal(size=(count, model.extractor.spec["width"])).astype(np.float32)
    coarse = random.integers(256, size=(count, 6, 6, 3), dtype=np.uint8)
    size = preprocessing.size[::-1]
    return np.stack(
        [np.array(Image.fromarray(one).resize(size, Image.Resampling.BILINEAR)) for one in coarse]
    )
