"""A weights file as training scripts save it, and how it fits a network."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from cilkit.errors import InputError, listing
from cilkit.networks.backbones.base import versioned
from cilkit.networks.classifiers import torch_files
from cilkit.networks.classifiers.base import check_single_label, no_head

log = logging.getLogger(__name__)
State = dict[str, Tensor]

_WRAPPING_KEYS = ("state_dict", "model", "model_state_dict", "model_state", "net", "network")
_FOLDERS_FILES = ("pytorch_model.bin", "pytorch_model.pth", "model.pth")
_COMPILED = "_orig_mod."  # torch.compile puts it before the names of whichever part it wraps


@dataclass(frozen=True)
class WeightsFile:
    path: Path
    tensors: State
    content: Mapping[Any, Any]  # all of it
    arguments: dict[str, Any]  # of the training script, as timm's and torchvision's save them

    @classmethod
    def read(cls, path: Path) -> "WeightsFile":
        content = torch_files.read(path)
        tensors = _unwrapped(content)
        if not tensors and _holds_whole_model(content):
            raise torch_files.needs_code(path, "it is a whole pickled model")
        if not tensors:
            raise InputError(
                f"{path} holds no state dict, neither by itself nor under "
                f"{listing(_WRAPPING_KEYS)}. Save it with torch.save(model.state_dict(), FILE)."
            )
        if any("lora_" in name for name in tensors):
            raise InputError(
                f"{path} holds a LoRA adapter's weights, and not how they are scaled. Import the "
                "folder with its adapter_config.json, or merge the adapter and save again."
            )
        arguments = content.get("args")
        arguments = arguments if isinstance(arguments, dict) else {}
        check_single_label(str(path), arguments)
        return cls(path, tensors, content, arguments)

    def for_network(
        self, network: nn.Module, output_layer: str, updated: Callable[[State], State]
    ) -> State:
        """The tensors by this network's names. Its output layer may be of another size.

        `updated` gives today's names for those of the library's older releases.
        """
        state = updated(self._without_prefix(set(network.state_dict())))
        # Scripts often put the layer in a Sequential, after a Dropout.
        head = [name for name in state if name.startswith(f"{output_layer}.")]
        layers = {name.rpartition(".")[0] for name in head}
        if len(layers) > 1:
            raise InputError(
                f"The head in {self.path} has several layers, {listing(sorted(layers))}, and the "
                "file does not say what lies between them. Import a classifier with a linear head."
            )
        for name in head:
            state[f"{output_layer}.{name.rpartition('.')[2]}"] = state.pop(name)
        return state

    def outputs(self, state: State, output_layer: str, network: nn.Module) -> int:
        """How many classes the file's output layer has."""
        weight = state.get(f"{output_layer}.weight")
        if weight is None:
            head = network.get_submodule(output_layer).state_dict(prefix=f"{output_layer}.")
            self.fill(network, state | head)
            raise no_head(str(self.path))
        # A layer without a bias is one whose bias is zero.
        if f"{output_layer}.bias" in network.state_dict():
            state.setdefault(f"{output_layer}.bias", torch.zeros(len(weight)))
        return len(weight)

    def fill(self, network: nn.Module, state: State) -> None:
        """Load every weight, or refuse. ResNet-34's file has all of ResNet-18's names, and more."""
        wanted = network.state_dict()
        misshapen = [n for n in wanted if n in state and state[n].shape != wanted[n].shape]
        # Layers rename their own older keys as they load, so only loading tells what is missing.
        fitting = state | {name: wanted[name] for name in misshapen}
        missing, left_over = network.load_state_dict(versioned(fitting, network), strict=False)
        faults = {
            "it lacks": [name for name in missing if "num_batches_tracked" not in name],
            "the architecture has no place for": left_over,
            "it has another shape for": misshapen,
        }
        found = [f"{fault} {listing(names, 3)}" for fault, names in faults.items() if names]
        if found:
            raise InputError(
                f"{self.path} does not fit this architecture: {'; '.join(found)}. Name the library "
                "and the architecture that it was trained with, and a transformer's --image-size."
            )

    def _without_prefix(self, wanted: set[str]) -> State:
        """Take off what wrappers such as DistributedDataParallel and Lightning put before names."""
        tensors = {name.replace(_COMPILED, ""): tensor for name, tensor in self.tensors.items()}
        votes = Counter(
            name[: start.end()]
            for name in tensors
            for start in re.finditer(r"^|\.", name)
            if name[start.end() :] in wanted
        )
        prefix = votes.most_common(1)[0][0] if votes else ""
        others = [name for name in tensors if not name.startswith(prefix)]
        # A teacher, or the averaged weights, is a whole network under another prefix.
        copies = tuple(other for other, count in votes.items() if 2 * count > votes[prefix])
        layers = [name for name in others if name.endswith(".weight") and tensors[name].ndim > 1]
        if layers := [name for name in layers if not name.startswith(copies)]:
            raise InputError(
                f"{self.path} has layers outside the network under {prefix!r}, which may change "
                f"its answers: {listing(layers, 3)}. If they do not, save the network alone."
            )
        if others:
            log.warning(
                "Using the tensors under %r, and leaving out %s.", prefix, listing(others, 3)
            )
        return {
            name.removeprefix(prefix): tensor
            for name, tensor in tensors.items()
            if name.startswith(prefix)
        }


@contextmanager
def with_safetensors(model: str) -> Iterator[str]:
    """`model`, or a copy of a folder whose torch file its library might refuse to read."""
    folder = Path(model)
    file = next((folder / name for name in _FOLDERS_FILES if (folder / name).is_file()), None)
    if file is None or any(folder.glob("*.safetensors")):
        yield model
        return
    tensors = {
        n: t.detach().contiguous().clone() for n, t in WeightsFile.read(file).tensors.items()
    }
    with TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        safetensors.torch.save_file(tensors, Path(copy, "model.safetensors"), {"format": "pt"})
        for settings in folder.glob("*config.json"):
            shutil.copyfile(settings, Path(copy, settings.name))
        yield copy


def input_channels(network: nn.Module, state: State) -> int:
    """How many channels the weights take. `network` is their architecture for three."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d):
            # Its first layer may take several pixels' channels at once.
            return 3 * state.get(f"{name}.weight", layer.weight).shape[1] // layer.in_channels
    return 3


def _holds_whole_model(content: Any) -> bool:
    parts = [content, *content.values()] if isinstance(content, Mapping) else []
    return any(isinstance(part, Mapping) and "_modules" in part for part in parts)


def _unwrapped(content: Any) -> State:
    if not isinstance(content, Mapping):
        return {}
    for key in _WRAPPING_KEYS:
        if tensors := _unwrapped(content.get(key)):
            if averaged := [other for other in content if "ema" in str(other).split("_")]:
                log.warning("Using the weights under %r, and not those under %r.", key, averaged[0])
            return tensors
    return {str(name): value for name, value in content.items() if isinstance(value, Tensor)}
