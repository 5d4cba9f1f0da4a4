"""Features from several blocks of a vision transformer, side by side."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from cilkit.settings.backbones import Readout

_FINAL_NORMS = ("layernorm", "post_layernorm")  # DINOv2's name, and SigLIP's
_POOLINGS: dict[str, Callable[[Tensor, int], Tensor]] = {
    "patch mean": torch.mean,
    "patch max": torch.amax,
    "patch min": torch.amin,
}


def read_out(network: Any, output: Any, readouts: list[Readout]) -> Tensor:
    """Each readout at the length of its weight, and all of them together at unit length.

    `output` is that of a transformers `network` that was asked for its hidden states.
    """
    parts = [
        readout.weight * normalize(_read(network, output, readout).float()) for readout in readouts
    ]
    length = sum(readout.weight**2 for readout in readouts) ** 0.5
    return torch.cat(parts, 1) / length


def _read(network: Any, output: Any, readout: Readout) -> Tensor:
    if readout.source == "pooled":
        return output.pooler_output
    # A block's raw tokens have a few huge channels, which the final norm evens out.
    tokens = _final_norm(network)(output.hidden_states[readout.block].float())
    if readout.source == "class token":
        return tokens[:, 0]
    has_class_token = any("cls_token" in name for name, _ in network.named_parameters())
    patches = tokens[:, 1:] if has_class_token else tokens
    return _POOLINGS[readout.source](patches, 1)


def _final_norm(network: Any) -> nn.Module:
    norms = [
        (name.count("."), module)
        for name, module in network.named_modules()
        if name.rpartition(".")[2] in _FINAL_NORMS
    ]
    _, outermost = min(norms, key=lambda entry: entry[0])
    return outermost
