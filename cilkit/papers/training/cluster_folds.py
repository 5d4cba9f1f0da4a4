"""Scoring a step's own photos as if they were unseen, although they come in bursts.

With random folds, a photo's near-duplicates stay behind and give it away. So each class's photos
are clustered, and a cluster is held out whole, by subtracting it from the head's statistics.
"""

import math
from dataclasses import dataclass

import scipy
import torch
from torch import Tensor

from cilkit.papers.calibration import Probed, Scored, own_confidence
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.heads.cosine.probes import SCORES_KEPT
from cilkit.papers.learner import Learner
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.probes import warn_if_probes_at_chance
from cilkit.progress import track

_FOLDS = 4
_MOST_CLUSTERED = 1000  # of one class, since the work grows with their square
_MOST_SCORES = 2**22  # at a time


@dataclass(frozen=True)
class HeldOut:
    """A row for each photo that could be held out, which leaves out a class's only one."""

    positions: Tensor  # among the step's images
    labels: Tensor
    own_scores: Tensor  # for the photo's label
    top_scores: Tensor  # the highest first
    familiarity: Tensor
    answers: Tensor  # the class of the highest
    clusters: Tensor  # a number that it shares with the photos of its class held out with it
    cluster_shares: Tensor  # how much of its class was held out with it

    @property
    def hits(self) -> Tensor:
        return self.answers == self.labels


def calibrate_by_clusters(
    learner: Learner, features: Tensor, images: ImageSet, ids: Tensor | None = None
) -> HeldOut:
    """Add these images, which the head has just learnt, to its probes, and set the confidence.

    With their `ids`, the probes can follow a correction.
    """
    head = learner.head
    assert isinstance(head, Cosine)
    held_out = score_held_out(head, features, images)
    classes = int(head.statistics.counts.count_nonzero())
    photos = None if ids is None else ids[held_out.positions]
    head.probes.add(
        held_out.labels, held_out.top_scores, held_out.familiarity, held_out.hits, classes, photos
    )
    learner.confidence = own_confidence(head)
    scored = Scored(held_out.top_scores, held_out.hits, held_out.familiarity)
    probed = Probed(head, features[held_out.positions], held_out.labels, scored)
    warn_if_probes_at_chance([probed], images)
    return held_out


def score_held_out(head: Cosine, features: Tensor, images: ImageSet) -> HeldOut:
    """Score each image by a head without its cluster. `head` must have learnt these `features`."""
    device = head.words.device
    counts = head.statistics.counts.cpu()
    labels = images.labels
    folds = assign_folds(features, images)
    own_scores = torch.zeros(len(labels))
    top_scores = torch.zeros(len(labels), min(SCORES_KEPT, len(counts)))
    familiarity = torch.zeros(len(labels))
    answers = torch.full_like(labels, -1)

    with track("Checking the labels", len(labels)) as advance:
        for fold in folds.unique():
            in_fold = folds == fold
            left = counts - labels[in_fold].bincount(minlength=len(counts))
            held = (in_fold & (left[labels] > 0)).nonzero()[:, 0]  # no class may vanish
            if len(held):
                others = head.statistics.without(features[held].to(device), labels[held].to(device))
                without_fold = Cosine.of(others, head.words)
                for rows in held.split(max(1, _MOST_SCORES // len(counts))):
                    batch = features[rows].to(device).float()
                    scores = without_fold.similarities(batch)
                    solution = without_fold.solution(batch.dtype)
                    familiarity[rows] = solution.familiarity(batch, scores.amax(1)).cpu()
                    scores = scores.cpu()
                    best = scores.topk(top_scores.shape[1])
                    own_scores[rows] = scores.gather(1, labels[rows, None])[:, 0]
                    top_scores[rows] = best.values
                    answers[rows] = best.indices[:, 0]
            advance(int(in_fold.sum()))

    scored = (answers >= 0).nonzero()[:, 0]
    clusters = labels * _FOLDS + folds
    cluster_shares = clusters.bincount()[clusters].double() / counts[labels]
    return HeldOut(
        positions=scored,
        labels=labels[scored],
        own_scores=own_scores[scored],
        top_scores=top_scores[scored],
        familiarity=familiarity[scored],
        answers=answers[scored],
        clusters=clusters[scored],
        cluster_shares=cluster_shares[scored],
    )


def assign_folds(features: Tensor, images: ImageSet) -> Tensor:
    """Each image's fold. Look-alikes of one class share a fold, and so do the frames of a clip."""
    folds = torch.zeros_like(images.labels)
    for label, members in images.by_class().items():
        rows = features[members].double()
        if images.clips is None:
            clusters = _clusters(rows)
        else:
            _, clip_of, lengths = images.clips[members].unique(
                return_inverse=True, return_counts=True
            )
            sums = rows.new_zeros(len(lengths), rows.shape[1]).index_add_(0, clip_of, rows)
            clusters = _clusters(sums / lengths[:, None])[clip_of]
        # Turned by the label, so that the classes' largest clusters do not all share a fold.
        folds[members] = (clusters + label) % _FOLDS
    return folds


def _clusters(rows: Tensor) -> Tensor:
    """Each row's cluster, by Ward's method."""
    if len(rows) == 1:
        return torch.zeros(1, dtype=torch.long)
    sample = rows[:: math.ceil(len(rows) / _MOST_CLUSTERED)]
    tree = scipy.cluster.hierarchy.linkage(sample.numpy(), "ward")
    clusters = torch.from_numpy(scipy.cluster.hierarchy.fcluster(tree, _FOLDS, "maxclust")).long()
    if len(sample) == len(rows):
        return clusters
    return clusters[torch.cdist(rows, sample).argmin(1)]
