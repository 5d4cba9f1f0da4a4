import copy

import pytest
import torch
from torch.nn import functional

from cilkit.networks import backbones
from cilkit.networks.backbones.winograd import Conv3x3
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods import METHODS
from cilkit.papers.training.augment import augment
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.loop import train
from cilkit.papers.training.losses import cross_entropy
from cilkit.papers.training.optimizers import orthogonalised, rate_factor
from cilkit.settings.presets import training
from cilkit.settings.schemas import Network, Recipe, build

CPU = Runtime.choose("cpu", "fp32")
RECIPE = Recipe(epochs=1, batch_size=8)


def noise(labels):
    labels = torch.tensor(labels)
    return ImageSet.of(torch.randint(256, (len(labels), 3, 16, 16), dtype=torch.uint8), labels)


def untrained(runtime=CPU):
    backbone = backbones.create(Network(), 16)
    return Learner(backbone, Linear(backbone.width)).student(Step(["a", "b"], "base"), runtime)


@pytest.mark.parametrize("side", [4, 8])
def test_winograd_equals_plain_convolution_with_its_gradients(side):
    layer, images = Conv3x3(64, 24), torch.randn(16, 64, side, side, requires_grad=True)
    upstream = torch.randn(16, 24, side, side)
    ours, plain = layer(images), functional.conv2d(images, layer.weight, padding=1)
    assert "Winograd" in ours.grad_fn.name()
    results = [
        (y, *torch.autograd.grad(y, (images, layer.weight), upstream)) for y in (ours, plain)
    ]
    for got, expected in zip(*results, strict=True):
        assert (got - expected).abs().max() < 1e-3 * expected.std()


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_muon_keeps_singular_vectors_and_evens_out_their_values(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = left.T @ orthogonalised(left * torch.tensor([8, 5, 3, 2, 1, 0.5]) @ right) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-4, rtol=0)
    assert values.diag().min() > 0.6 and values.diag().max() < 1.25


def test_the_papers_cifar_schedule_drops_at_epochs_49_and_63():
    recipe = build(Recipe, training("paper", "cifar100", "resnet32", METHODS["wu"].presets, False))
    rates = [recipe.lr * rate_factor(recipe, epoch, recipe.epochs) for epoch in range(70)]
    assert rates == pytest.approx([0.1] * 49 + [0.01] * 14 + [0.001] * 7)


def test_augmentation_gives_exactly_the_reflected_crops_and_their_mirrors():
    image = torch.arange(3 * 8 * 8, dtype=torch.uint8).view(1, 3, 8, 8)
    padded = functional.pad(image, (1,) * 4, "reflect")[0]
    crops = [padded[:, y : y + 8, x : x + 8] for y in range(3) for x in range(3)]
    for flip, allowed in ((False, crops), (True, crops + [crop.flip(2) for crop in crops])):
        batch = augment(image.expand(400, -1, -1, -1), Recipe(shift=1 / 8, flip=flip))
        assert {i.numpy().tobytes() for i in batch} == {c.numpy().tobytes() for c in allowed}


def test_an_epoch_uses_every_image_once_and_no_batch_has_just_one():
    batches = []

    def loss(logits, labels, batch):
        batches.append(labels.tolist())
        return logits.square().mean()

    train(untrained(), noise(range(17)), loss, RECIPE, CPU)
    assert sorted(label for batch in batches for label in batch) == list(range(17))
    assert min(map(len, batches)) > 1 and max(map(len, batches)) <= 8


def test_frozen_layers_keep_their_weights_and_statistics():
    learner = untrained()
    before = copy.deepcopy(learner.backbone.weights())
    train(learner, noise([0, 1] * 8), cross_entropy, Recipe(epochs=2, frozen=1 / 3), CPU)
    after = learner.backbone.weights()
    moved = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert moved == {"4", "5", "6"}


def test_a_set_too_large_to_hold_trains_to_the_same_weights(monkeypatch):
    images, weights = noise([0, 1] * 8), []
    for spare in (2**30, 0):
        monkeypatch.setattr(Runtime, "spare_bytes", lambda self, spare=spare: spare)
        CPU.reseed()
        learner = untrained()
        train(learner, images, cross_entropy, RECIPE, CPU)
        weights.append(learner.head.weight)
    assert torch.equal(*weights)


def test_the_student_starts_from_the_calibrated_model():
    plain = untrained().student(Step(["c"], "wu"), CPU)
    calibrated = Learner(plain.backbone, plain.head, [plain.steps[0], Step(["c"], "wu", beta=0.6)])
    calibrated.head.bias.data += 1
    batch = noise([0] * 4).load()
    raw = plain.logits(batch)
    torch.testing.assert_close(calibrated.logits(batch), raw * torch.tensor([1, 1, 0.6]))
    student = calibrated.student(Step(["d"], "wu"), CPU)
    torch.testing.assert_close(student.logits(batch)[:, :3], calibrated.logits(batch))


@pytest.mark.parametrize("kernel", [1, 3, 7])
@pytest.mark.parametrize("size", [(1, 1), (4, 1), (1, 4), (2, 2)])
def test_bf16_gradients_match_fp32_where_a_stride_meets_a_tiny_map(kernel, size):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(64, 64, kernel, stride=2, padding=kernel // 2)
    layer = backbones.Backbone(copy.deepcopy(plain), {}, None).network
    for maps in torch.randn(4, 32, 64, *size):
        (expected,) = torch.autograd.grad(plain(maps).square().sum(), plain.weight)
        with Runtime.choose("cpu", "bf16").autocast():
            output = layer(maps).float()
        (found,) = torch.autograd.grad(output.square().sum(), layer.weight)
        torch.testing.assert_close(found, expected, rtol=0, atol=0.03 * expected.abs().max())


def test_a_copied_backbone_computes_with_its_own_weights():
    original = backbones.Backbone(torch.nn.Conv2d(1, 1, 1, stride=2, bias=False), {}, None)
    copied = copy.deepcopy(original).network
    copied.weight.data.zero_()
    maps = torch.ones(1, 1, 2, 2)
    assert copied(maps).item() == 0 != original.network(maps).item()
