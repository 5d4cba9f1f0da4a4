"""A scatter matrix in few numbers: its *spread* is rows whose outer products add up to it.

The rows are the scatter's principal axes. So there are fewer of them than photos, never more than
features, and none is any one photo's.
"""

import numpy as np


def spread_of_scatter(scatter: np.ndarray, most_rows: int) -> np.ndarray:
    """The largest axes of a scatter. What rounding has made negative is left out."""
    values, vectors = np.linalg.eigh(scatter.astype(np.float64))
    kept = min(most_rows, int((values > 0).sum()))
    largest = slice(len(values) - kept, None)
    return (vectors[:, largest] * np.sqrt(values[largest])).T


def spread_of_rows(rows: np.ndarray, most_rows: int) -> np.ndarray:
    """The spread of the scatter rowsᵀ·rows."""
    rows = rows.astype(np.float64)
    if not most_rows or not rows.size:
        return rows[:0]
    if len(rows) >= rows.shape[1]:
        return spread_of_scatter(rows.T @ rows, most_rows)
    _, vectors = np.linalg.eigh(rows @ rows.T)  # the smaller of the two products has the same axes
    return vectors[:, max(0, len(rows) - most_rows) :].T @ rows


def spread_without(spread: np.ndarray, removed: np.ndarray, most_rows: int) -> np.ndarray:
    """The spread of spreadᵀ·spread − removedᵀ·removed."""
    if not most_rows or not spread.size:
        return spread[:0]
    basis, _ = np.linalg.qr(np.concatenate([spread, removed], dtype=np.float64).T)
    before = spread @ basis
    gone = removed @ basis
    return spread_of_scatter(before.T @ before - gone.T @ gone, most_rows) @ basis.T
