"""A scatter matrix in few numbers: its *spread* is rows whose outer products add up to it.

The rows are the scatter's principal axes. So there are fewer of them than photos, never more than
features, and none is any one photo's.
"""

import torch
from torch import Tensor

from cilkit.papers.heads.matrices import eigen


def spread_of_scatter(scatter: Tensor, most_rows: int) -> Tensor:
    """The largest axes of a scatter. What rounding has made negative is left out."""
    values, vectors = eigen(scatter.double())
    kept = min(most_rows, int((values > 0).sum()))
    largest = slice(len(values) - kept, None)
    return (vectors[:, largest] * values[largest].sqrt()).T.float()


def spread_of_rows(rows: Tensor, most_rows: int) -> Tensor:
    """The spread of the scatter rowsᵀ·rows."""
    rows = rows.double()
    if len(rows) >= rows.shape[1]:
        return spread_of_scatter(rows.T @ rows, most_rows)
    _, vectors = eigen(rows @ rows.T)  # the smaller of the two products has the same axes
    return (vectors[:, max(0, len(rows) - most_rows) :].T @ rows).float()


def spread_without(spread: Tensor, removed: Tensor, most_rows: int) -> Tensor:
    """The spread of spreadᵀ·spread − removedᵀ·removed."""
    spread = spread.double()
    basis = torch.linalg.qr(torch.cat([spread, removed]).T).Q
    before = spread @ basis
    gone = removed @ basis
    return spread_of_scatter(before.T @ before - gone.T @ gone, most_rows) @ basis.T.float()
