from pathlib import Path

import onnx
import pytest
from support import blobs, cilkit, refused, save_vectors

from cilkit.jobs.exporting import onnx_file as onnx_export
from cilkit.networks.exporting import onnx_graph
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.store import load_learner
from cilkit.storage.artifact import Artifact


@pytest.fixture
def large_head():
    """A model with no backbone weights, whose head has four covariances of 64 × 64."""
    vectors = save_vectors("v.npz", *blobs(0, width=64))
    cilkit(f"slda-stream --data {vectors} --head sqda --out m")
    return Path("m")


@pytest.mark.parametrize("fixture", ["large_head", "shop"])
def test_the_weights_are_counted_as_the_graph_holds_them(fixture, request, capsys):
    model = Artifact.open(request.getfixturevalue(fixture))
    learner = load_learner(model, Runtime.choose("cpu", "fp32"))
    graph = onnx_graph.convert(learner).graph
    held = sum(onnx.numpy_helper.to_array(weight).nbytes for weight in graph.initializer)
    assert onnx_graph.weight_bytes(learner) == pytest.approx(held, rel=0.05)
    assert capsys.readouterr().out == ""


def test_a_head_past_the_size_limit_is_refused_before_it_is_converted(large_head, monkeypatch):
    monkeypatch.setattr(onnx_export, "_MAX_BYTES", 4 * 64 * 64 * 4)
    monkeypatch.setattr(onnx_graph, "convert", None)
    message = refused(f"export --model {large_head}")
    assert "over the 2 GiB" in message and "--head slda" in message
