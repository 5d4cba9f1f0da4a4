"""An imported transformers classifier, less its output layer.

Classifiers pool and normalise in their own ways, which the bare model does not repeat. So the whole
network is kept, and its "logits" are the features. The spec has the `config`, the name of the
`output_layer`, and `bgr` if the network takes blue first.
"""

from typing import Any

import transformers
from torch import Tensor, nn

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.networks.backbones import hf_checkpoints
from cilkit.networks.backbones.base import Backbone, Spec


class Headless(Backbone):
    network: Any

    def standardise(self, batch: Tensor) -> Tensor:
        pixels = super().standardise(batch)
        return pixels.flip(1) if self.spec.get("bgr") else pixels

    def embed(self, pixels: Tensor) -> Tensor:
        return self.network(pixel_values=pixels).logits

    def weights(self) -> dict[str, Tensor]:
        return hf_checkpoints.checkpoint_weights(self.network)


def classifier_class(config: Any) -> Any:
    """transformers' image classifier for this config, or None if it has none."""
    kinds = transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING.get(type(config), ())
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    saved = [kind for kind in kinds if kind.__name__ in (config.architectures or ())]
    return next(iter(saved or kinds), None)


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    """A stored backbone."""
    config = transformers.AutoConfig.for_model(**spec["config"])
    loaded = hf_checkpoints.load_as(classifier_class(config), config, weights)
    layer = spec["output_layer"]
    if missing := [name for name in loaded.missing if not name.startswith(f"{layer}.")]:
        raise InputError(
            f"transformers {transformers.__version__} finds no stored weights for {len(missing)} "
            f"tensors of the model. Install the release that it was made with, "
            f"{spec['config'].get('transformers_version')}."
        )
    loaded.network.set_submodule(layer, nn.Identity())
    return Headless(loaded.network, spec, preprocessing)
