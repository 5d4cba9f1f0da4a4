"""What real images of the old classes would score with a student, when none is left.

Generated images cannot tell: a student learns that whatever looks generated is old. But the teacher
kept each class's statistics, and the step's own images show how training has changed the features.
"""

from collections.abc import Iterator

import torch

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.carrying import carry
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import extract_all

_MOST_PAIRED = 5000
_DRAWS_IN_ALL, _FEWEST_DRAWS_A_CLASS = 5000, 10
_DRAWS_AT_ONCE = 500


def carried_to(
    student: Learner, teacher: Learner, known: ClassStatistics, real: ImageSet, runtime: Runtime
) -> ClassStatistics:
    """The statistics that are `known` in the teacher's features, in the student's."""
    some = real[torch.linspace(0, len(real) - 1, min(len(real), _MOST_PAIRED)).long()]
    both = [
        extract_all(extractor_for(each, runtime), some, "Pairing") for each in (teacher, student)
    ]
    paired = ClassStatistics(2 * student.backbone.width)
    paired.add(torch.cat(both, 1), torch.zeros(len(some), dtype=torch.long))
    return carry(known, paired, fixed=0)


def simulated(statistics: ClassStatistics) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Batches of features and labels, drawn from a Gaussian for each class that has samples."""
    classes = statistics.counts.nonzero()[:, 0]
    variances, axes = torch.linalg.eigh(statistics.scatter / max(statistics.freedom, 1))
    root = (axes * variances.clamp(min=0).sqrt()).T.float()
    random = torch.Generator().manual_seed(0)
    labels = classes.repeat(max(_DRAWS_IN_ALL // len(classes), _FEWEST_DRAWS_A_CLASS))
    for some in labels.split(_DRAWS_AT_ONCE):
        noise = torch.randn(len(some), len(root), generator=random)
        yield statistics.means[some].float() + noise @ root, some
