"""NumPy arrays to and from the bytes of a safetensors file."""

from collections.abc import Mapping

import numpy as np
from safetensors import deserialize
from safetensors.numpy import save

from cilkit.errors import DivergedError

_TYPES: dict[str, type] = {
    "BOOL": np.bool_,
    "U8": np.uint8,
    "U16": np.uint16,
    "U32": np.uint32,
    "U64": np.uint64,
    "I8": np.int8,
    "I16": np.int16,
    "I32": np.int32,
    "I64": np.int64,
    "F16": np.float16,
    "F32": np.float32,
    "F64": np.float64,
}


def _type_named(name: str) -> type:
    """safetensors' own reader for NumPy lacks bfloat16, in which `anchor` keeps its axes."""
    if name == "BF16":
        from ml_dtypes import bfloat16  # takes half a second, which most models need not wait

        return bfloat16
    return _TYPES[name]


def from_bytes(content: bytes) -> dict[str, np.ndarray]:
    return {
        name: np.frombuffer(stored["data"], _type_named(stored["dtype"])).reshape(stored["shape"])
        for name, stored in deserialize(content)
    }


def to_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Refuses values that are not finite."""
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise DivergedError
    # safetensors would write a view's memory as it lies, and not its values.
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})
