"""Resizing and cropping inside an ONNX graph, as `Preprocessing` does them outside."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from cilkit.data.preprocessing import PADDING_GREY, Preprocessing
from cilkit.features.graphs.builder import Builder, integers, number

WHOLE_PHOTOS = "photos"  # not "images", so that a client which resizes them itself fails at once

_SMOOTH = {"antialias": 1, "exclude_outside": 1}
_FILTERS: dict[str, dict[str, Any]] = {
    "bilinear": {"mode": "linear", **_SMOOTH},
    "bicubic": {"mode": "cubic", "cubic_coeff_a": -0.5, **_SMOOTH},
    "nearest": {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"},
    "nearest-exact": {"nearest_mode": "round_prefer_ceil"},
}


def take_whole_photos(model: onnx.ModelProto, preprocessing: Preprocessing) -> None:
    """Give the graph an input of uint8 (batch, height, width, 3) at any size."""
    graph = model.graph
    builder = Builder("framing")
    add = builder.add
    shape = add("Shape", WHOLE_PHOTOS)
    sides = add("Cast", add("Gather", shape, integers(1, 2)), to=TensorProto.FLOAT)
    frame = np.array(preprocessing.size, np.float32)
    resized_sides = _resized(builder, sides, preprocessing)

    channels_first = add("Transpose", WHOLE_PHOTOS, perm=[0, 3, 1, 2])
    levels = add("Cast", channels_first, to=TensorProto.FLOAT)
    whole_sides = add("Cast", resized_sides, to=TensorProto.INT64)
    sizes = add("Concat", add("Gather", shape, integers(0, 3)), whole_sides, axis=0)
    resized = add("Resize", levels, "", "", sizes, **_FILTERS[preprocessing.interpolation])

    # A margin below zero crops.
    is_padded = preprocessing.fit == "pad"
    margins = add("Sub", frame, resized_sides)
    before = add("Floor" if is_padded else "Round", add("Div", margins, number(2)))
    none = np.zeros(2, np.float32)  # for the batch and the channels
    pads = add("Concat", none, before, none, add("Sub", margins, before), axis=0)
    background = number(PADDING_GREY if is_padded else 0)
    framed = add("Pad", resized, add("Cast", pads, to=TensorProto.INT64), background)
    rounded = add("Clip", add("Round", framed), number(0), number(255))
    pixels = add("Cast", rounded, to=TensorProto.UINT8)
    add("Transpose", pixels, perm=[0, 2, 3, 1], output=graph.input[0].name)

    nodes = [*builder.nodes, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
    graph.initializer.extend(builder.constants)
    any_size: list[str | int] = ["batch", "height", "width", 3]
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info(WHOLE_PHOTOS, TensorProto.UINT8, any_size)
    )


def _resized(builder: Builder, sides: str, preprocessing: Preprocessing) -> str:
    """The height and the width before cropping or padding."""
    add = builder.add
    resize = np.array(preprocessing.resize, np.float32)
    if preprocessing.fit == "pad":
        scale = add("ReduceMin", add("Div", np.array(preprocessing.size, np.float32), sides))
        return add("Max", add("Round", add("Mul", sides, scale)), number(1))
    if len(resize) == 2:
        return add("Identity", resize)
    return add("Floor", add("Div", add("Mul", sides, resize), add("ReduceMin", sides)))
