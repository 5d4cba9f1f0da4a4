"""The backbones `best` and `fast`. `cilkit.settings.backbones` says what they stand for.

Their spec is that of an `hf:` backbone with `readouts`, and `resolved` names the checkpoint. So a
stored model does not change when an alias does.
"""

from dataclasses import asdict, replace

from torch import Tensor

from cilkit.data.preprocessing import Preprocessing
from cilkit.features.checkpoints import announce
from cilkit.networks.backbones import hf_models
from cilkit.networks.backbones.base import Backbone, Spec
from cilkit.settings.backbones import ALIASES, FAMILIES
from cilkit.settings.schemas import Network


def create(model: str, options: Network, data_size: int) -> Backbone:
    alias = ALIASES[model]
    announce(model)
    checkpoint = FAMILIES["hf"].model_name(alias.checkpoint)
    backbone = hf_models.create(
        checkpoint, replace(options, fit=options.fit or alias.fit), data_size
    )
    assert backbone.preprocessing is not None
    if options.fit is None:
        backbone.preprocessing = backbone.preprocessing.with_options(fit=alias.fit)
    backbone.spec["resolved"] = alias.checkpoint
    backbone.spec["readouts"] = [asdict(readout) for readout in alias.read_with(options.peaks)]
    return backbone


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    return hf_models.restore(spec, preprocessing, weights)
