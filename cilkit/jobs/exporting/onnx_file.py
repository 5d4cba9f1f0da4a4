"""`cilkit export` to ONNX."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cilkit.errors import InputError, unknown
from cilkit.features.engine import recorded_fingerprint
from cilkit.features.graphs import framing, shrinking
from cilkit.jobs.exporting import finder_graph
from cilkit.jobs.exporting.check import Check, check_on_photos
from cilkit.jobs.exporting.graph import finished, graph_of, largest_error
from cilkit.model.head_graphs import FEATURES
from cilkit.model.model import Model, load
from cilkit.model.promise import LAPSED
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import Artifact
from cilkit.storage.files import check_new_file, write_file

log = logging.getLogger(__name__)
_MAX_BYTES = 2**31 - 2**24  # one protobuf message, less 16 MiB for the graph itself
_PRECISIONS = ("fp32", "int8")
_PRODUCER = "cilkit"


@dataclass(frozen=True)
class OnnxOptions:
    precision: str = "fp32"
    resize_inside: bool = False
    data: Path | None = None  # images on which to compare the file with the model
    find: bool = False

    def __post_init__(self) -> None:
        if self.find and (self.precision != "fp32" or self.data):
            raise InputError("--precision and --data are for whole photos, not --find. Drop them.")
        if self.precision not in _PRECISIONS:
            raise unknown("precision", self.precision, _PRECISIONS)
        if self.precision == "int8" and self.data is None:
            raise InputError(
                "int8 can change answers, so it must be checked on photos like those that it will "
                "get. Add --data with a folder of them. They need no labels."
            )


def export_onnx(artifact: Artifact, out: Path, force: bool, options: OnnxOptions) -> Check | None:
    """Write the file, and its facts beside it. Returns the comparison on `options.data`."""
    check_new_file(out, ".onnx", force)
    precision = "auto" if recorded_fingerprint(artifact.model) else "fp32"
    model = load(artifact, RunOptions(device="cpu", precision=precision))
    preprocessing = model.extractor.preprocessing
    if options.resize_inside and preprocessing is None:
        raise InputError(f"{artifact.path} takes vectors, not images. Drop --resize-inside.")
    inputs = model.read([options.data]) if options.data else None
    finder = finder_graph.finder_to_export(model) if options.find else None
    if model.scene_count and not finder:
        log.warning("This file names whole photos. To export the finder of objects, add --find.")
    _check_size(model)

    log.info("Converting to ONNX.")
    whole = graph_of(model)
    error = largest_error(whole, model)
    confidence = model.state.head.confidence
    facts: dict[str, Any] = {
        "classes": model.classes,
        "preprocessing": preprocessing.to_json() if preprocessing else None,
        "beta": model.state.steps[-1].beta,
        "threshold": confidence.threshold if confidence else None,
    }
    if model.promise:
        facts["promise"] = model.promise
    elif model.state.pledge:
        log.warning(LAPSED)
    graph = finished(whole, facts)
    log.info("onnxruntime gives the same answers, to within %.0e of their size.", error)
    if options.precision == "int8":
        shrinking.shrink(whole, FEATURES)
        full_size = len(graph)
        graph = finished(whole, facts)
        log.info("In int8 it takes %.1f MB, from %.1f.", len(graph) / 1e6, full_size / 1e6)
    if preprocessing and (options.resize_inside or finder):
        if finder:
            whole = finder_graph.finding_graph(model, finder, whole)
            facts["finder"] = finder_graph.facts_of(model, finder)
        else:
            framing.take_whole_photos(whole, preprocessing)
        facts["preprocessing"] = {"inside": True} | {
            key: value
            for key, value in preprocessing.to_json().items()
            if key in ("pixel_range", "ground")  # the client decodes, and needs these
        }
        graph = finished(whole, facts)

    if finder:
        finder_graph.check_runs(graph)
    check = check_on_photos(graph, model, inputs) if inputs else None
    write_file(out, graph, replace=force)
    _write_facts(out.with_suffix(".json"), facts)
    return check


def _write_facts(file: Path, facts: dict[str, Any]) -> None:
    """An earlier export's file is replaced, since it would give the new graph wrong names."""
    text = json.dumps({"producer": _PRODUCER, **facts}, indent=1)
    opening = text[: text.index(",")].encode()
    if file.exists() and not (file.is_file() and file.read_bytes().startswith(opening)):
        log.warning("%s is no export's, so it stays. The class names are in the metadata.", file)
        return
    write_file(file, f"{text}\n".encode())


def _check_size(model: Model) -> None:
    backbone_size = 4 * model.extractor.parameters
    size = backbone_size + model.state.head.onnx_bytes()
    if size <= _MAX_BYTES:
        return
    if backbone_size > size / 2:
        remedy = "Most of it is the backbone: use a smaller one."
    else:
        remedy = "Most of it is the head: use fewer classes, or slda-stream with --head slda."
    raise InputError(
        f"{model.name} has {size / 2**30:,.2f} GiB of weights. With its graph, that is over the "
        f"2 GiB of an ONNX file. {remedy}"
    )
