"""Torch's tensors to and from the NumPy arrays that artifacts store."""

from collections.abc import Mapping

import numpy as np
import torch
from ml_dtypes import bfloat16
from torch import Tensor

from cilkit.storage.artifact import Artifact


def load_tensors(artifact: Artifact, name: str) -> dict[str, Tensor]:
    """One of the artifact's `tensor_files`."""
    return as_tensors(artifact.tensors(name))


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {key: _tensor(array) for key, array in arrays.items()}


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """For storing. The arrays share the memory of tensors that are on the CPU."""
    return {key: _array(tensor.detach().cpu()) for key, tensor in tensors.items()}


# Torch and NumPy exchange bfloat16 only as its bits.


def _tensor(array: np.ndarray) -> Tensor:
    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _array(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(bfloat16)
    return tensor.numpy()
