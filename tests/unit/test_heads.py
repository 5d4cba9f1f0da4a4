import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal
from sklearn.covariance import OAS
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from support import blobs

from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.heads.softmax import rescaled


def make(name, width=6, **options):
    kind = STREAMING_HEADS[name]
    return kind(width, kind.Settings(**options))


def feed(head, features, labels, batch):
    for chunk in zip(features.split(batch), labels.split(batch), strict=True):
        head.update(*chunk)
    return head


def centred(features, labels):
    means = np.stack([features[labels == k].mean(0) for k in range(labels.max() + 1)])
    return means, features - means[labels]


def lda_scores(features, means, covariance):
    weight = np.linalg.inv(covariance) @ means.T
    return margins(features @ weight - (means.T * weight).sum(0) / 2)


def margins(scores):
    """Scores count only up to a constant for each sample."""
    return scores[:, 1:] - scores[:, :1]


def paper_loop(features, labels, means, counts, sigma, plastic):
    """The paper's equations, one sample at a time."""
    for z, y in zip(features, labels, strict=True):
        t = counts.sum()
        if plastic:
            delta = t * np.outer(z - means[y], z - means[y]) / (t + 1)
            sigma = (t * sigma + delta) / (t + 1)
        means[y] = (counts[y] * means[y] + z) / (counts[y] + 1)
        counts[y] += 1
    return means, (1 - 1e-4) * sigma + 1e-4 * np.eye(len(sigma))


@pytest.mark.parametrize("batch", [1, 7, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_exact_slda_is_scikit_learns_lda_in_any_order_and_batch_size(seed, batch):
    features, labels = blobs(seed)
    order = labels.argsort() if seed == 0 else torch.randperm(len(labels))
    head = feed(make("slda", epsilon=1e-13), features[order], labels[order], batch)
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(features.numpy(), labels.numpy())
    without_priors = lda.decision_function(features.numpy()) - np.log(lda.priors_)
    np.testing.assert_allclose(
        margins(head(features)), margins(without_priors), rtol=1e-6, atol=1e-6
    )


@pytest.mark.parametrize("count", [12, 30, 200])
def test_default_shrinkage_minimises_gcv_of_the_hat_matrix_in_any_order(count):
    features, labels = blobs(1, width=20, count=count)
    x, y = (features - features.mean(0)).numpy(), np.eye(4)[labels]

    def gcv(penalty):
        hat = x @ np.linalg.solve(x.T @ x + penalty * np.eye(20), x.T) + 1 / count
        used = hat.trace() / count
        return np.square(y - hat @ y).sum() / (1 - used) ** 2 if used <= 0.6 else np.inf

    best = min(np.square(x).sum() / 20 * np.logspace(2, -4, 61), key=gcv)
    means, residuals = centred(features.numpy(), labels.numpy())
    covariance = (residuals.T @ residuals + best * np.eye(20)) / count
    for order in (labels.argsort(), torch.randperm(count)):
        head = feed(make("slda", 20), features[order], labels[order], 5)
        spread = np.trace(np.linalg.solve(covariance, residuals.T @ residuals)) / (count - 4)
        refund = margins(0.4 * spread / np.bincount(labels)[None])
        expected = lda_scores(features.numpy(), means, covariance) + refund
        np.testing.assert_allclose(margins(head(features)), expected, rtol=1e-6)


@pytest.mark.parametrize("count", [12, 200])
def test_oas_is_scikit_learns(count):
    features, labels = blobs(1, width=20, count=count)
    means, residuals = centred(features.numpy(), labels.numpy())
    covariance = OAS(assume_centered=True).fit(residuals).covariance_
    head = feed(make("slda", 20, shrinkage="oas"), features, labels, 5)
    np.testing.assert_allclose(
        margins(head(features)), lda_scores(features.numpy(), means, covariance)
    )


@pytest.mark.parametrize("batch", [1, 13, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_vectorised_recurrence_matches_the_per_sample_loop(seed, batch):
    features, labels = blobs(seed, count=600)
    head = feed(make("slda", covariance="plastic", epsilon=1e-4), features, labels, batch)
    start = np.zeros((4, 6)), np.zeros(4), np.zeros((6, 6))
    expected = lda_scores(features.numpy(), *paper_loop(features.numpy(), labels, *start, True))
    np.testing.assert_allclose(margins(head(features)), expected, rtol=1e-7)


@pytest.mark.parametrize("covariance", ["fixed", "plastic"])
def test_recurrence_after_base_initialisation(covariance):
    features, labels = blobs(5)
    base = labels < 2
    head = make("slda", covariance=covariance, epsilon=1e-4)
    head.initialise(features[base], labels[base])
    feed(head, features[~base], labels[~base], 9)

    means, residuals = centred(features[base].numpy(), labels[base].numpy())
    sigma = OAS(assume_centered=True).fit(residuals).covariance_
    start = np.vstack([means, np.zeros((2, 6))]), np.bincount(labels[base], minlength=4), sigma
    state = paper_loop(features[~base].numpy(), labels[~base], *start, covariance == "plastic")
    np.testing.assert_allclose(
        margins(head(features)), lda_scores(features.numpy(), *state), rtol=1e-7
    )


def test_ncm_is_scikit_learns_nearest_centroid():
    features, labels = blobs(2)
    expected = NearestCentroid().fit(features.numpy(), labels.numpy()).predict(features.numpy())
    assert feed(make("ncm"), features, labels, 7)(features).argmax(1).tolist() == list(expected)


def test_sqda_scores_are_gaussian_log_densities():
    features, labels = blobs(3)
    head = feed(make("sqda", pooling=0, epsilon=1e-13), features, labels, 7)
    for label in range(4):
        own = features[labels == label].numpy()
        density = multivariate_normal(own.mean(0), np.cov(own.T, bias=True)).logpdf(features)
        np.testing.assert_allclose(head(features)[:, label] - 3 * np.log(2 * np.pi), density, 1e-6)


def test_offline_head_is_logistic_regression():
    features, labels = blobs(4)
    inputs = rescaled(features).double().numpy()
    oracle = LogisticRegression(tol=1e-9, max_iter=5000).fit(inputs, labels.numpy())
    ours = feed(make("offline"), features, labels, 7)(features).softmax(1)
    np.testing.assert_allclose(ours, oracle.predict_proba(inputs), atol=0.02)


def test_exstream_merges_its_two_closest_prototypes_by_count():
    points = torch.tensor([[10.0, 0], [8, 6], [0, 10], [-10, 0]])
    head = feed(make("exstream", 2, prototypes=2), points, torch.zeros(4, dtype=torch.long), 1)
    assert head.merged.tolist() == [[3, 1]]
    torch.testing.assert_close(head.prototypes[0], torch.tensor([[6, 16 / 3], [-10, 0]]))


def test_streaming_fine_tuning_is_one_sgd_step_a_sample():
    features, labels = blobs(6, count=20)
    layer = torch.nn.Linear(6, 4)
    torch.nn.init.zeros_(layer.weight), torch.nn.init.zeros_(layer.bias)
    optimizer = torch.optim.SGD(layer.parameters(), 0.01)
    for index, sample in enumerate(rescaled(features)):
        unseen = ~torch.isin(torch.arange(4), labels[: index + 1])
        optimizer.zero_grad()
        scores = layer(sample).masked_fill(unseen, -torch.inf)
        torch.nn.functional.cross_entropy(scores, labels[index]).backward()
        optimizer.step()
    head = feed(make("finetune", lr=0.01), features, labels, 8)
    torch.testing.assert_close(head.weight, layer.weight.detach())
