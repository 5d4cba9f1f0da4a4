"""What changes with very many classes, at a small size. benchmarks/size.py has the real ones."""

from pathlib import Path

import torch
from support import cilkit, top1

from cilkit.networks.tensors import load_tensors
from cilkit.papers.methods.anchor import head as gaussians
from cilkit.storage.artifact import Artifact


def test_many_classes_share_a_budget_of_axes(base, monkeypatch):
    monkeypatch.setattr(gaussians, "_MOST_AXES", 30)
    cilkit(f"increment --model {base} --data digits --classes 5-9 --out m")
    before = load_tensors(Artifact.open(base), "anchor")
    after = load_tensors(Artifact.open(Path("m")), "head")
    assert after["axes"].shape[:2] == (10, 3)
    assert torch.equal(after["axes"][:5], before["axes"][:, :3])
    assert top1("m") > 0.95
