"""torch's process-wide settings for GPUs: what cilkit needs, and handing them back afterwards.

By default torch rounds the inputs of a float32 convolution to TF32, which keeps 10 bits of 23.
`--precision fp32` must turn that off, for backward passes too, so the setting holds for a whole
call. `use` changes the settings, and `restored` marks the call at whose end they are put back.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch

_FULL_PRECISION = "ieee"


@dataclass(frozen=True)
class Settings:
    benchmark: bool  # whether cuDNN times its kernels for each shape, and keeps the fastest
    convolutions: str  # how float32 is computed: "tf32", "ieee", or "none" for torch's choice
    recurrences: str
    products: str

    @classmethod
    def current(cls) -> "Settings":
        cudnn = torch.backends.cudnn
        return cls(
            benchmark=cudnn.benchmark,
            convolutions=cudnn.conv.fp32_precision,  # type: ignore[attr-defined]
            recurrences=cudnn.rnn.fp32_precision,  # type: ignore[attr-defined]
            products=torch.backends.cuda.matmul.fp32_precision,
        )

    def apply(self) -> None:
        cudnn = torch.backends.cudnn
        cudnn.benchmark = self.benchmark
        # torch has an older switch too. Parts of it read that one, and raise if the two disagree.
        cudnn.allow_tf32 = self.convolutions == "tf32"
        cudnn.conv.fp32_precision = self.convolutions  # type: ignore[attr-defined]
        cudnn.rnn.fp32_precision = self.recurrences  # type: ignore[attr-defined]
        torch.backends.cuda.matmul.fp32_precision = self.products


@dataclass
class _Loan:
    original: Settings | None = None  # the host program's settings, while ours are in force
    open_calls: int = 0


_loan = _Loan()
_lock = threading.Lock()


def use(precision: str) -> None:
    """Set torch up for work on a GPU at this precision. Only fp32 overrides the host's TF32."""
    with _lock:
        if _loan.original is None:
            _loan.original = Settings.current()
        wanted = replace(_loan.original, benchmark=True)
        if precision == "fp32":
            wanted = replace(
                wanted,
                convolutions=_FULL_PRECISION,
                recurrences=_FULL_PRECISION,
                products=_FULL_PRECISION,
            )
        if wanted != Settings.current():
            wanted.apply()


@contextmanager
def restored() -> Iterator[None]:
    """Around a call from a host program, as a `with` or as the decorator `@restored()`.

    Calls may nest, or overlap in threads. The last one to end puts the settings back.
    """
    with _lock:
        _loan.open_calls += 1
    try:
        yield
    finally:
        with _lock:
            _loan.open_calls -= 1
            if _loan.open_calls == 0 and _loan.original is not None:
                _loan.original.apply()
                _loan.original = None
