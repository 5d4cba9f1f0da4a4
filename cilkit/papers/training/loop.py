"""The one training loop for classifiers."""

import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from cilkit.errors import DivergedError, InputError
from cilkit.networks.runtime import distributed
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.runtime.graphs import LARGEST_SIDE, Replayed
from cilkit.papers.learner import Learner
from cilkit.papers.training.augment import augment
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.losses import Loss
from cilkit.papers.training.optimizers import make_optimizers, rate_factor, shared_state
from cilkit.runtime import ranks
from cilkit.settings.schemas import Recipe

# Changes the gradients of these parameters in place, given the epoch, before each update.
Adjust = Callable[[list[Tensor], int], None]
# Turns an augmented batch and its labels into those that the network is given.
Vary = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def train(
    learner: Learner,
    images: ImageSet,
    loss: Loss,
    recipe: Recipe,
    runtime: Runtime,
    adjust: Adjust | None = None,
    vary: Vary | None = None,
) -> list[float]:
    """Train the learner in place, and return each epoch's mean loss."""
    batches = _batches_an_epoch(len(images), recipe)
    epochs = max(recipe.epochs, math.ceil(recipe.min_steps / batches))
    device = runtime.device
    images = images.resident(device, runtime.spare_bytes())
    updater = _Updater(learner, loss, recipe, runtime, epochs * batches, adjust, vary)
    fresh_norms = _fresh_norms(learner)

    history: list[float] = []
    epoch_loss = torch.zeros((), device=device)
    order = torch.arange(len(images), device=images.rows.device)
    positions_by_batch = order.tensor_split(batches)  # views, which follow each shuffle
    state = [learner, *updater.state(), history, epoch_loss, order]
    for step in runtime.checkpoint.loop("Training", epochs * batches, epochs * len(images), state):
        epoch, batch = divmod(step, batches)
        if batch == 0:
            epoch_loss.zero_()
            torch.randperm(len(images), out=order)
        for norm, momentum in fresh_norms.items():
            norm.momentum = max(momentum, 1 / (step + 1))

        positions = positions_by_batch[batch]
        own_images = images[distributed.own_part(positions)]
        epoch_loss += updater.update(own_images, len(own_images) / len(positions), epoch)

        if batch == batches - 1:
            history.append(float(epoch_loss) / batches)  # the epoch's one wait for the device
            if not math.isfinite(history[-1]):
                raise DivergedError

    for norm, momentum in fresh_norms.items():
        norm.momentum = momentum
    learner.zero_grad()
    learner.eval()
    return history


def _batches_an_epoch(images: int, recipe: Recipe) -> int:
    """The batches are of nearly equal size: no image is dropped, and no batch has just one."""
    if images < 2:
        raise InputError("Training needs at least two images. Add more, or use slda-stream.")
    smallest_batch = 2 * ranks.count()  # batch norm needs two images in each process
    if min(images, recipe.batch_size) < smallest_batch:
        raise InputError(
            f"{ranks.count()} processes need {smallest_batch} images a batch. Start fewer "
            "processes, or give a larger --batch-size and enough images to fill it."
        )
    return min(math.ceil(images / recipe.batch_size), images // smallest_batch)


class _Backward(NamedTuple):
    loss: Tensor
    gradients: list[Tensor | None]


class _Updater:
    """Takes the optimisers' steps, one for each batch."""

    def __init__(
        self,
        learner: Learner,
        loss: Loss,
        recipe: Recipe,
        runtime: Runtime,
        steps: int,
        adjust: Adjust | None,
        vary: Vary | None,
    ) -> None:
        self._learner = learner
        self._loss = loss
        self._recipe = recipe
        self._runtime = runtime
        self._adjust = adjust
        self._vary = vary

        in_backbone = _unfreeze(learner, recipe.frozen)
        in_head: list[Tensor] = list(learner.head.parameters())
        self._parameters = in_backbone + in_head
        self._optimizers = make_optimizers(in_backbone, in_head, recipe, runtime.precision)
        factor = partial(rate_factor, recipe, steps=steps)
        self._schedules = [LambdaLR(optimizer, factor) for optimizer in self._optimizers]
        self._scaler = torch.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")

        self._backward: Callable[[Tensor, Tensor], _Backward] = self._plain_backward
        if _gains_from_a_graph(learner, runtime):
            self._backward = Replayed(self._plain_backward)

    def state(self) -> list[object]:
        """What a checkpoint must hold of it."""
        return [*self._optimizers, *self._schedules, self._scaler]

    def update(self, images: ImageSet, share: float, epoch: int) -> Tensor:
        """Learn from this process's images, which are this share of the batch. Returns the loss."""
        device = self._runtime.device
        with distributed.own_random(device):
            loss, gradients = self._backward(images.load().to(device), images.labels.to(device))
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient  # a replayed graph computes them, but assigns nothing
        distributed.average(chain([loss], shared_state(self._learner)), share)

        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        if self._adjust:
            self._adjust(self._parameters, epoch)
            distributed.average(shared_state(self._learner))  # GPUs do not all round alike
        for optimizer, schedule in zip(self._optimizers, self._schedules, strict=True):
            self._scaler.step(optimizer)
            schedule.step()
        self._scaler.update()
        return loss

    def _plain_backward(self, batch: Tensor, labels: Tensor) -> _Backward:
        for parameter in self._parameters:
            parameter.grad = None
        batch = augment(batch, self._recipe)
        if self._vary:
            batch, labels = self._vary(batch, labels)
        with self._runtime.autocast():
            loss = self._loss(self._learner.logits(batch), labels, batch)
        self._scaler.scale(loss).backward()
        return _Backward(loss.detach(), [parameter.grad for parameter in self._parameters])


def _gains_from_a_graph(learner: Learner, runtime: Runtime) -> bool:
    backbone = learner.backbone
    if runtime.device.type != "cuda" or not backbone.replayable or not backbone.preprocessing:
        return False
    return max(backbone.preprocessing.size) <= LARGEST_SIDE


def _fresh_norms(learner: Learner) -> dict[nn.BatchNorm2d, float]:
    """The batch norms that have seen nothing yet, with their momentum.

    They must forget their initial statistics at once, because a short run never would.
    """
    norms = [module for module in learner.modules() if isinstance(module, nn.BatchNorm2d)]
    return {norm: norm.momentum for norm in norms if norm.momentum and not norm.num_batches_tracked}


def _unfreeze(learner: Learner, frozen_share: float) -> list[Tensor]:
    """Put all but the backbone's first tensors in training mode, and return those that learn."""
    tensors: list[Tensor] = list(learner.backbone.parameters())
    frozen = round(frozen_share * len(tensors))
    for position, tensor in enumerate(tensors):
        tensor.requires_grad_(position >= frozen)
    learner.train()
    for module in learner.backbone.modules():
        own = list(module.parameters(recurse=False))
        if own and not any(tensor.requires_grad for tensor in own):
            module.training = False  # a frozen batch norm keeps its statistics too
    return tensors[frozen:]
