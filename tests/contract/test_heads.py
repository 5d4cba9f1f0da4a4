"""What every head must do. Its own declarations say which of the tests apply."""

import pytest
import torch
from support import blobs, cilkit, save_vectors
from torch.nn.functional import normalize

from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.heads.ncm import NearestMean
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.methods import METHODS

ALL_HEADS = {
    **STREAMING_HEADS,
    **{method.head.name: method.head for method in METHODS.values()},
}


def taught(kind, features, labels, batch=16):
    head = kind(features.shape[1])
    for start in range(0, len(labels), batch):
        head.update(features[start : start + batch], labels[start : start + batch])
    return head


def undeclared_exposures(kind):
    """The classes of which the head stores a sample's own vector, and does not say so."""
    width = 24
    labels = torch.tensor([0] + [1] * 3 + [2] * 60)
    samples = torch.randn(len(labels), width)
    head = taught(kind, samples, labels)
    leaked = set()
    for tensor in head.tensors().values():
        if tensor.is_floating_point() and tensor.shape[-1:] == (width,):
            cosines = normalize(samples) @ normalize(tensor.reshape(-1, width).float()).T
            leaked.update(labels[cosines.abs().amax(1) > 0.9999].tolist())
    declared = {label for found in head.exposures() for label in found.classes.flatten().tolist()}
    return leaked - declared


@pytest.mark.parametrize("name", ALL_HEADS)
def test_every_tensor_is_audited(name):
    assert ALL_HEADS[name](6).unaudited() == []


@pytest.mark.parametrize("kind", STREAMING_HEADS.values(), ids=list(STREAMING_HEADS))
class TestEveryStreamingHead:
    def test_learns_separable_classes(self, kind):
        labels = torch.randint(4, (200,))
        features = 4 * torch.eye(6)[labels] + 0.5 * torch.randn(200, 6)
        head = taught(kind, features[:150], labels[:150])
        assert (head(features[150:]).argmax(1) == labels[150:]).float().mean() > 0.95

    def test_never_predicts_a_class_before_its_first_sample(self, kind):
        features, labels = blobs(0)
        head = taught(kind, features[labels % 2 == 1], labels[labels % 2 == 1])
        assert set(head(-features).argmax(1).tolist()) <= {1, 3}

    def test_one_sample_a_class_is_enough_to_score(self, kind):
        head = taught(kind, torch.eye(6)[:3], torch.arange(3), batch=1)
        assert head(torch.randn(5, 6)).isfinite().all()

    def test_a_restored_head_carries_on_as_the_original_does(self, kind):
        features, labels = blobs(0)
        original = taught(kind, features[:60], labels[:60])
        restored = kind(6)
        restored.load_state_dict(original.tensors())
        for head in (original, restored):
            torch.manual_seed(1)
            head.update(features[60:], labels[60:])
        assert torch.equal(original(features), restored(features))

    def test_declares_every_sample_that_it_stores(self, kind):
        assert undeclared_exposures(kind) == set()


@pytest.mark.parametrize("name", [n for n, kind in STREAMING_HEADS.items() if kind(1).can_merge])
def test_a_head_that_can_merge_equals_one_that_saw_everything(name):
    kind = STREAMING_HEADS[name]
    features, labels = blobs(1)
    merged = taught(kind, features[:50], labels[:50])
    merged.merge(taught(kind, features[50:], 3 - labels[50:]), torch.tensor([3, 2, 1, 0]))
    whole = taught(kind, features, labels)
    shares = [head(features).softmax(1) for head in (merged, whole)]
    torch.testing.assert_close(*shares, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", [n for n, kind in STREAMING_HEADS.items() if kind.can_inherit])
def test_a_head_that_can_inherit_needs_no_image(name):
    kind = STREAMING_HEADS[name]
    features, labels = blobs(2)
    statistics = ClassStatistics(6)
    statistics.add(features, labels)
    heir = kind(6)
    heir.inherit(statistics)
    torch.testing.assert_close(heir(features), taught(kind, features, labels)(features))


class Hoarder(NearestMean):
    """Keeps its last samples under a name that no declaration knows."""

    name = "hoarder"

    def __init__(self, width, options=None):
        super().__init__(width, options)
        self.register_buffer("hoard", torch.zeros(0, width))

    def update(self, features, labels):
        super().update(features, labels)
        self.hoard = features.clone()


def test_an_undeclared_exposure_fails_these_tests_and_the_audit(monkeypatch):
    assert Hoarder(6).unaudited() == ["hoard"]
    assert undeclared_exposures(Hoarder) == {2}
    monkeypatch.setitem(STREAMING_HEADS, "hoarder", Hoarder)
    cilkit(f"slda-stream --data {save_vectors('v.npz', *blobs(0))} --head hoarder --out m")
    findings = cilkit("audit m --json").json["findings"]
    assert [finding["kind"] for finding in findings] == ["undeclared"]
