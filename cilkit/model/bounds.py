"""From a model's answers on check photos to the lowest lines that keep a promise.

Each line is tested by Clopper and Pearson's exact bound. Lines are tried from strict to loose, and
the search ends at the first that fails, so that trying many costs no confidence: the fixed-sequence
testing of "Learn then Test" (Angelopoulos et al., 2021). Several terms share the risk equally.

The photos of a burst share the weight of one photo. They vary less than one photo would, so the
bound errs on the safe side. Where mistakes also come together in looser groups, the photos count
for less again, by the design effect of a clustered sample (Kish; Korn and Graubard).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cilkit.errors import InputError
from cilkit.model.promise import Promise, Term

RISK = 0.1  # that the check photos were so lucky that a promise is false
STRANGER = -1  # the label of a photo whose class the model lacks
_START_SHARES = (1 / 8, 1 / 4, 1 / 2)  # of the answers, at which a search may begin
_MOST_GROWTH = 100  # no advice asks for more times the photos than this


@dataclass(frozen=True)
class Limits:
    max_error: float | None
    max_pass: Mapping[int, float]  # by label


@dataclass(frozen=True, eq=False)
class Checks:
    """A row for each check photo."""

    labels: np.ndarray
    predicted: np.ndarray
    confidences: np.ndarray
    familiarity: np.ndarray
    bursts: np.ndarray  # a number that the photos of a burst share
    groups: np.ndarray  # likewise for those that are loosely alike; no burst is in two

    def __getitem__(self, which: np.ndarray) -> "Checks":
        return Checks(*(column[which] for column in vars(self).values()))

    def weights(self, is_wrong: np.ndarray) -> np.ndarray:
        """For how much of an independent photo each counts, in the share that is wrong."""
        _, burst_of, sizes = np.unique(self.bursts, return_inverse=True, return_counts=True)
        weights = 1 / sizes[burst_of]
        if is_wrong.all() or not is_wrong.any():
            return weights
        deviations = weights * (is_wrong - np.average(is_wrong, weights=weights))
        by_group, by_burst = (
            np.square(np.bincount(own, deviations)).sum() for own in (self.groups, burst_of)
        )
        return weights * by_burst / by_group if by_group > by_burst > 0 else weights

    @property
    def burst_count(self) -> int:
        return len(np.unique(self.bursts))


def upper_bound(wrong: np.ndarray, count: np.ndarray, risk: float | np.ndarray) -> np.ndarray:
    """The share at which so few wrong ones, or fewer, would have a chance of just `risk`."""
    from scipy.special import betaincinv  # it takes a while to load

    right = np.maximum(count - wrong, 0)
    return np.where(right > 0, betaincinv(wrong + 1, np.maximum(right, 1e-9), 1 - risk), 1)


def fewest_bursts(limit: float, risk: float) -> int:
    """That can show a share to be within the limit, if none of them is wrong."""
    return math.ceil(math.log(risk) / math.log1p(-limit))


def promise_for(
    checks: Checks, limits: Limits, classes: Sequence[str], threshold: float | None
) -> Promise:
    """No photo that is less familiar than `threshold` is sure.

    Raises:
        InputError: The photos cannot support it. The message says how many more would.
    """
    risk = RISK / (len(limits.max_pass) + (limits.max_error is not None))
    # A model of one class is always confident, so its line is one of familiarity.
    is_lone = len(classes) == 1
    scores = (checks.familiarity if is_lone else checks.confidences).astype(np.float32)
    is_open = np.ones(len(scores), bool)
    if threshold is not None and not is_lone:
        is_open = checks.familiarity.astype(np.float32) >= np.float32(threshold)

    lines = np.full(len(classes), -np.inf, np.float32)
    terms, refusals = [], []
    for label, limit in limits.max_pass.items():
        search = _Search.of_passes(checks, scores, is_open, label, limit, risk)
        if found := search.loosest():
            lines[label] = found[0]
            terms.append(replace(found[1], passed_as=label))
        else:
            refusals.append(_why_no_passes(checks, label, classes[label], limit, risk))
    if limits.max_error is not None:
        is_open &= scores >= lines[checks.predicted]
        search = _Search.of_errors(checks, scores, is_open, limits.max_error, risk)
        if found := search.loosest():
            lines = np.maximum(lines, found[0])
            terms.insert(0, found[1])
        else:
            refusals.append(_why_no_error_rate(checks, search))
    if refusals:
        raise InputError(" ".join(refusals))

    if is_lone:
        threshold = float(lines[0]) if np.isfinite(lines[0]) else None
    confidences = [0.0] if is_lone else np.maximum(lines, 0).tolist()
    promise = Promise(confidences, threshold, terms, 0, len(scores), checks.burst_count)
    is_sure = promise.is_sure(checks.predicted, checks.confidences, checks.familiarity)
    return replace(promise, sure_share=float(is_sure.mean()))


@dataclass(frozen=True, eq=False)
class _Search:
    """A row for each line that could be drawn, the strictest first."""

    lines: np.ndarray
    wrong: np.ndarray  # in bursts
    counts: np.ndarray  # of which `wrong` is a share
    limit: float
    risk: float

    @classmethod
    def of_passes(
        cls,
        checks: Checks,
        scores: np.ndarray,
        is_open: np.ndarray,
        label: int,
        limit: float,
        risk: float,
    ) -> "_Search":
        is_other = checks.labels != label
        weights = np.zeros(len(scores))
        weights[is_other] = checks[is_other].weights(checks.predicted[is_other] == label)
        is_called = is_open & (checks.predicted == label)
        lines, wrong = _running_sums(scores[is_called], weights[is_called])
        return cls(lines, wrong, np.full(len(lines), weights.sum()), limit, risk)

    @classmethod
    def of_errors(
        cls, checks: Checks, scores: np.ndarray, is_open: np.ndarray, limit: float, risk: float
    ) -> "_Search":
        is_wrong = checks.predicted != checks.labels
        weights = checks.weights(is_wrong)[is_open]
        lines, counts = _running_sums(scores[is_open], weights)
        _, wrong = _running_sums(scores[is_open], weights * is_wrong[is_open])
        return cls(lines, wrong, counts, limit, risk)

    @cached_property
    def starts(self) -> list[int]:
        """A strict line has too few answers to pass, and one early mistake would end the search.

        So it has a few starts, chosen without the labels, which share the risk (Wiens' fallback).
        """
        wanted = [share * self.counts[-1] for share in _START_SHARES]
        fewest = fewest_bursts(self.limit, self.risk / len(wanted))
        sizes = [size for size in wanted if size >= fewest]
        sizes = sizes or [fewest_bursts(self.limit, self.risk)]
        rows = np.searchsorted(self.counts, np.array(sizes) - 1e-9)
        return rows.clip(max=len(self.counts) - 1).tolist()

    def loosest(self) -> tuple[float, Term] | None:
        """A search that reaches the next start takes its part of the risk along."""
        found = None
        risk = 0.0
        for start, end in zip(self.starts, [*self.starts[1:], len(self.lines)], strict=True):
            risk += self.risk / len(self.starts)
            bounds = upper_bound(self.wrong[start:end], self.counts[start:end], risk)
            passed = int(np.cumprod(bounds <= self.limit).sum())
            if passed:
                row = start + passed - 1
                count = float(self.counts[row])
                observed = float(self.wrong[row]) / count
                term = Term(None, self.limit, float(bounds[passed - 1]), observed, round(count, 1))
                found = float(self.lines[row]), term
            if start + passed < end:
                risk = 0
        return found


def _running_sums(scores: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each line, from above all scores to below them, and the sum of the values that reach it."""
    levels, level_of = np.unique(scores, return_inverse=True)
    sums = np.bincount(level_of, values, len(levels))[::-1].cumsum()
    just_above = np.nextafter(levels, np.float32(np.inf))
    # Halfway to the next score, so that another machine's rounding moves no photo across.
    lines = np.maximum(just_above, (levels + np.append(levels[1:], levels[-1:])) / 2)
    return np.append(lines[::-1], np.float32(-np.inf)), np.append(0.0, sums)


def _why_no_passes(checks: Checks, label: int, name: str, limit: float, risk: float) -> str:
    others = checks[checks.labels != label]
    fewest = fewest_bursts(limit, risk)
    return (
        f"Promising that at most {100 * limit:g}% pass as {name!r} takes {fewest} photos of other "
        f"classes, and there are {_counted(others)}. Add at least "
        f"{max(fewest - others.burst_count, 1)} more."
    )


def _why_no_error_rate(checks: Checks, search: _Search) -> str:
    cause = (
        f"An error of {100 * search.limit:g}% cannot be promised from {_counted(checks)} photos."
    )
    bursts = checks.burst_count
    more = _more_bursts_needed(search, bursts)
    if more:
        remedy = f"If further ones do as well, that takes about {more} more photos"
    else:
        remedy = (
            "Even its surest answers are wrong too often, so more check photos would not help "
            "unless they do better. See the mistakes with eval --report, and teach it more"
        )
    for percent in range(math.floor(100 * search.limit) + 1, 50):
        if replace(search, limit=percent / 100).loosest():
            return f"{cause} {remedy}. These would support --max-error {percent / 100:g}."
    return f"{cause} {remedy}."


def _more_bursts_needed(search: _Search, bursts: int) -> int | None:
    """Until the search would pass, if the share of mistakes at each line stays as it is."""
    total = search.counts[-1]
    if not total:
        return None
    growth = 1.0
    while growth < max(_MOST_GROWTH, 4 * fewest_bursts(search.limit, search.risk) / total):
        more = max(math.ceil(bursts * (growth - 1)), 1)
        growth = 1 + more / bursts
        grown = replace(search, wrong=growth * search.wrong, counts=growth * search.counts)
        if grown.loosest():
            return more
        growth *= 1.02
    return None


def _counted(checks: Checks) -> str:
    photos, bursts = len(checks.labels), checks.burst_count
    return str(photos) if photos == bursts else f"{bursts} (a burst counts as one, of {photos})"
