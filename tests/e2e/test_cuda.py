"""What only a GPU does."""

import copy

import pytest
import torch
from support import cilkit, manifest, top1

from cilkit.networks import backbones
from cilkit.networks.runtime import graphs
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods import METHODS
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.training import loop
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import Network, Recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def test_a_replay_takes_new_inputs_and_draws_new_numbers():
    calls = []

    def shifted(values):
        calls.append(len(values))
        return values + torch.rand_like(values)

    replayed = graphs.Replayed(shifted)
    noises = set()
    for level in range(60):
        values = torch.full((3 + level % 2,), 10.0 * level, device="cuda")
        noise = replayed(values) - values
        assert ((noise >= 0) & (noise <= 1)).all()
        noises.add(tuple(noise.tolist()))
    assert len(noises) == 60 and len(calls) == 2 * (graphs.WARM_UP + 1)


def test_replayed_training_follows_plain_training(monkeypatch):
    runtime = Runtime.choose("cuda", "fp32")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    network = backbones.create(Network(), 16)
    previous = Learner(network, Linear(network.width)).student(Step(["a", "b"], "base"), runtime)
    pixels = torch.randint(256, (31, 3, 16, 16), dtype=torch.uint8)
    images = ImageSet.of(pixels, torch.arange(31) % 2 + 2)  # batches of 16 and of 15
    recipe = Recipe(epochs=30, batch_size=16, optimizer="sgd", lr=1e-3, shift=0, flip=False)

    def losses():
        runtime.reseed()
        lesson = Lesson(Step(["c", "d"], "lwf"), images, recipe, runtime)
        return METHODS["lwf"]().learn(copy.deepcopy(previous), lesson).losses

    replayed = losses()
    monkeypatch.setattr(loop, "LARGEST_SIDE", 0)
    assert replayed == pytest.approx(losses(), rel=0.01)
    assert replayed[-1] < 0.9 * replayed[0]


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("method", ["anchor", "wu", "icarl", "end-to-end", "gem", "offline"])
def test_methods_learn_digits_and_a_cpu_reads_the_result(with_memory, method, precision, eager):
    options = f"--method {method} --precision {precision}"
    if method == "anchor":
        options += f" {eager}"
    cilkit(f"increment --model {with_memory} --data digits --classes 5-9 {options} --out m")
    assert manifest("m")["device"] == "cuda"
    assert cilkit("eval --json --model m --data digits --device cpu").json["top1"] > 0.85


@pytest.mark.parametrize("head", STREAMING_HEADS)
def test_heads_stream_as_on_a_cpu(base, head):
    learn = f"slda-stream --model {base} --data digits --head {head} --per-class 30 --ordering iid"
    cilkit(f"{learn} --out gpu")
    cilkit(f"{learn} --out cpu --device cpu")
    assert top1("gpu") == pytest.approx(top1("cpu"), abs=0.03)


def test_a_replayed_gan_draws_digits_that_the_classifier_knows(base):
    cilkit("train-gan --data digits --classes 0-4 --out gan")
    assert cilkit(f"sample --gan gan --model {base} --json").json["metrics"]["pass_rate"] > 0.2
