"""Carries class statistics from a network's features to those of its retrained successor."""

import torch

from cilkit.papers.heads.ridge import cross_validated, feature_scales
from cilkit.papers.heads.statistics import ClassStatistics


def carry(old: ClassStatistics, paired: ClassStatistics, fixed: int) -> ClassStatistics:
    """The old classes' statistics in the first `fixed` features and the successor's.

    `paired` describes the new images by all of `old`'s features and then the successor's. The
    successor started as the network that gave the last of `old`'s.
    """
    old_width = len(old.scatter)
    new_width = len(paired.scatter) - old_width
    samples = int(paired.counts.sum())
    mean, scatter = paired.overall()

    # Each of these matrices turns a row of paired features into what its name says.
    identity = torch.eye(old_width + new_width).to(old.scatter)
    to_successor = identity[:, old_width:]
    to_predecessor = identity[:, old_width - new_width : old_width]
    to_change = to_successor - to_predecessor

    # Predict the change, so that the penalty pulls towards none: that is the best guess where the
    # new images say little.
    scales = feature_scales(scatter.diagonal()[:old_width])[:, None]
    ridge = cross_validated(
        xx=scatter[:old_width, :old_width] / scales / scales.T,
        xy=scatter[:old_width] @ to_change / scales,
        yy=float((to_change * (scatter @ to_change)).sum()),
        samples=samples,
    )
    prediction = ridge.weights / scales + to_predecessor[:old_width]  # from old features alone
    to_error = torch.cat([-prediction, to_successor[old_width:]])

    old_to_carried = torch.cat([identity[:old_width, :fixed], prediction], 1)
    carried = ClassStatistics(0)
    carried.counts = old.counts.clone()
    carried.means = old.means @ old_to_carried
    carried.means[:, fixed:] += mean @ to_error  # the regression's intercept
    carried.scatter = old_to_carried.T @ old.scatter @ old_to_carried
    # What the map cannot predict becomes spread, so an old class is not punished for it.
    uncertainty = to_error.T @ scatter @ to_error * (ridge.optimism / samples)
    carried.scatter[fixed:, fixed:] += old.counts.sum() * uncertainty
    return carried
