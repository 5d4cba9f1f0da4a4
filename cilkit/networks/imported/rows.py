"""The taught classes' rows of the output layer, fitted beside the imported rows, which stay.

Everything here is in the stand-ins' whitened space, where an imported row has a length of about 1.
There, how often one row beats another on a class's photos follows from the class's mean alone.
"""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.networks.imported.stand_ins import Evidence, StandIns

_ITERATIONS = 60
_UNRELATED_IN_NEW_CLASSES = 6  # all unrelated classes together count for this many a taught one
_FULL_BALANCE = 2  # deviations by which --balance 1 raises the added rows


@dataclass(frozen=True)
class Tuning:
    steepness: float  # the length that an added row starts with
    lean: float  # the share of its own mean's score that it starts without
    centring: float  # how much of the way from the level to the centre its direction starts
    sharpness: float  # under 1 where photos spread more than the stand-ins do
    row_penalty: float  # on leaving the start
    bias_penalty: float
    favour: float  # for the added rows, in the units of --balance

    def towards(self, other: Tuning, share: float) -> Tuning:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Tuning(*(own + share * (theirs - own) for own, theirs in pairs))


# Chosen on the validation photos of docs/benchmarks.md.
_UNRELATED = Tuning(1.2, 0, 1, 0.45, 5, 3, 0)
_RELATED = Tuning(0.5, 0.25, 0.8, 1, 3, 1, 0)
_MEASURED = Tuning(0.3, 0.25, 1, 1, 0.2, 1, 0.15)
_STRENGTHENING_PENALTY = 0.5
_CORRECTION_IMPORTANCE = 5


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor


def fit(evidence: Evidence, stand_ins: StandIns, balance: float) -> Layer:
    """Every class's row, on the scale of `evidence.weight`. Only the taught ones' have changed."""
    is_imported, is_taught = evidence.is_imported, evidence.is_taught
    known_share = 1 - float(stand_ins.doubt[is_imported].mean())
    tuning = _UNRELATED.towards(_RELATED, stand_ins.resemblance).towards(_MEASURED, known_share)

    whitening = stand_ins.whitening
    origin = stand_ins.level.lerp(stand_ins.centre, tuning.centring)
    means = (stand_ins.means - origin) @ whitening
    weight = torch.linalg.solve_triangular(whitening, evidence.weight.T, upper=True).T
    scale = float(weight[is_imported].norm(dim=1).mean()) or 1
    imported = Layer(weight / scale, (evidence.bias + evidence.weight @ origin) / scale)

    is_added = is_taught & ~is_imported
    own_means = (evidence.statistics.means[is_added] - origin) @ whitening
    start = _start(imported, is_imported, is_added, own_means, means[is_added], tuning)
    guesses = (stand_ins.guesses - origin) @ whitening
    loss = _Loss(evidence, stand_ins, means, guesses, start, tuning)
    taught = _minimise(loss, start, is_taught, is_added[is_taught], tuning)

    deviation = (1 + tuning.steepness**2) ** 0.5 / tuning.sharpness
    taught_bias = (
        taught.bias + (balance + tuning.favour) * _FULL_BALANCE * deviation * is_added[is_taught]
    )
    layer = Layer(evidence.weight.clone(), evidence.bias.clone())
    layer.weight[is_taught] = scale * taught.weight @ whitening.T
    layer.bias[is_taught] = scale * taught_bias - layer.weight[is_taught] @ origin
    return layer


def _start(
    imported: Layer,
    is_imported: Tensor,
    is_added: Tensor,
    own_means: Tensor,
    stand_in_means: Tensor,
    tuning: Tuning,
) -> Layer:
    """An added row points at its class's mean, where it just beats the imported rows."""
    rows = tuning.steepness * normalize(own_means)
    bias = -tuning.lean * (rows * own_means).sum(1)
    rivals = (stand_in_means @ imported.weight.T + imported.bias)[:, is_imported].amax(1)
    shortfall = rivals + 1 - (rows * stand_in_means).sum(1) - bias
    start = Layer(imported.weight.clone(), imported.bias.clone())
    start.weight[is_added] = rows
    start.bias[is_added] = bias + shortfall.mean()
    return start


class _Loss:
    """For each class, a smooth count of the rows that beat its own on its stand-in photos."""

    def __init__(
        self,
        evidence: Evidence,
        stand_ins: StandIns,
        means: Tensor,
        guesses: Tensor,
        start: Layer,
        tuning: Tuning,
    ) -> None:
        is_taught = evidence.is_taught
        is_fixed = evidence.is_imported & ~is_taught
        self.sharpness = tuning.sharpness
        self.taught_means = means[is_taught]
        self.fixed_means = means[is_fixed]
        self.fixed_rows = start.weight[is_fixed]
        self.fixed_lengths = self.fixed_rows.square().sum(1, keepdim=True)
        self.fixed_on_own = (self.fixed_means * self.fixed_rows).sum(1) + start.bias[is_fixed]
        self.fixed_on_taught = self.taught_means @ self.fixed_rows.T + start.bias[is_fixed]
        self.doubt = stand_ins.doubt[is_fixed, None]
        # A thousand unrelated classes would push the taught ones back by their number alone.
        fixed_count = max(1, len(self.fixed_means))
        least = min(1, _UNRELATED_IN_NEW_CLASSES * len(self.taught_means) / fixed_count)
        unrelated = (1 - stand_ins.resemblance) * (1 - stand_ins.rivalry[is_fixed])
        self.importance = 1 - unrelated * stand_ins.doubt[is_fixed] * (1 - least)
        self.is_strengthened = evidence.is_imported[is_taught]
        # Photos that correct a row must outweigh the mere guesses at its rivals.
        guessed_share = self.doubt.sum() / evidence.is_imported.sum()
        self.taught_importance = 1 + _CORRECTION_IMPORTANCE * guessed_share * self.is_strengthened
        self.guesses = guesses[is_taught]
        self.imported_on_guess = (guesses * start.weight).sum(1)[is_taught] + start.bias[is_taught]

    def __call__(self, taught: Layer) -> Tensor:
        rows = taught.weight
        lengths = rows.square().sum(1)
        # The variance of the difference between two rows' scores is their squared distance.
        to_fixed = (self.fixed_lengths + lengths - 2 * self.fixed_rows @ rows.T).clamp(min=1e-6)
        to_taught = (lengths[:, None] + lengths - 2 * rows @ rows.T).clamp(min=1e-6)

        # A guessed mean may also be off, in the direction of any taught row.
        leads = self.fixed_means @ rows.T + taught.bias - self.fixed_on_own[:, None]
        threats = self.sharpness * leads / (to_fixed + self.doubt * lengths).sqrt()
        of_fixed = torch.nn.functional.softplus(threats.logsumexp(1))

        scores = self.taught_means @ rows.T + taught.bias
        own = scores.diagonal()[:, None]
        by_fixed = self.sharpness * (self.fixed_on_taught - own) / to_fixed.T.sqrt()
        by_taught = (scores - own) / to_taught.sqrt()
        of_taught = torch.cat([by_fixed, by_taught], 1).logsumexp(1)

        # A class's new photos may be unlike those that its row was trained on, which must not lose.
        fall = self.imported_on_guess - (self.guesses * rows).sum(1) - taught.bias
        forgetting = fall[self.is_strengthened].clamp(min=0).square().sum()
        return self.importance @ of_fixed + self.taught_importance @ of_taught + forgetting


def _minimise(
    loss: _Loss, start: Layer, is_taught: Tensor, is_added: Tensor, tuning: Tuning
) -> Layer:
    """The taught rows. The added ones' biases can move together, at no penalty."""
    rows, bias = start.weight[is_taught], start.bias[is_taught]
    row_penalty = torch.where(is_added, tuning.row_penalty, _STRENGTHENING_PENALTY).to(rows)
    bias_penalty = torch.where(is_added, tuning.bias_penalty, _STRENGTHENING_PENALTY).to(rows)
    changes = [torch.zeros_like(part, requires_grad=True) for part in (rows, bias, bias[0])]
    row_changes, bias_changes, line = changes
    solver = torch.optim.LBFGS(
        changes, max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def current() -> Layer:
        # Each part is scaled to curve about alike, which the solver needs to finish soon.
        together = line * is_added / len(bias) ** 0.5
        return Layer(rows + row_changes / 4, bias + bias_changes + together)

    def objective() -> Tensor:
        solver.zero_grad()
        penalty = row_penalty @ (row_changes / 4).square().sum(1)
        total = loss(current()) + penalty + bias_penalty @ bias_changes.square()
        total.backward()
        return total.detach()

    solver.step(objective)
    return Layer(*(part.detach() for part in current()))
