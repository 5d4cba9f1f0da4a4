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
    whitened = add("MatMul", centred, solution.fine_whitening)
    fine = unit(whitened)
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
        answers = add("ArgMax", scores, axis=1, keepdims=0)
        residuals = unit(add("Sub", whitened, add("Gather", rivals.means, answers)))
        cosines = add("MatMul", residuals, rivals.residuals.T)
        excess = add("Sub", cosines, add("Gather", rivals.levels, answers))
        losses = add("Mul", excess, add("Gather", rivals.gains, answers))
        loss = add("Relu", add("ReduceMax", losses, integers(1), keepdims=0))
        familiarity = add("Sub", add("Add", familiarity, number(rivals.relief)), loss)
    logits = add("Div", scores, np.array(temperature, np.float32))
    return finished_graph(graph, logits, familiarity, *solution.directions.shape)
