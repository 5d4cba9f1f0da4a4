"""A timm classifier: from the hub, from a folder, or an architecture with a weights file."""

import json
import logging
import re
import sys
from collections.abc import Mapping
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import timm
from timm.data import create_transform, resolve_data_config
from torch import nn

from cilkit.errors import InputError, unknown
from cilkit.features.downloads import checkpoint_file
from cilkit.networks.backbones import checks, timm_models
from cilkit.networks.backbones.base import Spec
from cilkit.networks.classifiers import views
from cilkit.networks.classifiers.base import Original, check_single_label, is_grey, no_head
from cilkit.networks.classifiers.weights_files import State, WeightsFile, input_channels
from cilkit.settings.importing import Source, View

log = logging.getLogger(__name__)

# timm's key for each of ours.
_VIEW_KEYS = {"image_size": "input_size", "mean": "mean", "std": "std"}
# The constructor's argument for each flag of timm's training script.
_NETWORK_KEYS = {"gp": "global_pool", "bn_eps": "bn_eps"}
# What timm's modules call the function that brings older checkpoints up to date.
_FILTERS = ("checkpoint_filter_fn", "_filter_fn", "_filter_torchvision_pretrained")
# Tensors that older checkpoints hold, and that no answer depends on.
_NOT_LEARNT = re.compile("attn_mask|relative_position_index|relative_coords|_idxs|mask_token")


def load(source: Source, model: str, view: View) -> Original:
    if source.weights:
        return _from_file(source, WeightsFile.read(source.weights), view)
    saved = _saved_config(model)
    check_single_label(source.name, saved)
    location, arguments = timm_models.source_and_arguments(model)
    network = _pretrained(source, location)
    if view.image_size and network.pretrained_cfg.get("fixed_input_size"):
        arguments["img_size"] = view.image_size
        network = _pretrained(source, location, img_size=view.image_size)

    own = saved.get("pretrained_cfg", saved) or network.pretrained_cfg
    recorded = [ours for ours, theirs in _VIEW_KEYS.items() if theirs in own]
    config = resolve_data_config(model=network)
    # As in timm, names at the top replace those in pretrained_cfg, where older releases kept them.
    with_names = {**network.pretrained_cfg, **saved, "pretrained_cfg": None}
    return _split(source, network, arguments, config, recorded, view, with_names)


def _saved_config(model: str) -> dict[str, Any]:
    """The checkpoint's config.json. A name that timm knows by itself needs none."""
    if Path(model).is_dir():
        return dict(json.loads(Path(model, "config.json").read_bytes()))
    if Path(model).is_file():
        raise InputError(f"{model} is a file. Write timm:ARCH --weights {model}.")
    if "/" in model or "@" in model:  # timm's own reader drops the keys that it ignores
        return dict(
            json.loads(checkpoint_file(timm_models.hub_name(model), "config.json").read_bytes())
        )
    return {}


def _pretrained(source: Source, location: str, **arguments: Any) -> Any:
    with timm_models.unfilled_weights() as unfilled:
        try:
            network = timm.create_model(location, pretrained=True, **arguments)
        except RuntimeError:
            if not unfilled:
                raise
    if unfilled:
        head = ("head.", "fc.", "classifier.")
        checks.check_complete(source.name, [name for name in unfilled if not name.startswith(head)])
        raise no_head(source.name)
    return network


def _from_file(source: Source, file: WeightsFile, view: View) -> Original:
    architecture = source.model
    if not timm.is_model(architecture) or "/" in architecture:
        raise unknown("timm architecture", architecture, timm.list_models())
    script = {key: value for key, value in file.arguments.items() if value}
    architecture = _as_trained(architecture, file)
    if isinstance(script.get("img_size"), int):
        script.setdefault("input_size", (3, script["img_size"], script["img_size"]))
    usual = timm.models.get_pretrained_cfg(architecture)
    usual = usual.to_dict() if usual else {}
    config = resolve_data_config(script, pretrained_cfg=usual)

    # Another activation or pooling has the same weights, so nothing else would show it.
    arguments = timm_models.storable(script.get("model_kwargs", {}))
    arguments.pop("in_chans", None)  # the weights tell
    if usual.get("fixed_input_size"):
        arguments["img_size"] = view.image_size or list(config["input_size"][1:])
    arguments |= {ours: script[flag] for flag, ours in _NETWORK_KEYS.items() if flag in script}
    spec: Spec = {
        "architecture": architecture.partition(".")[0],
        "arguments": arguments,
        "input_size": usual.get("input_size", config["input_size"]),
    }
    network = timm_models.build(spec, classes=2)
    layer = _output_layer(source, network)
    state = file.for_network(network, layer, partial(_updated, network))
    if (channels := input_channels(network, state)) != 3:
        arguments["in_chans"] = channels
    network = timm_models.build(spec, file.outputs(state, layer, network))
    file.fill(network, state)
    recorded = [ours for ours, theirs in _VIEW_KEYS.items() if theirs in script]
    return _split(source, network, arguments, config, recorded, view, file.content)


def _updated(network: Any, state: State) -> State:
    """By timm's own function for the architecture, unless that would change the answers.

    It is made for starting a training, so it may also resize a tensor or drop a layer.
    """
    wanted = network.state_dict()
    module = sys.modules[type(network).__module__]
    update = next((getattr(module, name) for name in _FILTERS if hasattr(module, name)), None)
    if update is None or all(name in wanted for name in state):
        return state
    takes_network = len(signature(update).parameters) > 1
    try:
        updated: State = update(dict(state), network) if takes_network else update(dict(state))
    except (LookupError, *checks.SIZE_ERRORS):
        return state  # which `fill` refuses, with the names that do not fit
    return updated if _learnt_values(updated) == _learnt_values(state) else state


def _learnt_values(state: State) -> int:
    return sum(tensor.numel() for name, tensor in state.items() if not _NOT_LEARNT.search(name))


def _as_trained(architecture: str, file: WeightsFile) -> str:
    """With the tag of the weights that the script started from, which have their own preprocessing.

    Some architectures, such as efficientnet_b0 and tf_efficientnet_b0, fit each other's weights.
    """
    trained = str(file.arguments.get("model")).rpartition("/")[2]
    if not timm.is_model(trained):
        return architecture
    if trained.partition(".")[0] != architecture.partition(".")[0]:
        log.warning(
            "%s says that it was trained as %s. If so, its answers as %s may be wrong: import it "
            "as timm:%s.",
            file.path,
            trained,
            architecture,
            trained,
        )
        return architecture
    has_known_tag = "." in trained and trained in timm.list_pretrained()
    return trained if has_known_tag and "." not in architecture else architecture


def _output_layer(source: Source, network: Any) -> str:
    """Its name. Of two, as a distilled model has, the first: the check of the logits refuses it."""
    classifier = network.get_classifier()
    classifier = classifier[0] if isinstance(classifier, tuple) else classifier
    layers = [part for part in classifier.modules() if isinstance(part, nn.Linear | nn.Conv2d)]
    if not layers:
        raise no_head(source.name)
    return str(next(name for name, part in network.named_modules() if part is layers[-1]))


def _split(
    source: Source,
    network: Any,
    arguments: dict[str, Any],
    config: dict[str, Any],
    recorded: list[str],
    view: View,
    saved: Mapping[Any, Any],
) -> Original:
    """The backbone is built as a stored one will be, so the check of the logits covers that."""
    grey = is_grey(source.name, arguments.get("in_chans", config["input_size"][0]))
    colours = {key: (tuple(config[key]) * 3)[:3] for key in ("mean", "std")}
    config = config | colours | {"input_size": (3, *config["input_size"][1:])}
    layer = network.get_submodule(_output_layer(source, network))
    own = timm_models.preprocessing_of(config)
    spec: Spec = {
        "architecture": network.pretrained_cfg["architecture"],
        "arguments": arguments,
        "input_size": list(network.pretrained_cfg["input_size"]),
    }
    if grey:
        spec |= {"arguments": {**arguments, "in_chans": 1}, "grey": True}
    body = timm_models.build(spec, classes=0)
    body.load_state_dict(network.state_dict(), strict=False)
    preprocessing = views.settled(source.name, own, view, recorded, grey)
    backbone = timm_models.Timm(body, spec, preprocessing)
    views.check_against_library(source.name, backbone, own, view, create_transform(**config))
    return Original(network.eval(), layer, saved, backbone)
