"""The linear algebra that the heads share."""

from typing import NamedTuple

import torch
from torch import Tensor

_BLOCK = 128


class Eigen(NamedTuple):
    values: Tensor  # rising
    vectors: Tensor  # in columns


def eigen(matrix: Tensor) -> Eigen:
    """Decompose a positive semi-definite matrix, or a batch of them."""
    try:
        return Eigen(*torch.linalg.eigh(matrix))
    except torch.linalg.LinAlgError:
        # LAPACK's usual routine can fail when most eigenvalues are zero, as with a few similar
        # images. For such a matrix the singular values are the eigenvalues.
        vectors, values, _ = torch.linalg.svd(matrix)
        return Eigen(values.flip(-1), vectors.flip(-1))


def whitening_of(covariance: Tensor) -> Tensor:
    """The upper triangular W for which x @ W has unit covariance."""
    identity = torch.eye(len(covariance)).to(covariance)
    factor = torch.linalg.cholesky(covariance)
    return torch.linalg.solve_triangular(factor.T, identity, upper=True)


def inverse_of_upper(matrix: Tensor) -> Tensor:
    """By halves, which skips the zeros that solving for a whole identity matrix would multiply."""
    size = len(matrix)
    if size <= _BLOCK:
        return torch.linalg.solve_triangular(matrix, torch.eye(size).to(matrix), upper=True)
    half = size // 2
    inverse = matrix.new_zeros(size, size)
    inverse[:half, :half] = first = inverse_of_upper(matrix[:half, :half])
    inverse[half:, half:] = second = inverse_of_upper(matrix[half:, half:])
    inverse[:half, half:] = -(first @ matrix[:half, half:] @ second)
    return inverse


def add_outer_products(scatter: Tensor, rows: Tensor) -> None:
    """Add rowsᵀ·rows to the scatter, in place.

    The sum is symmetric, so for many rows only the blocks from the diagonal on are computed. NumPy
    does that by itself, but its threads and torch's get in each other's way.
    """
    if len(rows) < _BLOCK or rows.is_cuda:
        scatter.addmm_(rows.T, rows)
        return
    for start in range(0, len(scatter), _BLOCK):
        end = start + _BLOCK
        scatter[start:end, start:].addmm_(rows[:, start:end].T, rows[:, start:])
        scatter[end:, start:end] = scatter[start:end, end:].T


def shrunk(scatter: Tensor, samples: int, epsilon: float | None = None) -> Tensor:
    """An invertible covariance: the paper's (1 − ε)Σ + εI, or else OAS (Chen et al. 2010)."""
    covariance = scatter / samples
    width = len(scatter)
    identity = torch.eye(width, dtype=scatter.dtype, device=scatter.device)
    if epsilon is not None:
        return (1 - epsilon) * covariance + epsilon * identity

    mean_variance = float(covariance.trace()) / width
    if mean_variance < 1e-24:  # one image a class: no spread to learn from
        return identity
    mean_square = float(covariance.square().mean())
    denominator = (samples + 1) * (mean_square - mean_variance**2 / width)
    weight = min(1.0, (mean_square + mean_variance**2) / denominator) if denominator > 0 else 1.0
    return (1 - weight) * covariance + weight * mean_variance * identity
