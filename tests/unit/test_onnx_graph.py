from pathlib import Path

import onnx
import pytest
from support import blobs, cilkit, refused, save_vectors

from cilkit import api
from cilkit.jobs.exporting import onnx_file as onnx_export
from cilkit.networks.exporting import onnx_graph


@pytest.fixture
def large_head():
    """A model with no backbone weights, whose head has four covariances of 64 × 64."""
    vectors = save_vectors("v.npz", *blobs(0, width=64))
    cilkit(f"slda-stream --data {vectors} --head sqda --out m")
    return Path("m")


def test_the_weights_are_counted_as_the_graph_holds_them(large_head, capsys):
    head = api.load(large_head).state.head
    weights = head.onnx_graph().graph.initializer
    held = sum(onnx.numpy_helper.to_array(weight).nbytes for weight in weights)
    assert head.onnx_bytes() == pytest.approx(held, rel=0.05)
    assert capsys.readouterr().out == ""


def test_a_head_past_the_size_limit_is_refused_before_it_is_converted(large_head, monkeypatch):
    monkeypatch.setattr(onnx_export, "_MAX_BYTES", 4 * 64 * 64 * 4)
    monkeypatch.setattr(onnx_graph, "convert", None)
    message = refused(f"export --model {large_head}")
    assert "over the 2 GiB" in message and "--head slda" in message
