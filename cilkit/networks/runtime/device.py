"""Where and at what precision the work runs."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from cilkit.errors import InputError
from cilkit.features import choosing
from cilkit.networks.runtime import distributed, gpu_settings
from cilkit.networks.runtime.checkpoint import Checkpoint
from cilkit.runtime import ranks
from cilkit.runtime.memory import usable_memory
from cilkit.settings.run_options import RunOptions
from cilkit.storage.feature_cache import FeatureCache, cache_at

_HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_MOST_BYTES_OF_IMAGES_ON_A_CPU = 2 * 2**30
_ABOUT_THE_PROCESSOR = Path("/proc/cpuinfo")


@dataclass(frozen=True)
class Runtime:
    """What a stage computes with. `choose` makes one from the user's flags."""

    device: torch.device
    precision: str
    seed: int
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    feature_cache: FeatureCache | None = None
    may_quantise: bool = False  # the user asked for no precision, and for no GPU

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto", seed: int = 0) -> "Runtime":
        """Check the request, and resolve `auto` to the fastest choice that is safe here."""
        may_quantise = choosing.may_quantise(device, precision, seed)
        chosen = _device(device)
        on_gpu = chosen.type == "cuda"
        if precision == "fp16" and not on_gpu:
            raise InputError("fp16 needs a CUDA device. Use --precision bf16 or fp32.")
        if precision == "auto":
            precision = _fastest_precision(chosen)
        if ranks.joined():  # they must draw the same numbers, and reach the same decisions
            kind = torch.cuda.get_device_name(chosen) if on_gpu else "cpu"
            ranks.agree(
                (kind, precision, may_quantise, str(torch.__version__)), "GPU, precision or torch"
            )
        if on_gpu:
            chosen = _own_gpu(chosen)
            gpu_settings.use(precision)
        return cls(chosen, precision, seed, may_quantise=may_quantise)

    @classmethod
    def of(cls, options: RunOptions) -> "Runtime":
        runtime = cls.choose(options.device, options.precision, options.seed)
        return replace(runtime, feature_cache=cache_at(options.feature_cache))

    def autocast(self) -> torch.autocast:
        """The context in which a network's forward pass runs at this precision."""
        if self.device.type == "cuda":
            # A loaded model outlives the call that chose its runtime, and that call's settings.
            gpu_settings.use(self.precision)
        half_type = _HALF_TYPES.get(self.precision)
        return torch.autocast(self.device.type, half_type, enabled=half_type is not None)

    def reseed(self) -> None:
        """Start torch's random numbers again from the seed."""
        torch.manual_seed(self.seed)

    def spare_bytes(self) -> int:
        """How much of the device's memory the training images may take."""
        if self.device.type != "cuda":
            return min(_MOST_BYTES_OF_IMAGES_ON_A_CPU, usable_memory().size // 3)
        free, _ = torch.cuda.mem_get_info(self.device)
        # All processes must decide alike, or they would shuffle with different generators.
        return min(ranks.gather(free // 3))


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    full_name = "cuda:0" if name == "cuda" else name
    if full_name not in usable:
        raise InputError(f"The device {name!r} is not usable here. Choose {', '.join(usable)}.")
    return torch.device(name)


def _own_gpu(asked: torch.device) -> torch.device:
    """Unless one GPU is named, the processes of a machine take its GPUs in turn."""
    if asked.index is not None:
        index = asked.index
        gpus = 1
    else:
        gpus = torch.cuda.device_count()
        index = ranks.local_rank() % gpus if ranks.joined() else torch.cuda.current_device()
    own = torch.device("cuda", index)
    torch.cuda.set_device(own)  # graphs, NCCL and checkpoints go by the current one
    distributed.use_nccl(has_own_gpu=ranks.local_count() <= gpus)
    return own


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if _processor_has_bf16() else "fp32"


def _processor_has_bf16() -> bool:
    """oneDNN claims bf16 wherever it can emulate it, at half the speed, so ask the processor."""
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    if _ABOUT_THE_PROCESSOR.exists():  # the oldest torch that we support has no public way to ask
        return "avx512_bf16" in _ABOUT_THE_PROCESSOR.read_text().split()
    return False
