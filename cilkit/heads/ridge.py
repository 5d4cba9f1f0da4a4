"""Ridge regression whose penalty the data decides, from sums of products alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

# With fewer samples than features, a fit that passes through them all can win by chance.
_MOST_FREEDOM_USED = 0.6


@dataclass(frozen=True)
class Ridge:
    penalty: float
    weights: Tensor
    optimism: float  # how much larger the squared error is on new samples than on these


def cross_validated(inputs: Tensor, cross: Tensor, outputs: float, samples: int) -> Ridge:
    """Generalised cross-validation (Golub et al. 1979), given XᵀX, XᵀY and tr(YᵀY), all centred.

    It estimates the leave-one-out error without the samples, so their order cannot matter.
    """
    values, vectors = torch.linalg.eigh(inputs)
    values, turned = values.clamp(min=0), vectors.T @ cross
    # Largest first, so that a tie goes to the safer side.
    penalties = (float(values.mean()) or 1) * torch.logspace(2, -4, 61).to(values)[:, None]
    spread = values + penalties
    explained = (turned.square().sum(1) * (spread + penalties) / spread.square()).sum(1)
    used = (1 + (values / spread).sum(1)) / samples  # the share of the degrees of freedom
    optimism = (1 - used) ** -2
    errors = (outputs - explained) * optimism
    best = int(errors.masked_fill(used > _MOST_FREEDOM_USED, torch.inf).argmin())
    weights = vectors @ (turned / spread[best, :, None])
    return Ridge(float(penalties[best]), weights, float(optimism[best]))


def feature_scales(variances: Tensor) -> Tensor:
    """Halfway to the mean variance: layers differ in scale, and a dead unit has none."""
    return ((variances + (float(variances.mean()) or 1)) / 2).sqrt()
