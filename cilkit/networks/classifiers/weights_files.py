"""A weights file as training scripts save it. No code in it is ever run."""

import argparse
import logging
import pickle
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PosixPath
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from cilkit.errors import InputError, listing
from cilkit.networks.classifiers.base import check_single_label, no_head

log = logging.getLogger(__name__)

_WRAPPING_KEYS = ("state_dict", "model", "model_state_dict", "model_state", "net", "network")
_NAME_KEYS = ("classes", "class_names", "label_names", "names")
_NUMPY_SCALAR = np.float64(0).__reduce__()[0]
# Plain data that scripts save beside the weights: their arguments, and a best score from NumPy.
_HARMLESS: list[Any] = [
    argparse.Namespace,
    PosixPath,
    np.dtype,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),  # its name in NumPy 1
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int64")),
]
_COMPILED = "_orig_mod."  # torch.compile puts it before the names of whichever part it wraps


@dataclass(frozen=True)
class WeightsFile:
    path: Path
    tensors: dict[str, Tensor]
    names: list[str] | None
    arguments: dict[str, Any]  # of the training script, as timm's and torchvision's save them

    @classmethod
    def read(cls, path: Path) -> "WeightsFile":
        content = _content(path)
        tensors = _unwrapped(content)
        if not tensors:
            raise InputError(
                f"{path} holds no state dict, neither by itself nor under "
                f"{listing(_WRAPPING_KEYS)}. Save it with torch.save(model.state_dict(), FILE)."
            )
        arguments = content.get("args")
        arguments = vars(arguments) if isinstance(arguments, argparse.Namespace) else arguments
        arguments = arguments if isinstance(arguments, dict) else {}
        check_single_label(str(path), arguments)
        return cls(path, tensors, _names(content), arguments)

    def for_network(self, network: nn.Module, output_layer: str) -> dict[str, Tensor]:
        """The tensors by this network's names. Its output layer may be of another size."""
        state = self._without_prefix(set(network.state_dict()))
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

    def outputs(self, state: dict[str, Tensor], output_layer: str, network: nn.Module) -> int:
        """How many classes the file's output layer has."""
        weight = state.get(f"{output_layer}.weight")
        if weight is None:
            body = network.state_dict()
            self._check_fit(
                {k: v for k, v in body.items() if not k.startswith(output_layer)}, state
            )
            raise no_head(str(self.path))
        # A layer without a bias is one whose bias is zero.
        if f"{output_layer}.bias" in network.state_dict():
            state.setdefault(f"{output_layer}.bias", torch.zeros(len(weight)))
        return len(weight)

    def fill(self, network: nn.Module, state: dict[str, Tensor]) -> None:
        """Load every weight, or refuse. ResNet-34's file has all of ResNet-18's names, and more."""
        self._check_fit(network.state_dict(), state)
        network.load_state_dict(state, strict=False)

    def _check_fit(self, wanted: Mapping[str, Tensor], state: Mapping[str, Tensor]) -> None:
        faults = {
            "it lacks": [n for n in wanted if n not in state and "num_batches_tracked" not in n],
            "the architecture has no place for": [name for name in state if name not in wanted],
            "it has another shape for": [
                name for name in wanted if name in state and state[name].shape != wanted[name].shape
            ],
        }
        found = [f"{fault} {listing(names, 3)}" for fault, names in faults.items() if names]
        if found:
            raise InputError(
                f"{self.path} does not fit this architecture: {'; '.join(found)}. Name the library "
                "and the architecture that it was trained with, and a transformer's --image-size."
            )

    def _without_prefix(self, wanted: set[str]) -> dict[str, Tensor]:
        """Take off what wrappers such as DistributedDataParallel and Lightning put before names."""
        tensors = {name.replace(_COMPILED, ""): tensor for name, tensor in self.tensors.items()}
        votes = Counter(
            name[: start.end()]
            for name in tensors
            for start in re.finditer(r"^|\.", name)
            if name[start.end() :] in wanted
        )
        prefix = votes.most_common(1)[0][0] if votes else ""
        if others := [name for name in tensors if not name.startswith(prefix)]:
            log.warning(
                "Using the tensors under %r, and leaving out %s.", prefix, listing(others, 3)
            )
        return {
            name.removeprefix(prefix): tensor
            for name, tensor in tensors.items()
            if name.startswith(prefix)
        }


def _content(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"  # after the header's length
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a weights file.") from None
    try:
        if is_safetensors:
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_HARMLESS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # a damaged file can raise almost anything
        is_refused = isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error)
        if is_refused or "TorchScript" in str(error):
            raise InputError(
                f"{path} needs code to load, as a whole pickled model does, and cilkit runs none. "
                "Open it where you trust it, and save torch.save(model.state_dict(), FILE)."
            ) from None
        raise InputError(
            f"{path} is not a whole safetensors or torch file. Copy or download it again."
        ) from None


def _unwrapped(content: Any) -> dict[str, Tensor]:
    if not isinstance(content, Mapping):
        return {}
    for key in _WRAPPING_KEYS:
        if tensors := _unwrapped(content.get(key)):
            if averaged := [other for other in content if "ema" in str(other).split("_")]:
                log.warning("Using the weights under %r, and not those under %r.", key, averaged[0])
            return tensors
    return {str(name): value for name, value in content.items() if isinstance(value, Tensor)}


def _names(content: Mapping[str, Any]) -> list[str] | None:
    by_name = content.get("class_to_idx")  # ImageFolder's
    if isinstance(by_name, Mapping):
        return sorted(by_name, key=by_name.__getitem__)
    for key in _NAME_KEYS:
        names = content.get(key)
        if isinstance(names, list | tuple):
            return list(names)
        if isinstance(names, Mapping) and set(names) == set(range(len(names))):
            return [names[output] for output in range(len(names))]
    return None
