"""Optimisers and learning-rate schedules for the classifier loop."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

from cilkit.settings.schemas import Recipe

_WARM_UP = 0.03


def orthogonalised(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by three Newton–Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


class Muon(Optimizer):
    """Orthogonalised Nesterov momentum for filters (Jordan et al. 2024).

    Each tensor keeps its norm, and steps are relative to it, so no weight decay is needed.
    """

    def __init__(
        self, filters: Iterable[Tensor], lr: float, dtype: torch.dtype, momentum: float = 0.7
    ) -> None:
        super().__init__(filters, {"lr": lr, "momentum": momentum})
        self._dtype = dtype  # of the orthogonalisation, which is rough in any case

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state.update(velocity=torch.zeros_like(weight), norm=weight.norm())
                velocity = state["velocity"].mul_(group["momentum"]).add_(weight.grad)
                # Channels-last order makes these reshapes free.
                ahead = weight.grad.add(velocity, alpha=group["momentum"]).permute(0, 2, 3, 1)
                update = orthogonalised(ahead.flatten(1).to(self._dtype)).to(weight.dtype)
                update = update.reshape(ahead.shape).permute(0, 3, 1, 2)
                weight.addcmul_(update, state["norm"], value=-group["lr"] / len(weight) ** 0.5)
                weight.mul_(state["norm"] / weight.norm().clamp(min=1e-12))


def make_optimizers(
    backbone: list[Tensor], head: list[Tensor], recipe: Recipe, precision: str
) -> list[Optimizer]:
    """`lr` is for the backbone and `head_lr` for the head. Muon takes only the inner filters."""
    head_lr = recipe.head_lr or recipe.lr
    decay = recipe.weight_decay
    groups = [{"params": backbone, "lr": recipe.lr}, {"params": head, "lr": head_lr}]
    if recipe.optimizer == "adamw":
        return [AdamW(groups, weight_decay=decay, fused=True)]
    # If fp16 overflows at the first step, a fused SGD is left with an undefined momentum.
    fused = True if head[0].is_cuda and precision != "fp16" else None
    if recipe.optimizer == "sgd":
        return [SGD(groups, momentum=0.9, weight_decay=decay, fused=fused)]
    filters = [weight for weight in backbone if _is_inner_filter(weight)]
    rest = [weight for weight in backbone if not _is_inner_filter(weight)] + head
    plain = SGD(rest, head_lr, momentum=0.9, weight_decay=decay, nesterov=True, fused=fused)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    return [plain, Muon(filters, recipe.lr, dtype)] if filters else [plain]


def _is_inner_filter(weight: Tensor) -> bool:
    return weight.ndim == 4 and weight.shape[1] > 3


def shared_state(network: nn.Module) -> Iterator[Tensor]:
    """What processes must average before an update: gradients, and batch norms' statistics."""
    for weight in network.parameters():
        if weight.requires_grad:
            if weight.grad is None:  # a layer that this process skipped, and another may not have
                weight.grad = torch.zeros_like(weight)
            yield weight.grad
    for layer in network.modules():
        if layer.training and isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            yield from (kept for kept in layer.buffers() if kept.is_floating_point())


def rate_factor(recipe: Recipe, step: int, steps: int) -> float:
    """What the learning rate is multiplied by at this step, of so many."""
    if recipe.milestones:
        passed = sum(step >= round(share * steps) for share in recipe.milestones)
        return recipe.decay**passed
    warming_up = (step + 1) / (_WARM_UP * steps)
    cooling_down = 1 - step / steps
    return min(warming_up, cooling_down)
