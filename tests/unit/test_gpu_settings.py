"""torch keeps these settings with or without a GPU, so all but the last test run anywhere."""

import pytest
import torch

from cilkit.networks.runtime import gpu_settings
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.runtime.gpu_settings import Settings

cudnn = torch.backends.cudnn
matmul = torch.backends.cuda.matmul


@pytest.fixture(autouse=True)
def host_that_allows_tf32():
    with gpu_settings.restored():  # whatever an earlier test has left
        pass
    before = Settings.current()
    Settings(benchmark=False, convolutions="tf32", recurrences="tf32", products="tf32").apply()
    yield
    before.apply()


def on_gpu(precision):
    return Runtime(torch.device("cuda"), precision, seed=0)


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_fp32_turns_tf32_off_and_a_later_bf16_has_it_again():
    with gpu_settings.restored():
        on_gpu("fp32").autocast()
        assert not cudnn.allow_tf32 and cudnn.conv.fp32_precision == "ieee"
        assert matmul.fp32_precision == "ieee"
        gpu_settings.use("bf16")
        assert cudnn.allow_tf32 and matmul.fp32_precision == "tf32" and cudnn.benchmark


def test_the_host_has_its_settings_back_even_after_a_failure():
    @gpu_settings.restored()
    def failing_call():
        gpu_settings.use("fp32")
        raise KeyError

    with pytest.raises(KeyError):
        failing_call()
    assert cudnn.allow_tf32 and matmul.fp32_precision == "tf32" and not cudnn.benchmark


def test_a_host_that_has_turned_tf32_off_keeps_it_off():
    cudnn.allow_tf32 = False
    with gpu_settings.restored():
        gpu_settings.use("bf16")
        assert not cudnn.allow_tf32
    assert not cudnn.allow_tf32


def test_an_inner_call_leaves_the_settings_to_the_outer_one():
    with gpu_settings.restored():
        with gpu_settings.restored():
            gpu_settings.use("fp32")
        assert not cudnn.allow_tf32
    assert cudnn.allow_tf32


def test_work_on_a_cpu_changes_nothing():
    before = Settings.current()
    Runtime.choose("cpu", "fp32").autocast()
    assert Settings.current() == before


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_an_fp32_convolution_and_its_gradient_have_float32s_precision():
    def results(images, weight):
        weight = weight.clone().requires_grad_()
        maps = torch.nn.functional.conv2d(images, weight)
        maps.square().sum().backward()
        return maps.detach(), weight.grad

    images = torch.randn(16, 64, 16, 16, device="cuda")
    weight = torch.randn(64, 64, 3, 3, device="cuda")
    with gpu_settings.restored():
        Runtime.choose("cuda", "fp32")
        ours = results(images, weight)
    for found, exact in zip(ours, results(images.double(), weight.double()), strict=True):
        assert (found - exact).norm() / exact.norm() < 2e-5  # TF32 gives about 3e-4
