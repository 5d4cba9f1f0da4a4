import numpy as np
import pytest
import torch

from cilkit.papers.training.exemplars import herd, select
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import Memory


@pytest.mark.parametrize("seed", range(10))
def test_herding_matches_brute_force(seed):
    random = np.random.default_rng(seed)
    features = random.normal(1, 1, (25, 5)) * random.uniform(0.1, 10, (25, 1))
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    picks = []
    for _ in range(12):
        free = [index for index in range(25) if index not in picks]
        picks.append(
            min(free, key=lambda i: np.linalg.norm(unit[[*picks, i]].mean(0) - unit.mean(0)))
        )
    assert herd(torch.tensor(features), 12).tolist() == picks


@pytest.mark.parametrize("selection", ["herding", "random"])
def test_old_classes_lose_their_tail_and_small_classes_keep_all(selection):
    labels = torch.tensor([0] * 5 + [1] * 2 + [2] * 9)
    features = torch.randn(16, 4)
    kept = select(ImageSet.of(features, labels), features, 3, Memory(selection=selection), kept=5)
    assert kept[:3].tolist() == [0, 1, 2]
    assert labels[kept].tolist() == [0, 0, 0, 1, 1, 2, 2, 2]
    assert len(set(kept.tolist())) == 8
