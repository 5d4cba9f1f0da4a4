"""`torchvision:` backbones, which only `import` makes.

Their spec has the `architecture`, the `arguments` of its constructor, and the name of the
`output_layer` that was taken out.
"""

from torch import Tensor, nn
from torchvision import models

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError, unknown
from cilkit.networks.backbones.base import Backbone, Spec

_ARGUMENTS = {"image_size", "aux_logits", "init_weights", "transform_input"}  # none reads a file


def check_architecture(architecture: str) -> None:
    known = models.list_models(models)
    if architecture not in known:
        raise unknown("torchvision architecture", architecture, known)


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    """A stored backbone."""
    check_architecture(spec["architecture"])
    if not _ARGUMENTS.issuperset(spec["arguments"]):
        raise InputError("The manifest's backbone points outside its folder. Restore a copy.")
    network = models.get_model(spec["architecture"], **spec["arguments"])
    network.set_submodule(spec["output_layer"], nn.Identity())
    network.load_state_dict(weights)
    return Backbone(network, spec, preprocessing)
