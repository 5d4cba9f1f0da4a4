"""A model as one ONNX graph that finds and names the objects in a photo, or in a tile of one."""

import hashlib
import logging
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import ExportError, InputError, listing
from cilkit.features.engine import open_session
from cilkit.features.graphs.builder import Builder, integers, number
from cilkit.features.graphs.framing import WHOLE_PHOTOS, take_whole_photos
from cilkit.model.model import Model
from cilkit.model.regions.finder import Finder, finder_of
from cilkit.model.regions.finding import boxed_labels, usual_threshold
from cilkit.model.regions.graph import FinderGraph

log = logging.getLogger(__name__)
_LEAST_SHARED_BYTES = 4096


def finder_to_export(model: Model) -> Finder:
    model.check_can_find()
    finder = finder_of(model.state.history.scenes)
    if finder is None:
        raise InputError(
            f"{model.name} has learnt no scene, so it has no finder to export. Learn some with "
            "--boxes, or drop --find."
        )
    if unboxed := np.delete(np.array(model.classes, object), boxed_labels(model.state)).tolist():
        log.warning(
            "No scene has shown %s. The file finds those only where they look like boxed objects.",
            listing(unboxed),
        )
    return finder


def facts_of(model: Model, finder: Finder) -> dict[str, Any]:
    """What a client needs to tile a large photo, and to join the tiles' objects."""
    describer = model.describer()
    side, zoom = finder.finest.tolist()
    overlap = describer.constants.most_overlap
    return {"tile_side": side, "zoom": zoom, "frame": describer.side, "most_overlap": overlap}


def finding_graph(model: Model, finder: Finder, classifier: onnx.ModelProto) -> onnx.ModelProto:
    """`classifier` is the model's own graph, which names each crop."""
    describer = model.describer()
    graph = Builder("finder")
    add = graph.add
    search = FinderGraph(graph, finder, describer)

    patches = describer.reader.onnx_graph()
    take_whole_photos(patches, Preprocessing(describer.reader.size, describer.reader.size))
    [tokens] = _inlined(graph, patches, "patches/", WHOLE_PHOTOS)
    in_patches, log_odds, votes = search.candidates(tokens, model.min_confidence)
    sides = add("Gather", add("Shape", WHOLE_PHOTOS), integers(2, 1, 2, 1))
    sides = add("Cast", sides, to=TensorProto.FLOAT)
    boxes = add("Mul", in_patches, add("Div", sides, number(describer.constants.grid)))

    assert model.extractor.preprocessing is not None
    crops = _crops(graph, boxes, sides, model.extractor.preprocessing)
    _, familiarity, logits, *_ = _inlined(graph, classifier, "naming/", crops)
    columns = boxed_labels(model.state)[:, None] == np.arange(len(model.classes))
    probabilities = search.probabilities(logits, votes, columns.astype(np.float32))
    chances = search.chances(log_odds, familiarity, usual_threshold(model.state))
    confidences = add("Mul", chances, add("ReduceMax", probabilities, integers(1), keepdims=0))

    results = {
        "boxes": (boxes, TensorProto.FLOAT, ["objects", 4]),
        "labels": (
            add("ArgMax", probabilities, axis=1, keepdims=0),
            TensorProto.INT64,
            ["objects"],
        ),
        "confidences": (confidences, TensorProto.FLOAT, ["objects"]),
    }
    is_listed = add("GreaterOrEqual", confidences, number(model.min_confidence))
    outputs = []
    for name, (value, kind, shape) in results.items():
        add("Compress", value, is_listed, axis=0, output=name)
        outputs.append(helper.make_tensor_value_info(name, kind, shape))  # type: ignore[arg-type]
    photo = helper.make_tensor_value_info(
        WHOLE_PHOTOS, TensorProto.UINT8, [1, "height", "width", 3]
    )
    whole = graph.model(photo, outputs[0])
    whole.graph.output.extend(outputs[1:])
    _share_equal_weights(whole.graph)
    return whole


def check_runs(graph: bytes) -> None:
    noise = np.random.default_rng(0).integers(256, size=(1, 48, 64, 3), dtype=np.uint8)
    if not all(
        np.isfinite(out).all() for out in open_session(graph).run(None, {WHOLE_PHOTOS: noise})
    ):
        raise ExportError("The graph gives boxes or confidences that are no numbers.")


def _crops(graph: Builder, boxes: str, sides: str, preprocessing: Preprocessing) -> str:
    """A frame of each box, which is made at least a pixel wide and high."""
    add = graph.add
    edges = add("Round", boxes)
    last = add("Sub", add("Gather", sides, integers(1, 0)), number(1))
    starts = add("Min", add("Gather", edges, integers(1, 0), axis=1), last)
    ends = add("Max", add("Gather", edges, integers(3, 2), axis=1), add("Add", starts, number(1)))

    def described(name: str, kind: int, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, shape)

    frames = (1, *preprocessing.size, 3)
    framer = Builder("frame")
    framed = described(framer.add("Identity", "given"), TensorProto.UINT8, *frames)
    framing = framer.model(described("given", TensorProto.UINT8, *frames), framed)
    take_whole_photos(framing, preprocessing)

    body = Builder("crop")
    crop = body.add("Slice", WHOLE_PHOTOS, "crop_start", "crop_end", integers(1, 2))
    frame = body.add("Squeeze", _inlined(body, framing, "crop/", crop)[0], integers(0))
    corners = [described(name, TensorProto.INT64, 2) for name in ("crop_start", "crop_end")]
    result = described(frame, TensorProto.UINT8, *frames[1:])
    loop = helper.make_graph(body.nodes, "crop", corners, [result], body.constants)
    whole = [add("Cast", corner, to=TensorProto.INT64) for corner in (starts, ends)]
    return add("Scan", *whole, body=loop, num_scan_inputs=2)


def _inlined(graph: Builder, model: onnx.ModelProto, prefix: str, given: str) -> list[str]:
    """Add a model's nodes, and return the names of its outputs."""
    inner = compose.add_prefix(model, prefix, inplace=True).graph
    graph.add("Identity", given, output=inner.input[0].name)
    graph.nodes.extend(inner.node)
    graph.constants.extend(inner.initializer)
    return [output.name for output in inner.output]


def _share_equal_weights(graph: onnx.GraphProto) -> None:
    """The backbone is in it twice: for the patches, and for the crops."""
    first: dict[object, str] = {}
    renamed = {}
    for weight in graph.initializer:
        if len(content := weight.raw_data) >= _LEAST_SHARED_BYTES:
            key = (tuple(weight.dims), weight.data_type, hashlib.sha256(content).digest())
            renamed[weight.name] = first.setdefault(key, weight.name)
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    for place, weight in reversed(list(enumerate(graph.initializer))):
        if renamed.get(weight.name, weight.name) != weight.name:
            del graph.initializer[place]
