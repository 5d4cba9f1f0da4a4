"""The health check. It needs the photos that have just been learnt, and no older one."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cilkit.errors import listing
from cilkit.model.advice import Advice, advise
from cilkit.model.calibration import best_temperature
from cilkit.model.cosine.head import Cosine
from cilkit.model.cosine.held_out import HeldOut, Scored
from cilkit.model.cosine.probes import TEMPERATURES
from cilkit.model.expected import Exam, Expected
from cilkit.model.looks import find_looks
from cilkit.model.recent import Recent
from cilkit.model.state import State
from cilkit.model.statistics import Parts, Statistics

log = logging.getLogger(__name__)

_SUSPECT_PROBABILITY = 0.1  # a label is suspect below this, and below half of a guess's
_BURST_RARITY = 0.1  # a whole burst is misfiled far less often than one photo
_LARGEST_JUDGED_BURST = 1 / 3  # of its class. Without a larger one, the class is too little known.
# These two are on the scale of the head's similarities.
_LOOK_ALIKE = 0.8
_SAFE_MARGIN = 0.15
_FEWEST_PHOTOS = 5
_MOST_GUESSED = 0.5  # of the expected score. Guesses do not show what more photos would gain.
_MOST_SHOWN = 10
_CLASSES_AT_ONCE = 1024
_OTHER_HEAD = (
    "Only a model that cilkit learn started keeps held-out scores of all its classes. "
    "Score this one with cilkit eval."
)


@dataclass(frozen=True)
class SuspectLabel:
    path: str | int  # the row, for an image or a vector that has no file of its own
    label: str
    suggested: str
    gap: float  # by how much the suggested class scores higher


@dataclass(frozen=True)
class WeakClass:
    label: str
    images: int
    too_few: bool
    looks_like: str | None


@dataclass(frozen=True)
class EndangeredClass:
    label: str
    by: str
    margin: float  # by how much its mean still scores higher for itself


@dataclass(frozen=True)
class NewLook:
    classes: list[str]  # those that were seen both with it and without
    corrected: bool


@dataclass(frozen=True)
class Health:
    """Each list has its worst entry first."""

    suspect_labels: list[SuspectLabel] = field(default_factory=list)
    weak_classes: list[WeakClass] = field(default_factory=list)
    endangered_classes: list[EndangeredClass] = field(default_factory=list)
    new_looks: list[NewLook] = field(default_factory=list)
    expected: Expected | None = None
    expected_reason: str | None = _OTHER_HEAD  # why there is none
    advice: Advice | None = None


def check_up(
    judge: Cosine,
    held_out: HeldOut | None,
    classes: Sequence[str],
    wanted: Collection[str],
    old: Collection[str],
    extra_frames: np.ndarray | int = 0,
) -> Health:
    """The weak ones are sought among the `wanted` classes, and the endangered among the `old`."""
    is_wanted = np.array([name in wanted for name in classes], bool)
    is_new = np.array([name not in old for name in classes], bool)
    threats = judge.threats(is_new, _SAFE_MARGIN) if is_new.any() else ()
    endangered = [
        EndangeredClass(classes[label], classes[by], round(margin, 3))
        for label, by, margin in threats
    ]
    health = Health(
        suspect_labels=suspect_labels(judge, held_out, classes) if held_out else [],
        weak_classes=weak_classes(judge, np.flatnonzero(is_wanted), classes, extra_frames),
        endangered_classes=sorted(endangered, key=lambda entry: entry.margin),
    )
    return with_expected(health, judge, classes, extra_frames)


def with_expected(
    health: Health, judge: Cosine | None, classes: Sequence[str], extra_frames: np.ndarray | int = 0
) -> Health:
    """With the expected score and the advice, which need no photo at hand."""
    if judge is None or not judge.answers_by_cosines:
        return health
    exam = Exam(judge.probes, judge.statistics, extra_frames)
    if reason := exam.why_no_figure:
        return replace(health, expected_reason=reason)
    advice = advise(exam, classes) if exam.guessed_share < _MOST_GUESSED else None
    return replace(health, expected=exam.expected(), expected_reason=None, advice=advice)


def new_looks(state: State) -> list[NewLook]:
    """Those that the last step brought, if it has just been learnt."""
    judge, statistics = state.head.judge, state.head.statistics
    if not len(state.recent) or statistics is None or not state.history.width:
        return []
    known = judge.looks.shifts[judge.looks.is_sealed] if judge else statistics.means[:0]
    is_corrected = judge is not None and judge.answers_by_cosines
    return [
        NewLook([state.classes[label] for label in look.labels], is_corrected)
        for look in find_looks(state.history, state.steps, statistics, known)
        if look.is_in_last_step
    ]


def check_up_other_head(
    statistics: Statistics | None,
    photos: Recent,
    classes: Sequence[str],
    wanted: Collection[str],
    old: Collection[str],
) -> Health:
    """The same by a cosine head on another head's statistics, or else on the photos alone."""
    if statistics is None:
        empty = Statistics.empty(photos.features.shape[1], len(classes))
        statistics = empty.plus(Parts.of_samples(photos.features, photos.labels))
        # That head knows nothing of the old classes' earlier images, so it cannot judge them.
        wanted = set(wanted).difference(old)
        old = classes
    judge = Cosine(statistics)
    health = check_up(judge, judge.calibrate(photos, classes), classes, wanted, old)
    return replace(health, expected=None, expected_reason=_OTHER_HEAD, advice=None)


def suspect_labels(judge: Cosine, held: HeldOut, classes: Sequence[str]) -> list[SuspectLabel]:
    """The photos whose label the head finds improbable, without that photo or without its burst.

    The first finds a photo that was filed apart from its twins, and the second a misfiled burst.
    """
    alone, temperature = held.alone, judge.temperature
    rivals = np.count_nonzero(np.isfinite(judge.solution.coarse_bias))
    # With their twins to go by, answers are surer than the model's own temperature says.
    temperature_alone = temperature
    if len(held.labels) and rivals > 1:
        behind = alone.top_scores[:, 1:] - alone.top_scores[:, :1]
        hits = alone.answers == held.labels
        fitted = best_temperature(behind, hits, np.ones(len(hits)), TEMPERATURES)
        temperature_alone = min(temperature, fitted)

    least = min(_SUSPECT_PROBABILITY, 0.5 / rivals)
    found = {}
    is_odd_burst = _label_probabilities(held.unseen, temperature) < _BURST_RARITY * least
    is_odd_burst &= held.burst_shares <= _LARGEST_JUDGED_BURST
    is_odd_photo = _label_probabilities(alone, temperature_alone) < least
    for scored, is_suspect in ((held.unseen, is_odd_burst), (alone, is_odd_photo)):
        for row in np.flatnonzero(is_suspect):
            gap = round(float(scored.top_scores[row, 0] - scored.own_scores[row]), 3)
            label, suggested = classes[held.labels[row]], classes[scored.answers[row]]
            if held.names[row] is not None:
                found[row] = SuspectLabel(held.names[row], label, suggested, gap)
    return sorted((found[row] for row in sorted(found)), key=lambda entry: -entry.gap)


def _label_probabilities(scored: Scored, temperature: float) -> np.ndarray:
    highest = scored.top_scores[:, 0]
    total = np.exp((scored.top_scores - highest[:, None]) / temperature).sum(1)
    return np.exp((scored.own_scores - highest) / temperature) / total


def weak_classes(
    judge: Cosine, wanted: np.ndarray, classes: Sequence[str], extra_frames: np.ndarray | int = 0
) -> list[WeakClass]:
    """Of the classes with the labels `wanted`, those that are thin or that look like another."""
    counts = judge.statistics.counts
    directions = judge.solution.directions * (counts > 0)[:, None]
    is_thin = judge.has_few_photos(_FEWEST_PHOTOS + extra_frames)
    weak = []
    for start in range(0, len(wanted), _CLASSES_AT_ONCE):
        labels = wanted[start : start + _CLASSES_AT_ONCE]
        likeness = directions[labels] @ directions.T
        likeness[np.arange(len(labels)), labels] = 0
        for label, row in zip(labels, likeness, strict=True):
            twin = classes[row.argmax()] if row.max() > _LOOK_ALIKE else None
            if twin is not None or is_thin[label]:
                weak.append(
                    WeakClass(classes[label], int(counts[label]), bool(is_thin[label]), twin)
                )
    return sorted(weak, key=lambda entry: (entry.looks_like is None, entry.images, entry.label))


def announce(health: Health) -> None:
    """Say what was found, and what to do about it."""
    if health.suspect_labels:
        _warn(
            "These photos may have the wrong label. If so, take them out with cilkit undo --data "
            "before you delete them, or undo the step, and learn them rightly:",
            [
                f"{entry.path}: in {entry.label!r}, but looks like {entry.suggested!r}"
                for entry in health.suspect_labels
            ],
        )
    if thin := [entry.label for entry in health.weak_classes if entry.too_few]:
        log.warning(
            "Fewer than %d photos, so expect mistakes until you add more: %s.",
            _FEWEST_PHOTOS,
            listing(thin),
        )
    pairs = [sorted((e.label, e.looks_like)) for e in health.weak_classes if e.looks_like]
    if pairs:
        _warn(
            "These classes look alike, and may be mixed up. Check that they are not one thing:",
            list(dict.fromkeys(f"{one!r} and {other!r}" for one, other in pairs)),
        )
    if health.endangered_classes:
        _warn(
            "These old classes may lose photos to a new one. Check them with eval --baseline:",
            [f"{entry.label!r}, to {entry.by!r}" for entry in health.endangered_classes],
        )
    for look in health.new_looks:
        log.warning(
            "The new photos of %s share a look, as from another camera, that other classes lack. "
            "%s Learn some such photos of every class.",
            listing(look.classes),
            "The model corrects for it, and so differs from one that learnt everything at once."
            if look.corrected
            else "This model may take it for a sign of those classes.",
        )
    findings = (health.suspect_labels, health.weak_classes, health.endangered_classes)
    if not (any(findings) or health.new_looks):
        log.info("Health check: no suspect label, weak class or endangered class.")
    announce_expected(health)


def announce_expected(health: Health) -> None:
    expected, advice = health.expected, health.advice
    if expected is None:
        log.info("No expected score. %s", health.expected_reason)
        return
    log.info(
        "Expect about %.0f%% right on new photos like these, and most likely %.0f to %.0f%%.",
        *(100 * share for share in (expected.top1, expected.low, expected.high)),
    )
    if advice is None:
        log.info(
            "That is an estimate from guessed labels. To measure it, label some photos at random, "
            "and give them to cilkit eval."
        )
    elif advice.more_photos_pay:
        log.info(
            "Twice the photos should gain about %.0f in every 100. These would gain most: %s.",
            100 * advice.gain_from_doubling,
            listing(entry.label for entry in advice.classes),
        )
    else:
        log.info("More photos like these have stopped paying: twice as many would gain under 1%.")


def _warn(heading: str, lines: list[str]) -> None:
    shown = lines[:_MOST_SHOWN]
    if len(lines) > len(shown):
        shown.append(f"and {len(lines) - len(shown)} more, which --json lists")
    log.warning("%s", "\n  ".join([heading, *shown]))
