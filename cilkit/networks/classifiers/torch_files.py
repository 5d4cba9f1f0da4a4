"""The content of a safetensors or torch file, read without running any code in it.

torch's `weights_only` refuses pickle protocols from 4 on, and most of what scripts save beside
their weights. So we unpickle with stand-ins. No module that a file names is imported, and none of
its classes is made: an object is read as a dict of its attributes, and an array as a list.
"""

import io
import pickle
import re
import sys
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from cilkit.errors import InputError

# Calls that only make a value which we have no use for. Any other call is the file's own code.
_SKIPPED_CALLS = re.compile(
    r"(builtins|__builtin__)\.(set|frozenset|bytes|bytearray|complex|x?range|slice)"
    r"|pathlib\.(_local\.)?\w*Path|collections\.(defaultdict|Counter|deque)|types\.SimpleNamespace"
    r"|functools\.partial|(datetime|decimal|fractions|numpy\.random|omegaconf)\..+"
    r"|(lightning|pytorch_lightning|lightning_fabric|torchmetrics|torchvision)\..+"
    r"|torch\.(device|torch_version\.TorchVersion|serialization\._get_layout)"
    r"|torch\._utils\._rebuild_sparse_tensor"
)
_ZIP = b"PK\x03\x04"
_OLD_TORCH_MARK = torch.serialization.MAGIC_NUMBER.to_bytes(10, "little")
_OTHER_FORMATS = {
    b"version https://git-lfs": "only a Git LFS pointer to the weights. Run `git lfs pull`",
    b"\x1f\x8b": "a gzip archive. Unpack it first",
    b"\x89HDF": "an HDF5 file, as Keras saves. Give weights from PyTorch",
    b"././@PaxHeader": "a tar archive. Unpack it. If it is in the tar format of early PyTorch, "
    "which cannot be read safely, load it where you trust it and save it again",
}


class NeedsCode(Exception):
    """The text names what would have to run."""


def read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            start = file.read(512)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a weights file.") from None
    if start[8:9] == b"{" or start.startswith((_ZIP, pickle.PROTO)):
        with warnings.catch_warnings(action="ignore"):  # torch's notes on stand-ins and storages
            return _content(path, start)
    for mark, cause in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise InputError(f"{path} is {cause}.")
    raise InputError(f"{path} is not a whole safetensors or torch file, nor the start of one.")


def needs_code(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} needs code to load ({cause}), and cilkit runs none. Open it where you trust it, "
        "and save torch.save(model.state_dict(), FILE)."
    )


def _content(path: Path, start: bytes) -> Any:
    try:
        if start.startswith(_ZIP):
            return _from_zip(path)
        if start[8:9] == b"{" and _OLD_TORCH_MARK not in start:  # after the header's length
            return safetensors.torch.load_file(path)
        if _OLD_TORCH_MARK in start[:32]:
            return _from_old_format(path.read_bytes())
        with path.open("rb") as file:
            return load(file)  # saved by pickle.dump
    except NeedsCode as cause:
        raise needs_code(path, cause) from None
    except (InputError, MemoryError):
        raise
    except Exception:  # a damaged file can raise almost anything
        raise InputError(
            f"{path} is not a whole safetensors or torch file. Copy or download it again."
        ) from None


def _from_zip(path: Path) -> Any:
    with path.open("rb") as file:
        records = torch.PyTorchFileReader(file).get_all_records()
        if "constants.pkl" in records:  # torch.load would hand it to torch.jit.load
            raise NeedsCode("it is TorchScript")
        file.seek(0)
        return _torch_load(file)


def _from_old_format(content: bytes) -> Any:
    """Before torch 1.6. Only from a file on disk would torch try to unpack it as a tar."""
    if not content.startswith(pickle.PROTO):
        raise pickle.UnpicklingError
    return _torch_load(io.BytesIO(content))


def _torch_load(file: Any) -> Any:
    """This module is the `pickle_module`: torch takes `Unpickler` and `load` from it."""
    return torch.load(file, "cpu", pickle_module=sys.modules[__name__], weights_only=False)


def load(file: Any, **options: Any) -> Any:
    return Unpickler(file, **options).load()


class Unpickler(pickle.Unpickler):
    def __init__(self, file: Any, **_options: Any) -> None:
        super().__init__(file, encoding="latin1")  # for the arrays of Python 2

    def find_class(self, module: str, name: str) -> Any:
        """Always something new, because a pickle can set attributes on what it is given."""
        full_name = f"{module}.{name}".replace("numpy.core.", "numpy._core.")
        if full_name in _CALLS:
            return lambda *arguments: _CALLS[full_name](*arguments)
        if module == "torch" and isinstance(vars(torch).get(name), torch.dtype):
            return vars(torch)[name]
        return type("StandIn", (_CLASSES.get(full_name, _Object),), {"name": full_name})


class _Object(dict[Any, Any]):
    """Any object, as a dict of its attributes and items."""

    name: str
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *_arguments: Any) -> None:
        """pickle makes plain objects without this, so the file has asked for a call."""
        if not _SKIPPED_CALLS.fullmatch(self.name):
            raise NeedsCode(f"it calls {self.name!a}")

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            self.update(state)

    def extend(self, _items: Iterable[Any]) -> None:
        """pickle fills a subclass of list with this."""


class _HydraDict(_Object):
    def __setstate__(self, state: Any) -> None:
        if isinstance(state["_content"], dict):
            self.update({key: _hydra_value(node) for key, node in state["_content"].items()})


class _HydraList(list[Any]):
    def __setstate__(self, state: Any) -> None:
        if isinstance(state["_content"], list):
            self.extend(map(_hydra_value, state["_content"]))


def _hydra_value(node: Any) -> Any:
    return node.get("_val", node) if isinstance(node, dict) else node


class _Dtype:
    """NumPy's own would take a file's word for whether its bytes are pointers."""

    def __init__(self, code: str, *_flags: Any) -> None:
        self.code = code

    def __setstate__(self, state: Any) -> None:
        self.code = state[1] + self.code  # the byte order

    def values(self, content: Any) -> list[Any]:
        if isinstance(content, list):  # an array of objects
            return content
        if not content or self.code[1] not in "biufU":
            return []
        raw = content.encode("latin1") if isinstance(content, str) else content
        return list(np.frombuffer(raw, self.code).tolist())


class _Array(list[Any]):
    """Names and settings have one dimension, so an array of more is left empty."""

    def __setstate__(self, state: Any) -> None:
        _version, shape, dtype, _is_fortran, content = state
        if len(shape) <= 1:
            self.extend(dtype.values(content))


def _tensor(storage: Any, offset: int, size: Any, stride: Any, *more: Any) -> torch.Tensor:
    """Newer dtypes come in `more`, with a storage of bytes."""
    dtype = next((given for given in more if isinstance(given, torch.dtype)), storage.dtype)
    return torch.empty(0, dtype=dtype).set_(storage.untyped(), offset, size, stride)


def _first(value: Any, *_others: Any) -> Any:
    return value


_CLASSES: dict[str, type] = {
    "numpy.dtype": _Dtype,
    "omegaconf.dictconfig.DictConfig": _HydraDict,
    "omegaconf.listconfig.ListConfig": _HydraList,
}
_CALLS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": lambda text, _encoding: text.encode("latin1"),  # bytes, in protocol 2
    "collections.OrderedDict": OrderedDict,
    "numpy._core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy._core.multiarray.scalar": lambda dtype, raw: next(iter(dtype.values(raw)), None),
    "numpy._core.numeric._frombuffer": lambda raw, dtype, shape, *_: (
        dtype.values(raw) if len(shape) <= 1 else []
    ),
    "torch.Size": tuple,
    "torch._tensor._rebuild_from_type_v2": lambda make, _kind, arguments, _state: make(*arguments),
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": _first,
    "torch._utils._rebuild_parameter": _first,
    "torch._utils._rebuild_parameter_with_state": _first,
    "torch.storage._load_from_bytes": _from_old_format,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _tensor,
}
