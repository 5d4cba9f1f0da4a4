"""The backbone of data that is feature vectors already. It passes them on as they are."""

from torch import Tensor, nn

from cilkit.networks.backbones.base import Backbone, Spec
from cilkit.settings.schemas import Network


def create(model: str, options: Network, data_size: int) -> Backbone:
    """A backbone for vectors that are `data_size` wide."""
    return Backbone(nn.Identity(), {"name": model, "width": data_size}, None)


def restore(spec: Spec, preprocessing: None, weights: dict[str, Tensor]) -> Backbone:
    """The backbone of a stored model. It has no preprocessing and no weights."""
    return Backbone(nn.Identity(), {"name": spec["name"], "width": spec["width"]}, None)
