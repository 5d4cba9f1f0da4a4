"""The int8 engine as an `Extractor`."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import torch
from torch import Tensor

from cilkit import __version__
from cilkit.features.engine import ENGINE, PRECISION, Engine, engine_for
from cilkit.features.identity import Identity
from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.training.images import ImageSet
from cilkit.runtime.threads import thread_count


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
    def _engine(self) -> Engine:
        return engine_for(self.identity.backbone, partial(graph_of, self.learner.backbone))

    def __call__(self, images: ImageSet) -> Tensor:
        if images.files is None:
            frames = list(images.load().permute(0, 2, 3, 1).contiguous().numpy())
        else:
            assert self.learner.backbone.preprocessing is not None
            files = [images.files[row] for row in images.rows.tolist()]
            with ThreadPoolExecutor(thread_count()) as pool:
                frames = list(pool.map(self.learner.backbone.preprocessing.frame, files))
        return torch.from_numpy(self._engine.embed(frames))


def graph_of(backbone: Backbone) -> bytes:
    from cilkit.features.graphs.vision import vision_graph  # a prepared graph needs no onnx

    assert backbone.preprocessing is not None
    weights = {name: tensor.numpy() for name, tensor in backbone.weights().items()}
    graph = vision_graph(backbone.spec, backbone.preprocessing, weights, in_int8=True)
    return bytes(graph.SerializeToString())
