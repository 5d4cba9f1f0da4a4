import numpy as np
import torch

from cilkit.networks.matrices import eigen, inverse_of_upper


def test_a_decomposition_that_lapack_gives_up_on_is_still_right(monkeypatch):
    def give_up(matrix):
        raise torch.linalg.LinAlgError("The algorithm failed to converge")

    monkeypatch.setattr(torch.linalg, "eigh", give_up)
    rows = torch.randn(2, 4, 30).double()  # two matrices of rank 4
    matrices = rows.mT @ rows
    values, vectors = eigen(matrices)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrices), atol=1e-9)
    torch.testing.assert_close(vectors * values[:, None] @ vectors.mT, matrices)


def test_the_inverse_by_halves_is_the_inverse():
    upper = (torch.randn(301, 301, dtype=torch.float64) / 20 + torch.eye(301)).triu()
    torch.testing.assert_close(inverse_of_upper(upper), torch.linalg.inv(upper))
