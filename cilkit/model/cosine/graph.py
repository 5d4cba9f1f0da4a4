"""`Solution.similarities` again, as an ONNX graph."""

import numpy as np
import onnx

from cilkit.features.graphs.builder import Builder, integers, number
from cilkit.model.cosine.rivals import Rivals
from cilkit.model.cosine.solution import Solution
from cilkit.model.head_graphs import finished_graph


def graph_of(solution: Solution, temperature: float, rivals: Rivals | None) -> onnx.ModelProto:
    graph = Builder("head")
    add = graph.add

    def unit(rows: str) -> str:
        return add(
            "Div", rows, add("Max", add("ReduceL2", rows, integers(1)), np.array(1e-12, np.float32))
        )

    centred = add("Sub", "features", solution.centre)
    fine = unit(add("MatMul", centred, solution.fine_whitening))
    coarse_width = len(solution.coarse_whitening)
    own_output = add("Slice", centred, integers(0), integers(coarse_width), integers(1))
    coarse = unit(add("MatMul", own_output, solution.coarse_whitening))
    by_photos = add("MatMul", fine, solution.directions.T * solution.fine_shares)
    by_coarse = add("Add", add("MatMul", coarse, solution.coarse_weight.T), solution.coarse_bias)
    scores = add("Add", by_photos, by_coarse)

    familiarity = add("ReduceMax", scores, integers(1), keepdims=0)
    if solution.span.size:
        inside = add("ReduceSumSquare", add("MatMul", fine, solution.span), integers(1), keepdims=0)
        weight = np.array(solution.off_span_weight, np.float32)
        length = add("Sqrt", add("Add", add("Mul", inside, np.array(1 - weight)), weight))
        familiarity = add("Div", familiarity, length)
    if rivals:
        familiarity = _lowered(graph, rivals, fine, scores, familiarity)
    logits = add("Div", scores, np.array(temperature, np.float32))
    return finished_graph(graph, logits, familiarity, *solution.directions.shape)


def _lowered(graph: Builder, rivals: Rivals, fine: str, scores: str, familiarity: str) -> str:
    """`Rivals.familiarity`."""
    add = graph.add
    opposing = add("Gather", rivals.opposes, add("ArgMax", scores, axis=1, keepdims=0))
    cosines = add("Where", opposing, add("MatMul", fine, rivals.directions.T), number(0))
    closest = add("ReduceMax", cosines, integers(1), keepdims=0)
    top = add("Relu", add("ReduceMax", scores, integers(1), keepdims=0))
    lead = add("Relu", add("Sub", closest, add("Mul", top, number(0.85))))
    return add("Sub", familiarity, add("Mul", lead, number(4)))
