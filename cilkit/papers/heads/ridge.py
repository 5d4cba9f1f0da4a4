"""Ridge regression whose penalty the data decides, from sums of products alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from cilkit.networks.matrices import eigen

# With fewer samples than features, a regression that passes through them all can win by chance.
_MOST_FREEDOM_USED = 0.6


@dataclass(frozen=True)
class Ridge:
    penalty: float
    weights: Tensor
    optimism: float  # how much larger the squared error is on new samples than on these


def cross_validated(xx: Tensor, xy: Tensor, yy: float, samples: int) -> Ridge:
    """Regress Y on X, given XᵀX, XᵀY and tr(YᵀY), all centred.

    Generalised cross-validation (Golub et al. 1979) chooses the penalty. It estimates the
    leave-one-out error without the samples, so their order cannot matter.
    """
    variances, directions = eigen(xx)
    variances = variances.clamp(min=0)
    xy_by_direction = directions.T @ xy

    # From here on, a row is one penalty. The largest comes first, so a tie goes to the safer side.
    scale = float(variances.mean()) or 1
    penalties = scale * torch.logspace(2, -4, 61).to(variances)[:, None]
    penalised = variances + penalties
    signal = xy_by_direction.square().sum(1)
    explained = (signal * (penalised + penalties) / penalised.square()).sum(1)
    freedom_used = (1 + (variances / penalised).sum(1)) / samples
    optimism = (1 - freedom_used) ** -2
    errors = (yy - explained) * optimism

    best = int(errors.masked_fill(freedom_used > _MOST_FREEDOM_USED, torch.inf).argmin())
    weights = directions @ (xy_by_direction / penalised[best, :, None])
    return Ridge(float(penalties[best]), weights, float(optimism[best]))


def feature_scales(variances: Tensor) -> Tensor:
    """Each feature's deviation, halfway to the mean: layers differ, and a dead unit has none."""
    return ((variances + (float(variances.mean()) or 1)) / 2).sqrt()
