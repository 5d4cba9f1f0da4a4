from pathlib import Path

import pytest
import torch

from cilkit.networks.runtime.device import Runtime

NATIVE = pytest.mark.parametrize(("native", "expected"), [(True, "bf16"), (False, "fp32")])


@NATIVE
def test_a_cpu_uses_bf16_only_where_it_is_native(monkeypatch, native, expected):
    capabilities = {"avx512_f": True, "avx512_bf16": native}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    assert Runtime.choose("cpu").precision == expected


@NATIVE
def test_with_an_older_torch_the_system_is_asked(monkeypatch, native, expected):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    about = Path("cpuinfo")
    about.write_text("flags : avx512f avx512_bf16 amx_tile" if native else "flags : avx512f")
    monkeypatch.setattr("cilkit.networks.runtime.device._ABOUT_THE_PROCESSOR", about)
    assert Runtime.choose("cpu").precision == expected
