import numpy as np
import pytest
from support import blobs

from cilkit.papers.heads.statistics import ClassStatistics


@pytest.mark.parametrize("batch", [1, 100, 400])
def test_the_scatter_is_numpys_at_any_batch_size(batch):
    features, labels = blobs(0, width=300, count=400)
    statistics = ClassStatistics(300)
    for pair in zip(features.split(batch), labels.split(batch), strict=True):
        statistics.add(*pair)
    groups = [features[labels == label].numpy() for label in range(4)]
    expected = sum(len(group) * np.cov(group.T, bias=True) for group in groups)
    np.testing.assert_allclose(statistics.scatter, expected, atol=1e-7)
