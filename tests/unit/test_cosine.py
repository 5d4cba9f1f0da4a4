"""The head of `learn`, its held-out scores and its health, on vectors whose truth is known."""

from dataclasses import fields, replace

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from cilkit.model import health
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.head import Cosine
from cilkit.model.cosine.rivals import Rivals
from cilkit.model.cosine.solution import solve
from cilkit.model.metrics import calibration_error
from cilkit.model.predictions import softmax
from cilkit.model.recent import Recent
from cilkit.model.ruled_out import RuledOut
from cilkit.model.statistics import Parts, Statistics, unit

random = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def seeded():
    random.bit_generator.state = np.random.default_rng(1).bit_generator.state


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def statistics_of(features, labels, classes=0):
    return Statistics.empty(features.shape[1], classes).plus(Parts.of_samples(features, labels))


def taught(features, labels):
    return Cosine(statistics_of(features, labels))


def around(centres, labels, spread=0.5):
    return unit(centres[labels] + spread * normal(len(labels), centres.shape[1]))


def in_bursts(centres, scenes, shots, spread=1.0):
    """For each class, several scenes with near-identical shots of each. Also each shot's scene."""
    scene_labels = np.arange(len(centres)).repeat(scenes)
    views = centres[scene_labels] + spread * normal(len(scene_labels), centres.shape[1])
    scene_of = np.arange(len(views)).repeat(shots)
    return around(views, scene_of, 0.1), scene_labels[scene_of], scene_of


def photos(features, labels, clips=None, first_id=1):
    rows = range(len(labels))
    return Recent.of([first_id + row for row in rows], features, rows, clips).labelled(labels)


def held_out(features, labels, clips=None):
    return taught(features, labels).held_out(photos(features, labels, clips))


def learnt_in_steps(features, labels, steps=1, clips=None):
    """A calibrated head, and its health. A step brings some classes, and has no earlier photo."""
    head = Cosine(Statistics.empty(features.shape[1]))
    names = [chr(ord("a") + label) for label in range(labels.max() + 1)]
    every = photos(features, labels, clips)
    for classes in np.array_split(np.arange(len(names)), steps):
        step = every[np.isin(labels, classes)]
        head.add(step.features, step.labels)
        held = head.calibrate(step, names)
    return head, health.check_up(head, held, names, names, names)


def suspects(features, labels, clips=None):
    found = learnt_in_steps(features, labels, clips=clips)[1].suspect_labels
    return {entry.path: entry.suggested for entry in found}


def top1(head, tests, truth):
    return (head.answer(tests).logits.argmax(1) == truth).mean()


def test_classes_of_equal_size_score_the_cosine_under_a_ridged_scatter():
    labels = np.tile(np.arange(4), 30)
    x = around(normal(4, 8), labels).astype(float)
    means = np.stack([x[labels == label].mean(0) for label in range(4)])
    scatter = sum(30 * np.cov(x[labels == label].T, bias=True) for label in range(4))
    ridged = scatter + 0.15 * (scatter.trace() / 8 + 0.01) * np.eye(8)
    values, vectors = np.linalg.eigh(ridged)
    whitening = vectors / np.sqrt(values)
    centre = means.sum(0) / 4.5
    expected = cosine_similarity((x - centre) @ whitening, (means - centre) @ whitening)
    np.testing.assert_allclose(taught(x, labels).solution.similarities(x)[0], expected, atol=1e-6)


def test_neither_order_nor_scale_changes_a_score():
    labels = np.concatenate([np.arange(6), random.integers(6, size=24)])
    features = 3 * normal(6, 6)[labels] + normal(30, 6) @ normal(6, 6) + 5
    pieces = Cosine(Statistics.empty(6))
    for rows in np.array_split(random.permutation(30), 5):
        pieces.add(100 * features[rows], labels[rows])
    whole = taught(features, labels).answer(features).logits
    np.testing.assert_allclose(pieces.answer(100 * features).logits, whole, atol=1e-3)


def test_statistics_are_numpys_whatever_is_added_taken_out_or_joined():
    labels = random.integers(4, size=120)
    features = normal(120, 6) @ normal(6, 6) + 5
    gone = (random.random(120) < 0.3) | (labels == 1)
    left = statistics_of(features, labels).minus(Parts.of_samples(features[gone], labels[gone]))
    joined = left.joined(3, 0)

    rows = [features[~gone & np.isin(labels, own)].astype(float) for own in ([0, 3], [2])]
    assert joined.counts.tolist() == [len(rows[0]), 0, len(rows[1]), 0]
    np.testing.assert_allclose(joined.means[[0, 2]], [own.mean(0) for own in rows])
    assert not joined.means[[1, 3]].any()
    scatter = sum(len(own) * np.cov(own.T, bias=True) for own in rows)
    np.testing.assert_allclose(joined.scatter, scatter, atol=1e-9)


def test_words_name_a_class_until_its_photos_outweigh_them():
    centres = normal(3, 64)
    labels = np.tile(np.arange(3), 20)
    tests = around(centres, labels)

    def answers(statistics, order):
        words = dict(enumerate(unit(centres[order])))
        return solve(statistics, words, {}, 64, Constants()).similarities(tests)[0].argmax(1)

    nothing = Statistics.empty(64, 3)
    assert (answers(nothing, [0, 1, 2]) == labels).all()
    assert (answers(nothing, [1, 0, 2]) == np.array([1, 0, 2])[labels]).all()
    assert (answers(statistics_of(around(centres, labels), labels), [1, 0, 2]) == labels).all()


def test_a_held_out_burst_scores_as_under_a_scatter_and_means_that_lack_it():
    labels = np.arange(4).repeat(12)
    x = around(normal(4, 64), labels).astype(float)
    burst = np.arange(48) < 3
    held = held_out(x, labels, clips=np.where(burst, 0, np.arange(48)))

    def means_and_scatter(rows):
        own = [x[rows & (labels == label)] for label in range(4)]
        scatter = sum(len(each) * np.cov(each.T, bias=True) for each in own)
        return np.stack([each.mean(0) for each in own]), scatter

    whole_means, whole_scatter = means_and_scatter(np.ones(48, bool))
    means, scatter = means_and_scatter(~burst)
    ridge = 0.15 * (whole_scatter.trace() / 64 + 0.01)
    whitening = np.linalg.cholesky(np.linalg.inv(scatter + ridge * np.eye(64)))
    centre = means.sum(0) / 4.5
    directions = (means - centre) @ whitening
    scores = cosine_similarity((x[burst] - centre) @ whitening, directions)
    noise = np.square((whole_means[0] - means[0]) @ whitening).sum()
    scores[:, 0] /= np.sqrt(1 - noise / np.square(directions[0]).sum())
    np.testing.assert_allclose(held.unseen.top_scores[burst], -np.sort(-scores), atol=1e-4)


def test_bursts_are_found_and_unrelated_photos_are_left_apart():
    features, labels, scene_of = in_bursts(normal(3, 256), scenes=6, shots=4)
    bursts = held_out(features, labels).bursts
    assert ((bursts[:, None] == bursts) == (scene_of[:, None] == scene_of)).all()
    for width in (8, 256):  # narrow vectors are often alike by chance
        labels = np.arange(3).repeat(40)
        assert len(set(held_out(around(normal(3, width), labels), labels).bursts)) > 105


def test_a_loose_likeness_makes_a_burst_only_where_most_photos_have_a_twin():
    labels = np.arange(4).repeat(24)
    sessions, pairs = np.arange(96) // 8, np.arange(96) // 2
    loosely = 3 * normal(4, 1024)[labels] + 0.9 * normal(12, 1024)[sessions]
    in_pairs = loosely + normal(48, 1024)[pairs] + 0.3 * normal(96, 1024)
    assert len(set(held_out(in_pairs, labels).bursts)) == 12
    assert len(set(held_out(loosely + 1.2 * normal(96, 1024), labels).bursts)) == 96


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(("scenes", "shots", "signal"), [(4, 5, 0.5), (20, 1, 0.35), (3, 1, 0.5)])
def test_what_a_model_says_of_itself_holds_on_new_scenes(steps, scenes, shots, signal):
    centres = signal * normal(60, 64)
    head, found = learnt_in_steps(*in_bursts(centres, scenes, shots)[:2], steps)
    later, truth, _ = in_bursts(centres, scenes=30, shots=1)
    answer = head.answer(later)
    hits = answer.logits.argmax(1) == truth
    assert 0.3 < hits.mean() < 0.8  # where a random fold of bursts scores 100%
    assert calibration_error(softmax(answer.logits).max(1), hits) < 0.1
    assert 0.005 < (answer.familiarity < head.confidence.threshold).mean() < 0.12
    expected = found.expected
    assert expected.top1 == pytest.approx(hits.mean(), abs=0.06 if steps == 1 else 0.1)
    assert expected.low < expected.top1 < expected.high < expected.low + 0.2


def share_rejected(head, features):
    return (head.answer(features).familiarity < head.confidence.threshold).mean()


def test_the_threshold_follows_when_later_classes_make_the_first_stand_out_less():
    labels, shares = np.arange(12).repeat(60), []
    for _ in range(4):
        centres = 3 * normal(1, 256) + 0.5 * normal(12, 256)  # with much in common
        head, _ = learnt_in_steps(around(centres, labels, 1), labels, steps=6)
        shares.append(share_rejected(head, around(centres, labels.repeat(3), 1)))
    assert 0.03 < np.mean(shares) < 0.075


def test_photos_of_one_visit_do_not_vouch_for_each_other_s_familiarity():
    centres, labels = 0.35 * normal(12, 512), np.arange(12).repeat(24)

    def visits():
        return around(centres[labels] + 0.65 * normal(48, 512).repeat(6, 0), np.arange(288), 0.8)

    head, _ = learnt_in_steps(visits(), labels)
    assert len(set(head.probes.bursts)) > 200  # too loose to be bursts
    assert share_rejected(head, visits()) < 0.12


def test_old_classes_are_expected_to_lose_photos_to_later_look_alikes():
    centres = np.tile(normal(4, 64), (2, 1)) + 0.15 * normal(8, 64)
    labels = np.arange(8).repeat(100)
    head, found = learnt_in_steps(around(centres, labels, 1), labels, steps=2)
    assert head.probes.hits[:400].mean() > 0.99
    assert found.expected.top1 == pytest.approx(
        top1(head, around(centres, labels, 1), labels), abs=0.05
    )


@pytest.mark.parametrize(
    ("counts", "reason"),
    [([30], "one class"), ([3, 3, 3], "fewer than 12"), ([30, 30, 1], "1 of the 3 classes")],
)
def test_no_score_is_expected_from_too_little(counts, reason):
    labels = np.arange(len(counts)).repeat(counts)
    _, found = learnt_in_steps(around(normal(3, 64), labels), labels)
    assert found.expected is None and found.advice is None and reason in found.expected_reason


def test_an_untested_class_lowers_the_range_and_a_merge_of_other_classes_ends_it():
    labels = np.arange(5).repeat([30, 30, 30, 30, 1])
    head, found = learnt_in_steps(around(normal(5, 64), labels), labels)
    assert found.expected.top1 == 1 and 0.75 < found.expected.low < 0.8
    head.merge(learnt_in_steps(around(normal(5, 64), labels), labels)[0], np.arange(5, 10))
    assert "merge" in health.with_expected(health.Health(), head, "abcdefghij").expected_reason


def test_photos_that_hardly_differ_promise_little():
    features, labels, _ = in_bursts(normal(3, 64), scenes=1, shots=20)
    assert learnt_in_steps(features, labels)[1].expected.low < 0.6
    assert learnt_in_steps(np.ones_like(features), labels)[1].expected.top1 < 0.4


def test_a_probe_is_not_scored_again_once_its_twins_are_gone():
    features, labels, _ = in_bursts(0.2 * normal(3, 256), scenes=6, shots=4)
    head, before = learnt_in_steps(features, labels)
    held = head.calibrate(photos(features, labels)[::4], "abc")
    assert held.hits.all() and before.expected.top1 < 0.95
    assert health.with_expected(before, head, "abc") == before


def test_the_advice_names_the_class_that_gains_and_knows_when_more_has_stopped_paying():
    centres = 0.35 * normal(4, 64)

    def learnt(counts):
        labels = np.arange(4).repeat(counts)
        return learnt_in_steps(around(centres, labels, 1), labels)

    assert learnt([40, 6, 40, 40])[1].advice.classes[0].label == "b"
    truth = np.arange(4).repeat(500)
    tests = around(centres, truth, 1)
    (few, said), (twice, _) = learnt(30), learnt(60)
    gain = top1(twice, tests, truth) - top1(few, tests, truth)
    assert said.advice.more_photos_pay
    assert said.advice.gain_from_doubling == pytest.approx(gain, abs=0.05)
    _, said = learnt(400)
    assert said.expected.top1 < 0.96 and not said.advice.more_photos_pay


def test_flipped_labels_are_found_with_their_true_class():
    truth = np.tile(np.arange(8), 25)
    features = around(normal(8, 64), truth, 1.0)
    labels = truth.copy()
    flipped = [3, 50, 77, 120, 199]
    labels[flipped] = (truth[flipped] + 1) % 8
    assert suspects(features, labels) == {row: "abcdefgh"[truth[row]] for row in flipped}


def test_one_wrong_label_among_near_copies_is_found_and_spoils_no_confidence():
    truth = np.arange(3).repeat(12)
    features = around(normal(3, 64), truth, 0.02)
    labels = truth.copy()
    labels[0] = 1
    assert suspects(features, labels) == {0: "a"}
    head, _ = learnt_in_steps(features, labels)
    assert softmax(head.answer(features[24:]).logits).max(1).min() > 0.85


def test_a_photo_filed_apart_from_its_twins_is_found_where_the_classes_are_hard():
    features, labels, _ = in_bursts(0.1 * normal(4, 256), scenes=6, shots=5)
    labels[0] = 1
    assert suspects(features, labels) == {0: "a"}


def test_a_misfiled_burst_is_found_although_its_twins_vouch_for_it():
    features, labels, scene_of = in_bursts(normal(4, 256), scenes=20, shots=4)
    labels[scene_of == 0] = 1
    assert suspects(features, labels) == dict.fromkeys(range(4), "a")


def test_a_burst_that_is_most_of_its_class_is_not_suspect():
    centres = normal(4, 64)
    labels = np.tile(np.arange(3), 20)
    truth = labels.copy()
    truth[[0, 3, 6]] = 3  # held out without the burst, class 0 is these three odd photos alone
    features = around(centres, truth, 0.5)
    burst = truth == 0
    features[burst] = (centres[0] + centres[1]) / 2 + 0.01 * normal(17, 64)
    scored = held_out(features, labels).unseen
    assert (scored.top_scores[burst, 0] - scored.own_scores[burst]).min() > 0.2
    assert not burst[list(suspects(features, labels))].any()


def test_a_wrong_photo_is_found_although_it_falls_in_a_large_clip():
    truth = np.tile(np.arange(3), 20)
    features = around(normal(3, 64), truth)
    labels = truth.copy()
    labels[0] = 1
    assert suspects(features, labels, clips=labels * 2 + (np.arange(60) < 30)) == {0: "a"}


def test_thin_twin_and_endangered_classes_are_named_and_no_others():
    centres = normal(6, 64)
    centres[5] = centres[1]  # a new class that is an old one again
    labels = np.arange(6).repeat([40, 40, 40, 40, 2, 40])
    names = ["a", "b", "c", "new", "thin", "twin"]
    found = health.check_up(taught(around(centres, labels), labels), None, names, names[3:], "abc")
    assert found.weak_classes == [
        health.WeakClass("twin", 40, too_few=False, looks_like="b"),
        health.WeakClass("thin", 2, too_few=True, looks_like=None),
    ]
    assert [(entry.label, entry.by) for entry in found.endangered_classes] == [("b", "twin")]


# Each constant has a job, which is done worse when it is switched off.


def accuracy(constants, features, labels, tests, truth, words=None, coarse_width=None):
    """Over the classes, however many tests each has."""
    statistics = statistics_of(features, labels, truth.max() + 1)
    solution = solve(statistics, words or {}, {}, coarse_width or features.shape[1], constants)
    hits = solution.similarities(tests)[0].argmax(1) == truth
    return np.mean([hits[truth == label].mean() for label in np.unique(truth)])


def few_photos_in_many_dimensions(constants):
    """As many degrees of freedom as features: the scatter's smallest axes are pure chance."""
    centres = 0.5 * normal(16, 64)
    labels, truth = np.arange(16).repeat(5), np.arange(16).repeat(50)
    return accuracy(constants, around(centres, labels, 1), labels, around(centres, truth, 1), truth)


def classes_that_hardly_stand_out(constants):
    """The scatter's smallest axes are then not worth the noise that they bring."""
    centres = 0.25 * normal(4, 64)
    labels, truth = np.arange(4).repeat(17), np.arange(4).repeat(200)
    return accuracy(constants, around(centres, labels, 1), labels, around(centres, truth, 1), truth)


def one_burst_a_class(constants):
    """The scatter is tiny, and says nothing of how new photos differ."""
    centres = 0.5 * normal(16, 32)
    features, labels, _ = in_bursts(centres, scenes=1, shots=2, spread=0)
    features = unit(centres[labels] + 1e-3 * normal(32, 32) * (np.arange(32) < 16))
    truth = np.arange(16).repeat(50)
    return accuracy(constants, features, labels, around(centres, truth, 0.7), truth)


def inner_features_show_backgrounds(constants):
    centres = normal(10, 16)

    def draw(labels):
        return np.hstack([around(centres, labels), 2 * unit(normal(len(labels), 16))])

    labels, truth = np.arange(10).repeat(2), np.arange(10).repeat(50)
    return accuracy(constants, draw(labels), labels, draw(truth), truth, coarse_width=16)


def beside_photos(constants, source, gap=0.0, likeness=0.0, photos_each=20):
    """Eight classes of photos, and four from a picture or words that lie a `gap` away from photos.

    With `likeness`, those four are relatives of the first four.
    """
    centres = normal(12, 128)
    centres[8:] = likeness * centres[:4] + (1 - likeness**2) ** 0.5 * centres[8:]
    labels, truth = np.arange(8).repeat(photos_each), np.arange(12).repeat(50)
    features = around(centres, labels, 1)
    others = unit(centres[8:] + gap * normal(4, 128))
    words = dict(zip(range(8, 12), others, strict=True)) if source == "words" else None
    if source == "picture":
        lengths = (1 + gap**2) ** 0.5 / 2**0.5
        features, labels = np.vstack([features, lengths * others]), np.append(labels, range(8, 12))
    return accuracy(constants, features, labels, around(centres, truth, 1), truth, words)


def faint_words(constants):
    """As with a real text side, words lie mostly in a direction that no photo takes."""
    centres = normal(12, 128)
    centres[8:] = 0.6 * centres[:4] + 0.8 * centres[8:]
    labels, truth = np.arange(8).repeat(20), np.arange(12).repeat(50)
    features, tests = (np.pad(around(centres, own, 1), [(0, 0), (0, 1)]) for own in (labels, truth))
    rows = unit(np.pad(unit(centres[8:]), [(0, 0), (0, 1)], constant_values=12))
    return accuracy(constants, features, labels, tests, truth, dict(enumerate(rows, 8)))


def words_beside_varied_photos(constants):
    """Photos that score little for their own class, and words that say what is typical."""
    centres = normal(8, 256)
    labels, truth = np.arange(6).repeat(40), np.arange(8).repeat(50)
    features, tests = (around(centres, own, 3) for own in (labels, truth))
    return accuracy(
        constants, features, labels, tests, truth, dict(enumerate(unit(centres[6:]), 6))
    )


def unknown_classes_on_odd_backgrounds(constants):
    """How well familiarity tells them from known classes, whose backgrounds vary as much."""
    centres = np.hstack([normal(12, 8), np.zeros((12, 56), np.float32)])
    centres[6:] = 0.5 * normal(6, 64)
    labels, truth = np.arange(6).repeat(30), np.arange(12).repeat(50)
    backgrounds = 1.5 * random.random((600, 1)) * normal(600, 64) * (np.arange(64) >= 8)
    solution = solve(
        statistics_of(centres[labels] + 0.3 * normal(180, 64), labels), {}, {}, 64, constants
    )
    _, familiarity = solution.similarities(centres[truth] + 0.3 * normal(600, 64) + backgrounds)
    return (familiarity[truth < 6, None] > familiarity[truth >= 6]).mean()


def confidence_with_no_probes(constants):
    centres = normal(10, 64)
    truth = np.arange(10).repeat(50)
    head = Cosine(statistics_of(around(centres, np.arange(10), 1), np.arange(10)), None, constants)
    logits = head.answer(around(centres, truth, 1)).logits
    return 1 - calibration_error(softmax(logits).max(1), logits.argmax(1) == truth)


def with_peaks(constants, in_plain=0.0, in_peaks=0.0, level=3):
    """The classes differ by so much in each kind of feature. A low level makes photos vary."""
    means = np.hstack([level + in_plain * normal(3, 64), 10 + in_peaks * normal(3, 64)])

    def draw(labels):
        return (means[labels] + normal(len(labels), 128)) * np.repeat([1, 0.001], 64)

    labels, truth = np.arange(3).repeat(20), np.arange(3).repeat(100)
    head = Cosine(statistics_of(draw(labels), labels), 64, replace(constants, peak_width=64))
    return top1(head, draw(truth), truth)


def relatives_after_counterexamples(constants):
    """How well the line then parts known photos from those of an unknown relative."""
    centres = normal(5, 128)
    centres[4] = centres[0] + 0.6 * centres[4]
    labels, truth = np.arange(4).repeat(30), np.arange(5).repeat([50, 50, 50, 50, 200])
    statistics = statistics_of(around(centres, labels, 1), labels)
    solution = solve(statistics, {}, {}, 128, constants)
    marked = RuledOut(around(centres, np.full(8, 4), 1), np.ones((8, 4), bool), np.ones(8, bool))
    tests = around(centres, truth, 1)
    scores, familiarity = solution.similarities(tests)
    known = familiarity[truth < 4]
    rivals = Rivals.of(marked, solution, statistics, constants, known)
    familiarity = familiarity + rivals.change(tests, scores.argmax(1), solution)
    return np.mean((familiarity < np.quantile(known, 0.05)) == (truth == 4))


JOBS = {
    "chance_variance": (1, relatives_after_counterexamples),
    "unseen_variance": (100, relatives_after_counterexamples),
    "counter_level": (100, relatives_after_counterexamples),
    "counter_growth": (-1, relatives_after_counterexamples),
    "counter_relief": (10, relatives_after_counterexamples),
    "counter_gain": (0, relatives_after_counterexamples),
    "least_spread": (100, relatives_after_counterexamples),
    "fine_ridge": (1e-6, few_photos_in_many_dimensions),
    "noise_power": (0, classes_that_hardly_stand_out),
    "coarse_ridge": (1e-3, lambda c: beside_photos(c, "words", 2, photos_each=17)),
    "ridge_floor": (0, one_burst_a_class),
    "detail_doubt": (0, inner_features_show_backgrounds),
    "rival_share": (0, lambda c: beside_photos(c, "words", 1, likeness=0.7)),
    "picture_level": (0, lambda c: beside_photos(c, "picture", 5, likeness=0.7)),
    "lone_picture_discount": (0, lambda c: beside_photos(c, "picture", 3)),
    "largest_picture_gain": (1, lambda c: beside_photos(c, "picture", 5, likeness=0.8)),
    "words_gain": (1, faint_words),
    "words_level": (0, faint_words),
    "high_cosine": (0, words_beside_varied_photos),
    "peak_share": (0, lambda c: with_peaks(c, in_peaks=0.4)),
    "alike_variance": (-1e4, lambda c: with_peaks(c, in_peaks=0.4)),
    "varied_variance": (1e4, lambda c: with_peaks(c, in_plain=0.3, level=1)),
    "off_span_weight": (1, unknown_classes_on_odd_backgrounds),
    "usual_temperature": (1, confidence_with_no_probes),
}


@pytest.mark.parametrize(
    "name", sorted({f.name for f in fields(Constants)} - {"version", "peak_width"})
)
def test_each_constant_does_its_job(name):
    switched_off, job = JOBS[name]

    def mean_score(constants):
        random.bit_generator.state = np.random.default_rng(0).bit_generator.state
        return np.mean([job(constants) for _ in range(5)])

    assert mean_score(Constants()) > mean_score(replace(Constants(), **{name: switched_off})) + 0.02
