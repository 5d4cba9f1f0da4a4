"""Reads what `extract.py` stored, and splits it for validation."""

import json
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.papers.training.cluster_folds import assign_folds
from cilkit.papers.training.images import ImageSet

FOLDS = 4

# A recipe gives the weight of each "network readout". The first is the network's own output.
Recipe = dict[str, float]
BEST: Recipe = {"siglip pooled": 1, "siglip patches8": 0.7}  # refine.py then chose the weight
FAST: Recipe = {
    "small token12": 1,
    "small patches12": 1,
    "small patches8": 1.5,
    "small patches4": 2,
}
# Clusters of retail come from both networks, so that they favour neither.
_NEUTRAL: Recipe = {"siglip pooled": 1, "small token12": 1, "small patches4": 1}

_load = cache(load_file)


class StoredSet:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.index = json.loads((folder / f"{name}.json").read_text())
        self.classes = sorted({label for _, label, _ in self.index})
        self.labels = torch.tensor([self.classes.index(label) for _, label, _ in self.index])

    def _file(self, readout: str, fit: str) -> Path:
        return self.folder / f"{self.name}-{readout.split()[0]}-{fit}.safetensors"

    def has(self, recipe: Recipe, fit: str) -> bool:
        return all(self._file(readout, fit).exists() for readout in recipe)

    def blocks(self, recipe: Recipe, fit: str = "squash") -> list[Tensor]:
        return [
            weight * normalize(_load(self._file(readout, fit))[readout.split()[1]].float())
            for readout, weight in recipe.items()
        ]

    def features(self, recipe: Recipe, fit: str = "squash") -> Tensor:
        return normalize(torch.cat(self.blocks(recipe, fit), 1))

    def rows(self, split: str) -> Tensor:
        return torch.tensor([row for row, entry in enumerate(self.index) if entry[0] == split])

    def validation(self) -> list[tuple[Tensor, Tensor]]:
        """Pairs of rows to learn and rows to score. No test image is among them."""
        train = self.rows("train")
        if self.name == "flowers":
            return [(train, self.rows("val"))]
        if self.name == "retail":
            features = self.features(_NEUTRAL)[train]
            folds = assign_folds(features, ImageSet.of(features, self.labels[train]))
        elif self.name == "eth80":
            objects = sorted({name for _, _, name in self.index})
            folds = torch.tensor([objects.index(name) % FOLDS for _, _, name in self.index])
        else:
            folds = self.labels.argsort(stable=True).argsort() % FOLDS
        return [(train[folds != fold], train[folds == fold]) for fold in range(FOLDS)]

    def draw(self, rows: Tensor, per_class: int, seed: int) -> Tensor:
        order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))
        labels = self.labels[rows[order]]
        return torch.cat([rows[order][labels == label][:per_class] for label in labels.unique()])
