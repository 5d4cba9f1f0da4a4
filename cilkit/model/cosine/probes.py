"""What held-out photos scored, kept so that every later step can calibrate on all of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from cilkit.data.samples import NO_ID
from cilkit.model.calibration import Confidence, best_temperature, reject_threshold
from cilkit.model.cosine.held_out import LARGEST_SHARE, SCORES_KEPT, HeldOut

MOST_PROBES = 5000
NO_BURST = -1  # of a probe that says nothing of today's accuracy, and only calibrates
TEMPERATURES = np.logspace(-3, 0, 121)
_GUESSES_BESIDE_REAL = 2  # a class's guessed probes count for so many, once it has real ones
_NO_RIVAL = -1e4  # a score where the model had too few classes; stored numbers must be finite


def highest_scores(scores: np.ndarray) -> np.ndarray:
    """Those that a probe keeps of each row, the highest first."""
    kept = np.full((len(scores), SCORES_KEPT), _NO_RIVAL, np.float32)
    highest = np.sort(scores, 1)[:, ::-1][:, :SCORES_KEPT]
    kept[:, : highest.shape[1]] = np.maximum(highest, _NO_RIVAL)
    return kept


@dataclass(frozen=True, eq=False)
class Probes:
    """A few numbers for each probe, and none of its features."""

    labels: np.ndarray
    photos: np.ndarray  # their ids, which are stored only together with a history
    top_scores: np.ndarray  # the highest first
    familiarity: np.ndarray
    answers: np.ndarray  # −1 for a class that is gone
    learnable: np.ndarray  # it was wrong, and the model that had learnt it was right
    bursts: np.ndarray  # a number that the probes of a burst share
    model_sizes: np.ndarray  # how many photos the model had then
    noise_ratios: np.ndarray  # of its class then, as `Solution` has them
    is_guessed: np.ndarray  # its label is a guess, and whether it is a hit only an estimate

    @classmethod
    def of(cls, held: HeldOut, model_size: int) -> Probes:
        unseen = held.unseen
        top_scores = highest_scores(unseen.top_scores)
        scored = (top_scores, held.familiarity, unseen.answers, held.learnable)
        sizes = np.full_like(held.ids, model_size)
        rest = (held.bursts, sizes, held.noise_ratios, np.zeros(len(held.ids), bool))
        probes = cls(held.labels, held.ids, *scored, *rest)
        return probes[held.burst_shares <= LARGEST_SHARE]

    @classmethod
    def none(cls) -> Probes:
        ids = np.zeros(0, np.int64)
        scores = np.zeros((0, SCORES_KEPT), np.float32)
        flags = np.zeros(0, bool)
        return cls(ids, ids, scores, scores[:, 0], ids, flags, ids, ids, scores[:, 0], flags)

    @classmethod
    def stored_in(cls, arrays: Mapping[str, np.ndarray]) -> Probes:
        columns = {name.removeprefix("probes."): array for name, array in arrays.items()}
        if "hits" in columns:  # format 3 held out quarters of a class, and had sizes in classes
            labels, counts = columns["labels"], columns["statistics.counts"]
            columns["answers"] = np.where(columns["hits"], labels, -1)
            columns["learnable"] = np.zeros(len(labels), bool)
            columns["bursts"] = np.full_like(labels, NO_BURST)
            columns["model_sizes"] = columns["model_sizes"] * max(round(counts.mean()), 1)
        columns.setdefault("noise_ratios", np.zeros_like(columns["familiarity"]))
        columns.setdefault("is_guessed", np.zeros_like(columns["learnable"]))
        return cls(*(columns[column.name] for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray) -> Probes:
        return Probes(**{name: column[which] for name, column in vars(self).items()})

    @property
    def hits(self) -> np.ndarray:
        return self.answers == self.labels

    @property
    def weights(self) -> np.ndarray:
        """Scores drift as a model grows, so a probe counts by the square of its model's size."""
        weights = np.square(self.model_sizes / self.model_sizes.max())
        if not self.is_guessed.any():
            return weights
        classes = self.labels.max() + 1
        guessed = np.bincount(self.labels, self.is_guessed, classes)[self.labels]
        has_real = np.isin(self.labels, self.labels[~self.is_guessed])
        yields = self.is_guessed & has_real
        return weights * np.where(
            yields, _GUESSES_BESIDE_REAL / guessed.clip(_GUESSES_BESIDE_REAL), 1
        )

    def standing(self) -> Probes:
        """Without the real ones from before a step of guesses, of the classes that it changed.

        They stand again if that step is undone.
        """
        guessed = np.flatnonzero(self.is_guessed & (self.bursts != NO_BURST))
        if not len(guessed):
            return self
        is_later = np.arange(len(self)) > guessed[-1]
        is_untouched = ~np.isin(self.labels, self.labels[guessed])
        return self[self.is_guessed | ((is_later | is_untouched) & (self.bursts != NO_BURST))]

    def plus(self, later: Probes) -> Probes:
        """A photo that is in both keeps its later scores, if all its burst was scored again."""
        is_again = np.isin(self.photos, later.photos) & (self.photos != NO_ID)
        stands_alone = (self.bursts == NO_BURST) | self.is_guessed
        is_again &= ~np.isin(self.bursts, self.bursts[~is_again]) | stands_alone
        earlier = self[~is_again]
        later = later[~np.isin(later.photos, earlier.photos) | (later.photos == NO_ID)]
        earlier = earlier.numbered_from(0)
        later = later.numbered_from(len(earlier))
        columns = zip(vars(earlier).values(), vars(later).values(), strict=True)
        both = Probes(*map(np.concatenate, columns))
        if len(both) <= MOST_PROBES:
            return both
        # Evenly, so that every step keeps its share.
        return both[np.linspace(0, len(both) - 1, MOST_PROBES).astype(int)]

    def merged(self, other: Probes, places: np.ndarray) -> Probes:
        """Probes that both have, from a common ancestor, count once."""
        own = set(self.signatures())
        is_new = np.array([signature not in own for signature in other.signatures()], bool)
        return self.plus(other.renumbered(places)[is_new])

    def signatures(self) -> list[tuple[float, float]]:
        """What tells one probe from another, and survives every correction."""
        return list(zip(self.top_scores[:, 0].tolist(), self.familiarity.tolist(), strict=True))

    def without_ids(self) -> Probes:
        return replace(self, photos=np.full_like(self.photos, NO_ID))

    def outdated(self, which: np.ndarray | bool = True) -> Probes:
        return replace(self, bursts=np.where(which, NO_BURST, self.bursts))

    def renumbered(self, now: np.ndarray) -> Probes:
        """For a model in which class i has become `now[i]`, which is −1 if it is gone."""
        answers = np.where(self.answers < 0, -1, now[self.answers])
        return replace(self, labels=now[self.labels], answers=answers)

    def relabelled(self, labels: np.ndarray, is_moved: np.ndarray) -> Probes:
        """With these labels, and without the probes whose label is −1.

        A moved one's scores are those of other classes than today's, so they set no temperature.
        """
        top_scores = self.top_scores.copy()
        top_scores[is_moved, 1:] = _NO_RIVAL
        ratios = self.noise_ratios * ~is_moved
        return replace(self, labels=labels, top_scores=top_scores, noise_ratios=ratios)[labels >= 0]

    def familiarity_today(self, noise_ratios: np.ndarray) -> np.ndarray:
        """Later classes move the centre and the whitening, and so how far a class stands out.

        A probe's own noise ratio is taken to have changed as its class's has.
        """
        then, now = self.noise_ratios, noise_ratios[self.labels]
        growth = np.divide(now, then, out=np.ones_like(now), where=(then > 0) & (now > 0))
        share_of_noise = (1 - np.square(self.familiarity)).clip(0)
        return self.familiarity / np.sqrt(1 + (growth - 1) * share_of_noise)

    def confidence(self, usual_temperature: float, noise_ratios: np.ndarray) -> Confidence | None:
        """What the probes say, or None without any. The temperature multiplies the usual one."""
        if not len(self):
            return None
        weights = self.weights
        temperature = usual_temperature
        rivalled = self.top_scores[:, 1] > _NO_RIVAL
        if rivalled.any():
            scores = self.top_scores[rivalled].astype(np.float64)
            gaps = scores[:, 1:] - scores[:, :1]
            hits = self.hits[rivalled]
            temperature = best_temperature(gaps, hits, weights[rivalled], TEMPERATURES)
        # Less of their drift is left, so the earlier probes count for more here.
        threshold = reject_threshold(self.familiarity_today(noise_ratios), np.sqrt(weights))
        return Confidence(temperature / usual_temperature, threshold, len(self))

    def numbered_from(self, start: int) -> Probes:
        """A burst's number is the position of its first probe, and so tells nothing of a photo."""
        _, firsts, inverse = np.unique(self.bursts, return_index=True, return_inverse=True)
        bursts = np.where(self.bursts == NO_BURST, NO_BURST, start + firsts[inverse])
        return replace(self, bursts=bursts)
