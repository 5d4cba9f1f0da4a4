"""The backbones `best` and `fast`. `cilkit.settings.backbones` says what they stand for.

Their spec is that of an `hf:` backbone with `readouts`, and `resolved` names the checkpoint. So a
stored model does not change when an alias does.
"""

import logging
from dataclasses import asdict, replace

from torch import Tensor

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks.backbones import hf_models
from cilkit.networks.backbones.base import Backbone, Spec
from cilkit.settings.backbones import ALIASES, FAMILIES
from cilkit.settings.schemas import Network

log = logging.getLogger(__name__)


def create(model: str, options: Network, data_size: int) -> Backbone:
    alias = ALIASES[model]
    others = [
        f"--backbone {name} is {other.cost}." for name, other in ALIASES.items() if name != model
    ]
    log.info("The backbone %s is %s: %s. %s", model, alias.checkpoint, alias.cost, " ".join(others))

    checkpoint = FAMILIES["hf"].model_name(alias.checkpoint)
    backbone = hf_models.create(
        checkpoint, replace(options, fit=options.fit or alias.fit), data_size
    )
    assert backbone.preprocessing is not None
    if options.fit is None:
        backbone.preprocessing = backbone.preprocessing.with_options(fit=alias.fit)
    backbone.spec["resolved"] = alias.checkpoint
    backbone.spec["readouts"] = [asdict(readout) for readout in alias.readouts]
    return backbone


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    return hf_models.restore(spec, preprocessing, weights)
