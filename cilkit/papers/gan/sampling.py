"""Wu et al., section 4.2: label generated images with the old classifier, and keep the surest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cilkit.networks.resizing import stretch
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.gan.networks import Generator
from cilkit.papers.learner import Learner
from cilkit.papers.training.images import ImageSet
from cilkit.runtime import ranks
from cilkit.settings.schemas import Sampling

# A shortlist is this many times a class's quota, since other classes may take some of its draws.
_RESERVE = 10


class Shortlist:
    """For each class, the best draws so far. Its size does not grow with the draws."""

    def __init__(self, classes: int, rule: Sampling) -> None:
        self.rule = rule
        self.quota = rule.top_k + rule.validation
        self.passed = torch.zeros(classes, dtype=torch.long)  # each class's draws above θ
        self.drawn = 0
        # A draw's merit for a class is its probability, plus 1 if that class is its label.
        self._merits = torch.empty(classes, 0, dtype=torch.float64)
        self._draws = torch.empty(classes, 0, dtype=torch.long)

    def add(self, probabilities: Tensor) -> None:
        """Take the next draws, as the classifier's probabilities with a row a draw."""
        confidence, labels = probabilities.max(1)
        self.passed += labels[confidence > self.rule.theta].bincount(minlength=len(self.passed))
        merits = probabilities.double().scatter(
            1, labels[:, None], confidence[:, None].double() + 1
        )
        draws = torch.arange(self.drawn, self.drawn + len(labels)).expand(len(self.passed), -1)
        self.drawn += len(labels)
        merits = torch.cat([self._merits, merits.T], 1)
        draws = torch.cat([self._draws, draws], 1)
        self._merits, best = merits.topk(min(_RESERVE * self.quota, self.drawn))
        self._draws = draws.gather(1, best)

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "rule"}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @property
    def full(self) -> bool:
        """Whether every class has its quota of draws above θ."""
        return bool((self.passed >= self.quota).all())

    def choose(self) -> list[list[int]]:
        """Each class's draws, best first. No draw is used twice."""
        floor = 1 + self.rule.theta if self.rule.strict else 1
        counts = (self._merits > floor).sum(1).clamp(max=self.quota).tolist()
        ranked = self._draws.tolist()
        chosen = [draws[:count] for draws, count in zip(ranked, counts, strict=True)]
        if not self.rule.strict:
            self._fill_starved(chosen, ranked)
        return chosen

    def _fill_starved(self, chosen: list[list[int]], ranked: list[list[int]]) -> None:
        """Short classes take their likeliest unused draws in turn, so that none is crowded out."""
        taken = {draw for own in chosen for draw in own}
        candidates = [iter(draws) for draws in ranked]
        for turn in range(self.quota):
            for own, remaining in zip(chosen, candidates, strict=True):
                if len(own) != turn:
                    continue
                unused = next((draw for draw in remaining if draw not in taken), None)
                if unused is not None:
                    own.append(unused)
                    taken.add(unused)


@dataclass(frozen=True)
class Replay:
    """The generated images that were kept."""

    images: ImageSet  # by class, best first
    is_validation: Tensor
    passed: list[int]  # for each class, the draws above θ
    drawn: int


class _Draws:
    """Numbered draws from the generators in turn, a batch each.

    A batch is made again from its seed when it is needed, so that no image has to be held.
    """

    def __init__(
        self,
        generators: Sequence[Generator],
        count: int,
        batch_size: int,
        side: int,
        device: torch.device,
    ) -> None:
        self._generators = generators
        self._count = count
        self._batch_size = batch_size
        self._side = side
        self._device = device
        self.batches = math.ceil(count / batch_size)
        self._seeds = torch.randint(2**62, (self.batches,)).tolist()

    def batch(self, number: int) -> Tensor:
        """The uint8 images of one batch. The last may be short."""
        return self._generate(number, slice(self._count - number * self._batch_size))

    def images(self, draws: Tensor) -> Tensor:
        """The uint8 images of these draws."""
        images = torch.empty(len(draws), 3, self._side, self._side, dtype=torch.uint8)
        batch_of = draws // self._batch_size
        for number in batch_of.unique().tolist():
            in_batch = batch_of == number
            images[in_batch] = self._generate(number, draws[in_batch] % self._batch_size)
        return images

    def _generate(self, number: int, rows: Tensor | slice) -> Tensor:
        generator = self._generators[number % len(self._generators)]
        random = torch.Generator().manual_seed(self._seeds[number])
        latents = torch.randn(self._batch_size, generator.latent, generator=random)
        images = generator.images(latents[rows].to(self._device)).cpu()
        return stretch(images, (self._side, self._side))


def sample(
    generators: Sequence[Generator], learner: Learner, rule: Sampling, runtime: Runtime
) -> Replay:
    """Draw from the generators in turn, until every class is full or the budget is spent."""
    preprocessing = learner.backbone.preprocessing
    assert preprocessing is not None
    batch_size = min(learner.batch_size, math.ceil(rule.draws / len(generators)))
    side = min(max(generator.side for generator in generators), max(preprocessing.size))
    draws = _Draws(generators, rule.draws, batch_size, side, runtime.device)

    def describe(batch: int) -> Tensor:
        return learner.features(stretch(draws.batch(batch), preprocessing.size), runtime)

    shortlist = Shortlist(len(learner.classes), rule)
    features = ranks.in_turn(describe, range(draws.batches))
    for batch in runtime.checkpoint.loop("Sampling", draws.batches, rule.draws, [shortlist]):
        generators_drew_alike = batch % len(generators) == 0
        if shortlist.full and generators_drew_alike:
            break
        scores = learner.scores(features(batch).to(runtime.device))
        shortlist.add(scores.softmax(1).cpu())

    chosen = shortlist.choose()
    kept = draws.images(torch.tensor([draw for own in chosen for draw in own], dtype=torch.long))
    counts = [len(own) for own in chosen]
    labels = torch.arange(len(chosen)).repeat_interleave(torch.tensor(counts))
    return Replay(
        images=ImageSet.of(kept, labels),
        is_validation=torch.cat([_validation_mask(count, rule) for count in counts]),
        passed=shortlist.passed.tolist(),
        drawn=shortlist.drawn,
    )


def _validation_mask(count: int, rule: Sampling) -> Tensor:
    """A random share, so that validation images are neither surer nor less sure than the rest."""
    wanted = math.ceil(count * rule.validation / (rule.top_k + rule.validation))
    return torch.randperm(count) < min(wanted, count - 1)
