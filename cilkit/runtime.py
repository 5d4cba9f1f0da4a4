"""Where and at what precision the work runs."""

from dataclasses import dataclass, field
from typing import Literal

import torch

from cilkit.checkpoint import Checkpoint
from cilkit.config import Seed, build, settings
from cilkit.errors import InputError

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@settings
class _Request:
    precision: Literal["auto", "fp32", "bf16", "fp16"]
    seed: Seed


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str
    seed: int
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto", seed: int = 0) -> "Runtime":
        """Resolve `auto` to the fastest choice that is safe on this machine."""
        build(_Request, {"precision": precision, "seed": seed})
        chosen = _device(device)
        if precision == "fp16" and chosen.type != "cuda":
            raise InputError("fp16 needs a CUDA device. Use --precision bf16 or fp32.")
        if chosen.type == "cuda":
            torch.backends.cudnn.benchmark = True
        return cls(chosen, _fastest_precision(chosen) if precision == "auto" else precision, seed)

    def autocast(self) -> torch.autocast:
        mixed = self.precision != "fp32"
        return torch.autocast(self.device.type, _DTYPES[self.precision] if mixed else None, mixed)

    def reseed(self) -> None:
        torch.manual_seed(self.seed)

    def spare_bytes(self) -> int:
        """How much of the device's memory images may take."""
        if self.device.type == "cuda":
            return torch.cuda.mem_get_info(self.device)[0] // 3
        return 2 * 2**30


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if (name if name != "cuda" else "cuda:0") not in usable:
        raise InputError(f"The device {name!r} is not usable here. Choose {', '.join(usable)}.")
    return torch.device(name)


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # oneDNN claims bf16 wherever it can emulate it, at half the speed, so ask the processor.
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
