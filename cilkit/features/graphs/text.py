"""SigLIP's text side as an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from cilkit.features.graphs.builder import FeedingBuilder, integers
from cilkit.features.graphs.transformer import Transformer


def text_graph(
    config: Mapping[str, Any], weights: Mapping[str, np.ndarray]
) -> tuple[ModelProto, dict[str, np.ndarray]]:
    """From a batch of `tokens`, at full length, to their `features`. Also its other inputs."""
    graph = FeedingBuilder("text")
    network = Transformer(graph, config, weights)
    add = graph.add
    positions = weights["embeddings.position_embedding.weight"]
    embedded = add("Gather", weights["embeddings.token_embedding.weight"], "tokens")
    tokens = network.blocks(add("Add", embedded, positions))[-1]
    last = network.norm(add("Gather", tokens, integers(-1), axis=1), "final_layer_norm")
    add("Squeeze", network.linear(last, network.layer("head")), integers(1), output="features")
    model = graph.model(
        helper.make_tensor_value_info("tokens", TensorProto.INT64, ["batch", len(positions)]),
        helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", "width"]),
    )
    return model, graph.feeds
