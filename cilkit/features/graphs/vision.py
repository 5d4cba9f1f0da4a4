"""SigLIP and DINOv2 as an ONNX graph whose large matrix products are of 8-bit integers.

The graph takes one image, so its features cannot depend on a batch. It is written by hand, in a
second, since torch's exporter would take a minute before a model's first answer.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper

from cilkit.features.graphs.builder import OPSET, RUNTIME_DOMAIN, Builder, Operand, integers
from cilkit.networks.backbones import Backbone
from cilkit.settings.backbones import Readout

# Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit weights would overflow.
_LARGEST_WEIGHT = 63
_ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu"}
_IR_VERSION = 9
_TINY = np.array(1e-12, np.float32)


@dataclass(frozen=True)
class _Names:
    """What a family's checkpoints call the parts of a vision transformer."""

    patches: str
    blocks: str
    norms: tuple[str, str]
    query_key_value: tuple[str, str, str]
    attention_output: str
    final_norm: str


_FAMILIES = {
    "siglip_vision_model": _Names(
        patches="embeddings.patch_embedding",
        blocks="encoder.layers",
        norms=("layer_norm1", "layer_norm2"),
        query_key_value=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        attention_output="self_attn.out_proj",
        final_norm="post_layernorm",
    ),
    "dinov2": _Names(
        patches="embeddings.patch_embeddings.projection",
        blocks="encoder.layer",
        norms=("norm1", "norm2"),
        query_key_value=(
            "attention.attention.query",
            "attention.attention.key",
            "attention.attention.value",
        ),
        attention_output="attention.output.dense",
        final_norm="layernorm",
    ),
}


def build_graph(backbone: Backbone) -> bytes:
    """From `pixels`, uint8 (height, width, 3), to one row of `features`."""
    assert backbone.preprocessing is not None
    transformer = _Transformer(backbone)
    transformer.write()
    shape = [*backbone.preprocessing.size, 3]
    graph = helper.make_graph(
        transformer.graph.nodes,
        "backbone",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape)],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, backbone.width])],
        transformer.graph.constants,
    )
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    return bytes(model.SerializeToString())


class _Transformer:
    """Its methods take and give the names of values. Tokens have the shape (1, count, width)."""

    def __init__(self, backbone: Any) -> None:
        self.graph = Builder("backbone")
        self._backbone = backbone
        self._config = backbone.network.config
        self._names = _FAMILIES[self._config.model_type]
        self._weights = {
            name.removeprefix("vision_model."): tensor.numpy()
            for name, tensor in backbone.weights().items()
        }
        self._has_class_token = "embeddings.cls_token" in self._weights

    def write(self) -> None:
        after_block = [self._first_tokens()]
        for number in range(self._config.num_hidden_layers):
            after_block.append(self._block(after_block[-1], f"{self._names.blocks}.{number}"))

        readouts = [Readout(**stored) for stored in self._backbone.spec["readouts"]]
        length = sum(readout.weight**2 for readout in readouts) ** 0.5
        parts = []
        for readout in readouts:
            tokens = self._norm(after_block[readout.block or -1], self._names.final_norm)
            unit = self.graph.add("LpNormalization", self._read(tokens, readout))
            parts.append(self.graph.add("Mul", unit, np.array(readout.weight / length, np.float32)))
        self.graph.add("Concat", *parts, axis=1, output="features")

    def _first_tokens(self) -> str:
        add = self.graph.add
        backbone = self._backbone
        levels = add("Cast", add("Transpose", "pixels", perm=[2, 0, 1]), to=TensorProto.FLOAT)
        pixels = add("Div", add("Sub", levels, backbone.mean[None].numpy()), backbone.std.numpy())
        kernels = self._weights[f"{self._names.patches}.weight"]
        maps = add("Conv", pixels, kernels, strides=kernels.shape[2:])
        patches = add("Reshape", maps, integers(1, len(kernels), -1))
        tokens = add("Transpose", patches, perm=[0, 2, 1])
        if self._has_class_token:
            tokens = add("Concat", np.zeros((1, 1, len(kernels)), np.float32), tokens, axis=1)
        # Of zeros, the library makes the bias, the class token and the positions, at any size.
        with torch.no_grad():
            zeros = torch.zeros(1, 3, *backbone.preprocessing.size)
            constant = backbone.run(zeros, output_hidden_states=True).hidden_states[0]
        return add("Add", tokens, constant.numpy())

    def _block(self, tokens: str, block: str) -> str:
        names = self._names
        normed = self._quantisable(self._norm(tokens, f"{block}.{names.norms[0]}"))
        query, key, value = (
            self._product(normed, *self._layer(f"{block}.{name}")) for name in names.query_key_value
        )
        attended = self._attention(query, key, value)
        output = self._layer(f"{block}.{names.attention_output}", f"{block}.layer_scale1")
        tokens = self.graph.add("Add", tokens, self._linear(attended, *output))
        normed_again = self._norm(tokens, f"{block}.{names.norms[1]}")
        return self.graph.add("Add", tokens, self._perceptron(normed_again, block))

    def _perceptron(self, tokens: str, block: str) -> str:
        hidden = self._linear(tokens, *self._layer(f"{block}.mlp.fc1"))
        active = self.graph.add(
            _ACTIVATIONS[self._config.hidden_act], hidden, domain=RUNTIME_DOMAIN
        )
        return self._linear(active, *self._layer(f"{block}.mlp.fc2", f"{block}.layer_scale2"))

    def _read(self, tokens: str, readout: Readout) -> str:
        if readout.source == "pooled":
            tokens = self._pooled(tokens)
        elif readout.source == "class token":
            tokens = self.graph.add("Gather", tokens, integers(0), axis=1)
        elif self._has_class_token:
            tokens = self.graph.add("Slice", tokens, integers(1), integers(2**31), integers(1))
        return self.graph.add("ReduceMean", tokens, integers(1), keepdims=0)

    def _pooled(self, tokens: str) -> str:
        """SigLIP's output: one learnt query attends to all the tokens."""
        weights = np.split(self._weights["head.attention.in_proj_weight"], 3)
        biases = np.split(self._weights["head.attention.in_proj_bias"], 3)
        query = self._weights["head.probe"] @ weights[0].T + biases[0]
        key = self._linear(tokens, weights[1], biases[1])
        value = self._linear(tokens, weights[2], biases[2])
        attended = self._attention(query, key, value)
        token = self._linear(attended, *self._layer("head.attention.out_proj"))
        refined = self._perceptron(self._norm(token, "head.layernorm"), "head")
        return self.graph.add("Add", token, refined)

    def _attention(self, query: Operand, key: str, value: str) -> str:
        heads = self._config.num_attention_heads
        return self.graph.add(
            "MultiHeadAttention", query, key, value, domain=RUNTIME_DOMAIN, num_heads=heads
        )

    def _norm(self, tokens: str, name: str) -> str:
        epsilon = self._config.layer_norm_eps
        return self.graph.add("LayerNormalization", tokens, *self._layer(name), epsilon=epsilon)

    def _layer(self, name: str, layer_scale: str = "") -> tuple[np.ndarray, np.ndarray]:
        """A weight and a bias. DINOv2 scales some layers' outputs, which is folded into both."""
        weight = self._weights[f"{name}.weight"]
        bias = self._weights[f"{name}.bias"]
        scale = self._weights.get(f"{layer_scale}.lambda1")
        return (weight, bias) if scale is None else (scale[:, None] * weight, scale * bias)

    def _linear(self, tokens: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self._product(self._quantisable(tokens), weight, bias)

    def _quantisable(self, tokens: str) -> tuple[str, str]:
        """Each token divided by its largest number, and those numbers.

        A few tokens are far larger than the rest, and one scale for all would round the rest away.
        """
        add = self.graph.add
        largest = add("Add", add("ReduceMax", add("Abs", tokens), integers(2)), _TINY)
        return add("Div", tokens, largest), largest

    def _product(self, quantisable: tuple[str, str], weight: np.ndarray, bias: np.ndarray) -> str:
        tokens, token_scales = quantisable
        scales = np.abs(weight).max(1) / _LARGEST_WEIGHT + _TINY
        whole = np.rint(weight.T / scales).astype(np.int8)
        add = self.graph.add
        product = add("DynamicQuantizeMatMul", tokens, whole, scales, domain=RUNTIME_DOMAIN)
        return add("Add", add("Mul", product, token_scales), bias)
