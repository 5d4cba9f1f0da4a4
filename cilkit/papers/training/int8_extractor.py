"""The int8 engine as an `Extractor`."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from cilkit import __version__
from cilkit.errors import InputError
from cilkit.features.engine import ENGINE, PRECISION, Engine
from cilkit.features.identity import Identity
from cilkit.networks.backbones import Backbone
from cilkit.networks.backbones.checks import smooth_pictures
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.training.images import ImageSet
from cilkit.storage import prepared

_LEAST_LIKENESS = 0.9  # rounding leaves this picture over 0.99, and a wrong graph far less


class Int8Extractor:
    waits_for_loading = False  # even beside a GPU, the engine decodes the files itself

    def __init__(self, learner: Learner, runtime: Runtime) -> None:
        self.learner = learner
        self.runtime = runtime

    @property
    def batch_size(self) -> int:
        return self.learner.batch_size

    @cached_property
    def identity(self) -> Identity:
        return Identity(ENGINE, self.learner.backbone.fingerprint(), "cpu", PRECISION, __version__)

    @cached_property
    def graph(self) -> bytes:
        backbone = self.learner.backbone
        return prepared.kept("graph", self.identity.backbone, lambda: checked_graph(backbone))

    @cached_property
    def _engine(self) -> Engine:
        assert self.learner.backbone.preprocessing is not None
        return Engine(self.graph, self.learner.backbone.preprocessing)

    def __call__(self, images: ImageSet) -> Tensor:
        if images.files is None:
            return _embed_batch(self._engine, images.load())
        files = [images.files[row] for row in images.rows.tolist()]
        return torch.from_numpy(self._engine.embed(files))


def _embed_batch(engine: Engine, batch: Tensor) -> Tensor:
    return torch.from_numpy(engine.embed(list(batch.permute(0, 2, 3, 1).contiguous().numpy())))


@torch.no_grad()
def checked_graph(backbone: Backbone) -> bytes:
    """The backbone's graph, once it has given a trial picture the features that torch gives."""
    from cilkit.features.graphs.vision import build_graph  # a cached graph needs no onnx

    backbone = backbone.built()
    assert backbone.preprocessing is not None
    graph = build_graph(backbone)
    picture = smooth_pictures(backbone.preprocessing.size, 1)
    ours = _embed_batch(Engine(graph, backbone.preprocessing), picture)
    likeness = float(cosine_similarity(ours, backbone.describe(picture)))
    if not likeness >= _LEAST_LIKENESS:  # so that NaN fails too
        raise InputError(
            f"In 8 bits, {backbone.spec['name']} gives other features than it should, with a "
            f"cosine of {likeness:.2f}. Add --precision fp32."
        )
    return graph
