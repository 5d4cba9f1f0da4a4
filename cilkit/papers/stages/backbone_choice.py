"""A new model's backbone."""

from cilkit.data.catalog import Catalog
from cilkit.errors import InputError
from cilkit.networks import backbones
from cilkit.networks.backbones import Backbone
from cilkit.settings.schemas import Network, Values


def new_backbone(network: Network, catalog: Catalog | None, overrides: Values) -> Backbone:
    """The backbone for this data. `overrides` are the user's settings."""
    if catalog is None:  # it starts from words
        return backbones.create(network, 32)
    if catalog.vector_width is None:
        return backbones.create(network, catalog.side or 32)
    if "backbone" in overrides:
        raise InputError(f"{catalog.name} holds ready vectors, which need no backbone. Drop it.")
    return backbones.for_vectors(catalog.vector_width)
