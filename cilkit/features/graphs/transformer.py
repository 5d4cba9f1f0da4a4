"""The layers of a transformer, as ONNX operators: in plain float32, or quickly in 8 bits.

They are written by hand, in a second. An exporter would need torch, and a minute.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cilkit.features.graphs.builder import RUNTIME_DOMAIN, Builder, Operand, integers, number

Layer = tuple[np.ndarray, np.ndarray]  # a weight and a bias

# Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit weights would overflow.
_LARGEST_WEIGHT = 63
_TINY = number(1e-12)


@dataclass(frozen=True)
class _Names:
    """What a family's checkpoints call the parts of a block."""

    blocks: str
    norms: tuple[str, str]
    query_key_value: tuple[str, str, str]
    attention_output: str


_SIGLIP = _Names(
    blocks="encoder.layers",
    norms=("layer_norm1", "layer_norm2"),
    query_key_value=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    attention_output="self_attn.out_proj",
)
_DINOV2 = _Names(
    blocks="encoder.layer",
    norms=("norm1", "norm2"),
    query_key_value=(
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
    ),
    attention_output="attention.output.dense",
)


class Transformer:
    """Its methods take and give the names of values. Tokens have the shape (batch, count, width).

    `config` and `weights` are those of one tower, as a checkpoint names them.
    """

    def __init__(
        self, graph: Builder, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]
    ) -> None:
        self.graph = graph
        self.config = config
        self.weights = weights
        self._names = _DINOV2 if config["model_type"] == "dinov2" else _SIGLIP

    def blocks(self, tokens: str, count: int | None = None) -> list[str]:
        """The tokens as they are given, and after each block, or each of the first `count`."""
        after_block = [tokens]
        for index in range(count or self.config["num_hidden_layers"]):
            after_block.append(self._block(after_block[-1], f"{self._names.blocks}.{index}"))
        return after_block

    def _block(self, tokens: str, block: str) -> str:
        names = self._names
        normed = self.norm(tokens, f"{block}.{names.norms[0]}")
        layers = [self.layer(f"{block}.{name}") for name in names.query_key_value]
        attended = self.attention(*self.linears(normed, layers))
        output = self.layer(f"{block}.{names.attention_output}", f"{block}.layer_scale1")
        tokens = self.graph.add("Add", tokens, self.linear(attended, output))
        normed_again = self.norm(tokens, f"{block}.{names.norms[1]}")
        return self.graph.add("Add", tokens, self.perceptron(normed_again, block))

    def perceptron(self, tokens: str, block: str) -> str:
        active = self._gelu(self.linear(tokens, self.layer(f"{block}.mlp.fc1")))
        return self.linear(active, self.layer(f"{block}.mlp.fc2", f"{block}.layer_scale2"))

    def norm(self, tokens: str, name: str) -> str:
        epsilon = self.config["layer_norm_eps"]
        return self.graph.add("LayerNormalization", tokens, *self.layer(name), epsilon=epsilon)

    def layer(self, name: str, layer_scale: str = "") -> Layer:
        """DINOv2 scales some layers' outputs, which is folded into the weight and the bias."""
        weight = self.weights[f"{name}.weight"]
        bias = self.weights[f"{name}.bias"]
        scale = self.weights.get(f"{layer_scale}.lambda1")
        return (weight, bias) if scale is None else (scale[:, None] * weight, scale * bias)

    def linear(self, tokens: str, layer: Layer) -> str:
        return self.linears(tokens, [layer])[0]

    def linears(self, tokens: str, layers: list[Layer]) -> list[str]:
        """The output of each layer for the same tokens."""
        add = self.graph.add
        return [add("Add", add("MatMul", tokens, weight.T), bias) for weight, bias in layers]

    def attention(self, query: Operand, key: str, value: str) -> str:
        add = self.graph.add
        heads = self.config["num_attention_heads"]
        width = self.config["hidden_size"]

        def by_head(tokens: Operand, axes: list[int]) -> str:
            parted = add("Reshape", tokens, integers(0, 0, heads, width // heads))
            return add("Transpose", parted, perm=axes)

        scores = add("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
        shares = add("Softmax", add("Mul", scores, number((width // heads) ** -0.5)))
        mixed = add("MatMul", shares, by_head(value, [0, 2, 1, 3]))
        return add("Reshape", add("Transpose", mixed, perm=[0, 2, 1, 3]), integers(0, 0, width))

    def _gelu(self, values: str) -> str:
        add = self.graph.add
        if self.config["hidden_act"] == "gelu":
            curve = add("Erf", add("Div", values, number(2**0.5)))
        else:  # "gelu_pytorch_tanh"
            cubes = add("Mul", values, add("Mul", values, values))
            bent = add("Add", values, add("Mul", cubes, number(0.044715)))
            curve = add("Tanh", add("Mul", bent, number((2 / np.pi) ** 0.5)))
        return add("Mul", add("Mul", values, number(0.5)), add("Add", curve, number(1)))


class Int8Transformer(Transformer):
    """Its matrix products are of 8-bit integers, and it uses operators of onnxruntime's own."""

    def linears(self, tokens: str, layers: list[Layer]) -> list[str]:
        add = self.graph.add
        # A few tokens are far larger than the rest, and one scale for all would round those away.
        token_scales = add("Add", add("ReduceMax", add("Abs", tokens), integers(2)), _TINY)
        scaled = add("Div", tokens, token_scales)
        outputs = []
        for weight, bias in layers:
            scales = np.abs(weight).max(1) / _LARGEST_WEIGHT + _TINY
            whole = np.rint(weight.T / scales).astype(np.int8)
            product = add("DynamicQuantizeMatMul", scaled, whole, scales, domain=RUNTIME_DOMAIN)
            outputs.append(add("Add", add("Mul", product, token_scales), bias))
        return outputs

    def attention(self, query: Operand, key: str, value: str) -> str:
        heads = self.config["num_attention_heads"]
        return self.graph.add(
            "MultiHeadAttention", query, key, value, domain=RUNTIME_DOMAIN, num_heads=heads
        )

    def _gelu(self, values: str) -> str:
        operator = "Gelu" if self.config["hidden_act"] == "gelu" else "FastGelu"
        return self.graph.add(operator, values, domain=RUNTIME_DOMAIN)
