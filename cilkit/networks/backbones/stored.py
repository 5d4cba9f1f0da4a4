"""A stored backbone that learnt in int8, for a stage that goes on with it."""

from torch import Tensor, nn

from cilkit.features.extractor import Extractor
from cilkit.networks.backbones.base import Backbone


class Int8Backbone(Backbone):
    """It has no network in torch. Its `engine` gives the features, and stores the weights."""

    def __init__(self, engine: Extractor) -> None:
        super().__init__(nn.Module(), engine.spec, engine.preprocessing)
        self.engine: Extractor = engine

    def forward(self, batch: Tensor) -> Tensor:
        raise NotImplementedError("Run its engine.")

    def parameter_count(self) -> int:
        return self.engine.parameters
