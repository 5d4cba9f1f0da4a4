"""A sum of statistics that scores classes of many photos, of one picture and of words alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from cilkit.data.samples import NO_ID
from cilkit.model.calibration import Confidence
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.held_out import HeldOut, score_held_out
from cilkit.model.cosine.look_corrections import LookCorrections
from cilkit.model.cosine.probes import Probes
from cilkit.model.cosine.rivals import Rivals
from cilkit.model.cosine.solution import Solution, solve
from cilkit.model.exposures import Exposure
from cilkit.model.head import HEAD, Answer, Head, StoredHead, Totals
from cilkit.model.history import counterexamples
from cilkit.model.looks import find_looks
from cilkit.model.recent import Recent
from cilkit.model.ruled_out import RuledOut
from cilkit.model.statistics import Parts, Statistics, unit
from cilkit.runtime.memory import check_fits
from cilkit.storage.artifact import Artifact

if TYPE_CHECKING:
    import onnx

Arrays = dict[str, np.ndarray]
_SCATTER = "statistics.scatter"
_CLASSES_AT_ONCE = 256


class Cosine(Head):
    name = "cosine"
    answers_by_cosines = True  # so that its probes say how well it answers
    memory_remedy = "Learn the images in several steps, or use a backbone with fewer features."

    def __init__(
        self,
        statistics: Statistics,
        coarse_width: int | None = None,
        constants: Constants | None = None,
    ) -> None:
        """The first `coarse_width` features are the network's own output. By default, all are."""
        self.coarse_width = coarse_width or statistics.width
        self.constants = constants or Constants()
        self.probes = Probes.none()
        self._statistics = statistics
        self._words: Mapping[int, np.ndarray] = {}
        # By label, what a second view adds to the features of a class's only photo, a cut-out.
        self._views: Mapping[int, np.ndarray] = {}
        self.looks = LookCorrections.none(statistics.width)
        self._confidence: Confidence | None = None
        self._solution: Solution | None = None
        self._rivals: Rivals | None = None

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        model = artifact.model
        file = artifact.file(HEAD)
        assert model.constants is not None
        head = cls(Statistics.empty(0), constants=Constants(**model.constants))
        head.restore(file.tensors(), lambda: file.tensors()[_SCATTER])
        if artifact.lost and not artifact.has("history"):  # which alone could follow these ids
            head.probes = head.probes.without_ids()
            head.looks = head.looks.sealed()
        head._confidence = Confidence(**model.confidence) if model.confidence else None
        return head

    def restore(self, arrays: Arrays, scatter: Callable[[], np.ndarray] | None = None) -> None:
        """Become the head that gave these `arrays`. `scatter` can read theirs again."""
        counts, means = arrays["statistics.counts"], arrays["statistics.means"]
        words = arrays["words"]
        self.coarse_width = words.shape[1]
        self.probes = Probes.stored_in(arrays)
        self.looks = LookCorrections.stored_in(arrays, means.shape[1])
        self.ruled_out = RuledOut.stored_in(arrays)
        self._set(
            Statistics(counts, means, scatter or arrays[_SCATTER]),
            {label: words[label] for label in np.flatnonzero(words.any(1)).tolist()},
            dict(zip(map(int, arrays.get("viewed", ())), arrays.get("views", ()), strict=True)),
        )

    def arrays(self, with_photo_ids: bool) -> Arrays:
        """What its file holds."""
        statistics = self._statistics
        words = np.zeros((len(statistics.counts), self.coarse_width), np.float32)
        for label, row in self._words.items():
            words[label] = row
        probes = self.probes if with_photo_ids else self.probes.without_ids()
        arrays = {
            "statistics.counts": statistics.counts,
            "statistics.means": statistics.means,
            _SCATTER: statistics.scatter,
            "words": words,
            **{f"probes.{name}": column for name, column in vars(probes).items()},
            **self.ruled_out.arrays(),
            **(self.looks if with_photo_ids else self.looks.sealed()).arrays(),
        }
        if self._views:
            arrays["viewed"] = np.array(list(self._views), np.int64)
            arrays["views"] = np.stack(list(self._views.values()))
        return arrays

    def stored(self, with_photo_ids: bool) -> StoredHead:
        confidence = asdict(self.confidence) if self.confidence else None
        return StoredHead(confidence, asdict(self.constants), {HEAD: self.arrays(with_photo_ids)})

    # What it can do, and what it knows.

    @property
    def can_learn(self) -> bool:
        return True

    @property
    def can_undo(self) -> bool:
        return True

    @property
    def can_join(self) -> bool:
        return True

    @property
    def takes_counterexamples(self) -> bool:
        return self.answers_by_cosines

    @property
    def takes_guesses(self) -> bool:
        return self.answers_by_cosines

    def check_can_merge(self, model: str) -> None:
        pass

    def check_takes_words(self, model: str) -> None:
        pass

    @staticmethod
    def working_bytes(classes: int, width: int, images: int) -> int:
        """Some ten copies of the statistics exist at once, and three of a step's features."""
        return 10 * 8 * width * (classes + width) + 3 * 4 * images * width

    def check_fits(self, classes: int, images: int) -> None:
        needed = self.working_bytes(classes, self._statistics.width, images)
        check_fits(
            f"Learning {images:,} images into {classes:,} classes", needed, self.memory_remedy
        )

    @property
    def confidence(self) -> Confidence | None:
        return self._confidence

    @property
    def statistics(self) -> Statistics:
        return self._statistics

    @property
    def words(self) -> Mapping[int, np.ndarray]:
        return self._words

    @property
    def views(self) -> Mapping[int, np.ndarray]:
        return self._views

    @property
    def judge(self) -> Cosine:
        return self

    def exposures(self) -> Iterator[Exposure]:
        yield from self._statistics.exposures()
        yield Exposure("counterexamples", self.ruled_out.labels(len(self._statistics.counts)))

    # Scoring.

    @property
    def solution(self) -> Solution:
        if self._solution is None:
            self._solution = self._solution_with(self.looks)
        return self._solution

    def _solution_with(self, looks: LookCorrections | None) -> Solution:
        learnt = (self._statistics, self._words, self._views)
        return solve(*learnt, self.coarse_width, self.constants, looks)

    @property
    def rivals(self) -> Rivals | None:
        if self._rivals is None and len(self.ruled_out):
            self._rivals = Rivals.of(
                self.ruled_out,
                self.solution,
                self.statistics,
                self.constants,
                self.probes.familiarity,
            )
        return self._rivals

    @property
    def temperature(self) -> float:
        factor = self._confidence.temperature if self._confidence else 1
        return factor * self.constants.usual_temperature

    def answer(self, features: np.ndarray) -> Answer:
        scores, familiarity = self.solution.similarities(features)
        if rivals := self.rivals:
            familiarity = familiarity + rivals.change(features, scores.argmax(1), self.solution)
        return Answer(scores / self.temperature, familiarity)

    def held_out(self, photos: Recent) -> HeldOut:
        """What these photos, which it has learnt, would score if it had not."""
        # Holding out needs the scatter's own whitening, and so goes without the corrections.
        solution = self._solution_with(None) if self.looks else self.solution
        return score_held_out(self._statistics, solution, photos)

    def has_few_photos(self, fewest: np.ndarray | int) -> np.ndarray:
        return self._statistics.counts < fewest

    def threats(self, is_new: np.ndarray, safe_margin: float) -> Iterator[tuple[int, int, float]]:
        """Each old class whose typical photo a new class comes close to taking, that new class,
        and the margin that is left."""
        old = np.flatnonzero(~is_new & (self._statistics.counts > 0))
        new = np.flatnonzero(is_new)
        for start in range(0, len(old), _CLASSES_AT_ONCE):
            labels = old[start : start + _CLASSES_AT_ONCE]
            margins = self.solution.margins(self._statistics.means[labels], labels, new)
            for row in np.flatnonzero(margins.min(1) < safe_margin):
                yield int(labels[row]), int(new[margins[row].argmin()]), float(margins[row].min())

    def onnx_graph(self) -> onnx.ModelProto:
        from cilkit.model.cosine.graph import graph_of  # onnx takes a while to load

        return graph_of(self.solution, self.temperature, self.rivals)

    def onnx_bytes(self) -> int:
        parts = [
            *vars(self.solution).values(),
            *(vars(self.rivals).values() if self.rivals else ()),
        ]
        return sum(np.asarray(part).nbytes for part in parts)

    # Changing it.

    def add(self, features: np.ndarray, labels: np.ndarray) -> None:
        self._set(self._statistics.plus(Parts.of_samples(features, labels)))

    def follow(self, totals: Totals) -> None:
        now = labels_now(totals.places, len(self._statistics.counts))
        probes = self.probes.renumbered(now)
        today = totals.history.labels_of(probes.photos, totals.classes)
        labels = np.where(probes.photos == NO_ID, probes.labels, today)
        self.probes = probes.relabelled(labels, labels != probes.labels)
        if self.answers_by_cosines:
            sealed = self.looks[self.looks.is_sealed].renumbered(now)
            found = find_looks(totals.history, totals.steps, totals.statistics, sealed.shifts)
            self.looks = sealed.plus(*(look.corrections for look in found))
        standing = totals.history.standing_counterexamples
        self.ruled_out = counterexamples.for_head(standing, totals.classes)
        self._set(totals.statistics, totals.words, totals.views)

    def calibrate(self, recent: Recent, classes: Sequence[str]) -> HeldOut | None:
        held = self.held_out(recent) if len(recent) else None
        if held:
            probes = Probes.of(held, self._statistics.counts.sum())
            is_extra = np.isin(probes.photos, recent.ids[recent.is_extra_frame])
            self.probes = self.probes.plus(probes[~is_extra])
        ratios = self.solution.noise_ratios if len(self.probes) else np.zeros(0)
        self._calibrate_by_probes(ratios)
        return held

    def add_probes(self, probes: Probes) -> None:
        """Those that stand for the head as it is now, though another has scored them."""
        ratios = self.solution.noise_ratios
        self.probes = self.probes.plus(replace(probes, noise_ratios=ratios[probes.labels]))
        self._calibrate_by_probes(ratios)

    def outdate_probes(self, photos: np.ndarray) -> None:
        """For photos that were chosen for being hard, and so do not stand for new ones."""
        is_chosen = np.isin(self.probes.photos, photos) & ~self.probes.is_guessed
        self.probes = self.probes.outdated(is_chosen)
        self._calibrate_by_probes(self.solution.noise_ratios)

    def _calibrate_by_probes(self, noise_ratios: np.ndarray) -> None:
        usual = self.constants.usual_temperature
        self._confidence = self.probes.standing().confidence(usual, noise_ratios)
        self._rivals = None

    def keep(self, labels: np.ndarray) -> None:
        now = labels_now(labels, len(self._statistics.counts))
        probes = self.probes.renumbered(now)
        self.probes = probes[probes.labels >= 0]
        self.ruled_out = self.ruled_out.renumbered(now, len(labels))
        self.looks = self.looks.renumbered(now)
        self._set(self._statistics.only(labels), _moved(self._words, now), _moved(self._views, now))

    def join(self, source: int, target: int) -> None:
        now = np.arange(len(self._statistics.counts))
        now[source] = target
        probes = self.probes.renumbered(now)
        self.probes = probes.relabelled(probes.labels, probes.labels == target)
        self.ruled_out = self.ruled_out.renumbered(now, len(now))
        self.looks = self.looks.renumbered(now)
        statistics = self._statistics.joined(source, target)
        self._set(statistics, _moved(self._words, now), _moved(self._views, now))

    def merge(self, other: Cosine, places: np.ndarray) -> None:
        words = dict(self._words)
        for label, row in _moved(other.words, places).items():
            words[label] = unit(words.get(label, 0) + row)
        self.probes = self.probes.merged(other.probes, places)
        self.looks = self.looks.plus(other.looks.renumbered(places))
        statistics = self._statistics.merged(other.statistics, places)
        if len(statistics.counts) > max(len(self._statistics.counts), len(places)):
            self.probes = self.probes.outdated()  # neither side's have met the other's classes
        theirs = other.ruled_out.renumbered(places, len(statistics.counts))
        self.ruled_out = self.ruled_out.plus(theirs)
        self._set(statistics, words, {**self._views, **_moved(other.views, places)})

    def _set(
        self,
        statistics: Statistics,
        words: Mapping[int, np.ndarray] | None = None,
        views: Mapping[int, np.ndarray] | None = None,
    ) -> None:
        self._statistics = statistics
        self._words = self._words if words is None else words
        views = self._views if views is None else views
        self._views = {label: row for label, row in views.items() if statistics.counts[label] == 1}
        if self._words:  # they show the output's width even where a stream did not know it
            self.coarse_width = len(next(iter(self._words.values())))
        self._solution = None
        self._rivals = None


def labels_now(places: np.ndarray, classes_before: int) -> np.ndarray:
    """For each earlier label its new one, or −1, given each new label's earlier one."""
    now = np.full(classes_before, -1)
    now[places[places >= 0]] = np.flatnonzero(places >= 0)
    return now


def _moved(rows: Mapping[int, np.ndarray], now: np.ndarray) -> dict[int, np.ndarray]:
    return {int(now[label]): rows[label] for label in sorted(rows) if now[label] >= 0}
