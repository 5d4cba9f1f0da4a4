"""Learning from guessed labels, on Gaussian classes whose true labels the tests keep back."""

from dataclasses import replace

import numpy as np
import pytest

from cilkit import api
from cilkit.errors import InputError, NoGainError
from cilkit.features.choosing import for_vectors
from cilkit.model.cosine.head import Cosine
from cilkit.model.embeddings import Embeddings
from cilkit.model.guessing import guesses, upgrading
from cilkit.model.guessing.gain import Verdict, doubt_of
from cilkit.model.guessing.guesses import Photos
from cilkit.model.guessing.mistakes import Checked
from cilkit.model.guessing.names import second_opinion
from cilkit.model.guessing.rehearsal import Rehearsal
from cilkit.model.guessing.spreading import Neighbourhoods
from cilkit.model.guessing.step import Draft
from cilkit.model.model import start
from cilkit.model.predictions import softmax
from cilkit.model.statistics import Statistics, unit
from cilkit.settings.run_options import RunOptions

NAMES = np.array(list("abcdef"))
WIDTH = 24


class World:
    """Each photo has sharp features for the new backbone, and blurred ones for the old."""

    def __init__(self, blur=2.2):
        self.random = np.random.default_rng(0)
        self.means = 5 * np.linalg.qr(self.random.normal(size=(WIDTH, WIDTH)))[0][: len(NAMES)]
        self.blur = blur

    def draw(self, counts):
        """Sharp features, blurred ones and labels, in the order of the ids."""
        labels = self.random.permutation(np.repeat(range(6), np.broadcast_to(counts, 6)))
        ids = np.sort(self.random.integers(1, 2**62, len(labels))).tolist()
        sharp = self.random.normal(self.means[labels])
        blurred = self.random.normal(self.means[labels], self.blur)
        return Embeddings(sharp, ids), Embeddings(blurred, ids), NAMES[labels]

    def words(self):
        return dict(zip(NAMES.tolist(), unit(self.means).astype(np.float32), strict=True))

    def old_model(self):
        _, blurred, labels = self.draw(20)
        return learnt(blurred, labels)


def blank():
    return start(for_vectors(WIDTH), RunOptions())


def learnt(features, labels):
    model = blank()
    model.learn(features, labels.tolist())
    model.end_step()
    return model


def answers(model, features):
    return np.array([answer.label for answer in model.predict(features)])


def upgrade(old, sharp, blurred, labels=None, words=None):
    photos = Photos(np.array(sharp.photos), sharp.photos, np.array(blurred), np.array(sharp))
    new = blank()
    guessed = upgrading.upgraded(old.state, new.state, photos, words or {}, labels or {}, "camera")
    new.take_guesses(guessed.state)
    return new, guessed.missing


@pytest.mark.parametrize("counts", [40, [600, 80, 80, 80, 80, 80]], ids=["even", "lopsided"])
def test_an_upgrade_beats_its_teacher_and_does_not_take_its_guesses_for_true(counts):
    world = World()
    old = world.old_model()
    new, missing = upgrade(old, *world.draw(counts)[:2])
    sharp, blurred, truth = world.draw(100)
    assert (answers(old, blurred) == truth).mean() < 0.8
    assert (answers(new, sharp) == truth).mean() > 0.95
    assert new.classes == old.classes and missing == []
    assert 0.8 < np.mean([answer.confidence for answer in new.predict(sharp)]) < 0.95
    assert np.mean([answer.rejected for answer in new.predict(sharp, reject=True)]) < 0.15
    health = new.health()
    assert 0.8 < health["expected"]["top1"] < 0.95 and health["advice"] is None
    assert health["expected"]["high"] - health["expected"]["low"] > 0.2


def test_real_photos_take_over_the_expected_score_from_guesses():
    world = World()
    new, _ = upgrade(world.old_model(), *world.draw(60)[:2])
    sharp, _, truth = world.draw(30)
    new.learn(sharp, truth.tolist())
    step = new.end_step()
    expected = new.health()["expected"]
    assert expected["top1"] > 0.95 and expected["high"] - expected["low"] < 0.12
    assert np.mean([answer.confidence for answer in new.predict(world.draw(50)[0])]) > 0.93
    new.undo(step)
    assert new.health()["expected"]["top1"] < 0.9


def test_guesses_replace_the_score_of_the_model_before_until_they_are_undone(monkeypatch):
    monkeypatch.setattr(upgrading, "check_gain", lambda *_, **__: Verdict())
    world = World()
    few, _, labels = world.draw(6)
    model = learnt(few, labels)
    before = model.health()["expected"]
    sharp = world.draw(40)[0]
    photos = Photos(np.array(sharp.photos), sharp.photos, pool := np.array(sharp), pool)
    model.take_guesses(upgrading.with_unlabelled(model.state, model.state, photos, {}, "").state)
    assert model.health()["advice"] is None and model.health()["expected"] != before
    model.undo(2)
    assert model.health()["advice"] and model.health()["expected"] == before


def test_a_class_that_the_old_model_favours_everywhere_does_not_take_the_pool():
    world = World()
    sharp, _, truth = world.draw(40)
    by_old = (2 * (truth[:, None] == NAMES) + world.random.normal(size=(240, 6))).astype(np.float32)
    by_old[:, 0] += 3
    photos = Photos(np.array(sharp.photos), sharp.photos, np.array(sharp), np.array(sharp))
    words_alone = Cosine(Statistics.empty(WIDTH, 6))
    pool = Neighbourhoods.of(photos.features)
    labels, _ = guesses._labels(pool, photos, words_alone, by_old, 0 * by_old, np.full(240, -1))
    assert (NAMES[by_old.argmax(1)] == truth).mean() < 0.5 < 0.9 < (NAMES[labels] == truth).mean()


def test_a_class_that_the_pool_lacks_is_listed_and_still_answers():
    world = World()
    new, missing = upgrade(world.old_model(), *world.draw([60, 60, 0, 60, 60, 60])[:2])
    assert missing == ["c"]
    assert "c" in new.classes and new.history()[0]["per_class"]["c"] == 0


def test_a_missing_class_has_a_mapped_mean_beside_its_name(monkeypatch):
    monkeypatch.setattr(upgrading, "check_gain", lambda *_, **__: Verdict())
    world = World()
    pool = world.draw([60, 60, 0, 60, 60, 60])[:2]
    new, missing = upgrade(world.old_model(), *pool, words=world.words())
    head, label = new.state.head, new.classes.index("c")
    assert missing == ["c"] and label in head.words and head.counts[label] > 0
    sharp, _, truth = world.draw(100)
    is_called_c = answers(new, sharp) == "c"
    assert is_called_c[truth != "c"].mean() < 0.03 < 0.5 < is_called_c[truth == "c"].mean()


def test_the_map_finds_a_missing_class_where_both_backbones_see_the_same_variation():
    world = World()
    sharp, _, labels = world.draw(20)
    turn = np.linalg.qr(world.random.normal(size=(WIDTH, WIDTH)))[0]

    def old_view(features):
        noise = 1.8 * world.random.normal(size=features.shape)
        return Embeddings(np.array(features) @ turn + noise, features.photos)

    old = learnt(old_view(sharp), labels)
    pool = world.draw([100, 100, 0, 100, 100, 100])[0]
    new, missing = upgrade(old, pool, old_view(pool))
    assert missing == ["c"]
    assert (answers(new, world.draw([0, 0, 100, 0, 0, 0])[0]) == "c").mean() > 0.5


@pytest.mark.parametrize("purity", [0, 0.6, 0.8])
def test_it_declines_where_neighbours_share_a_background_and_not_always_a_class(purity):
    world = World(blur=1.3)
    old = world.old_model()
    sharp, blurred, truth = world.draw(60)
    is_usual = world.random.random(len(truth)) < purity
    scenes = np.where(is_usual, NAMES.searchsorted(truth), world.random.integers(6, size=360))
    backgrounds = 10 * world.random.normal(size=(6, WIDTH))
    with pytest.raises(NoGainError, match=r"share a background|overrule"):
        upgrade(old, Embeddings(sharp + backgrounds[scenes], sharp.photos), blurred)


def test_it_keeps_a_fair_model_that_has_learnt_more_photos_than_the_pool_has():
    world = World(blur=2)
    with pytest.raises(NoGainError, match="120 photos that it has learnt, and 90 guesses"):
        upgrade(world.old_model(), *world.draw(15)[:2])


def test_the_photos_that_it_asks_for_settle_a_doubt_either_way():
    world = World(blur=3.6)
    old = world.old_model()
    sharp, blurred, truth = world.draw(80)
    with pytest.raises(NoGainError, match="too seldom") as doubt:
        upgrade(old, sharp, blurred)
    asked = np.isin(sharp.photos, doubt.value.photos)
    assert asked.sum() == 36

    new, _ = upgrade(old, sharp, blurred, dict(zip(sharp[asked].photos, truth[asked], strict=True)))
    assert (answers(new, sharp) == truth).mean() > 0.9
    as_before = dict(zip(sharp[asked].photos, answers(old, blurred[asked]), strict=True))
    with pytest.raises(NoGainError, match="right on 0, and the old model on 36") as refusal:
        upgrade(old, sharp, blurred, as_before)
    assert refusal.value.photos == []


def test_labels_that_bear_the_guesses_out_raise_the_estimate_and_others_lower_it(monkeypatch):
    world = World()
    old, pool = world.old_model(), world.draw(40)[:2]
    estimates = []
    for checked in (Checked(right=36), Checked(), Checked(right=6, wrong=30)):
        verdict = Verdict(True, checked)
        monkeypatch.setattr(upgrading, "check_gain", lambda *_, said=verdict, **__: said)
        estimates.append(upgrade(old, *pool)[0].health()["expected"]["top1"])
    assert (np.diff(estimates) < -0.03).all()


def test_names_that_fit_let_a_thin_pool_through():
    world = World(blur=2.8)
    old, pool = world.old_model(), world.draw(6)[:2]
    with pytest.raises(NoGainError, match="under 10 photos"):
        upgrade(old, *pool)
    new, _ = upgrade(old, *pool, words=world.words())
    sharp, blurred, truth = world.draw(100)
    assert (answers(old, blurred) == truth).mean() < 0.7
    assert (answers(new, sharp) == truth).mean() > 0.95


def test_names_do_not_let_a_pool_through_in_which_most_classes_cannot_be_rehearsed():
    world = World(blur=3.6)
    with pytest.raises(NoGainError, match="Half of the classes"):
        upgrade(world.old_model(), *world.draw([40, 40, 1, 1, 1, 1])[:2], words=world.words())


def test_the_lead_of_a_rehearsal_counts_each_class_the_same():
    labels, answered = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    rehearsal = Rehearsal(np.arange(6), labels, np.arange(6), answered, np.zeros(6), np.zeros(6))
    lead, error = rehearsal.lead_over(np.array([0, 0, 0, 0, 0, 1]))
    assert lead == pytest.approx((3 / 4 + 1) / 2 - (1 + 1 / 2) / 2)
    assert error == pytest.approx(np.hypot(1 / 8, 1 / 4))


def test_it_declines_a_pool_whose_photos_it_would_share_out_among_absent_classes():
    world = World()
    with pytest.raises(NoGainError):
        upgrade(world.old_model(), *world.draw([80, 80, 0, 0, 80, 80])[:2])


def test_it_declines_if_no_opinion_gives_several_classes_their_photos():
    world = World()
    old = world.old_model()
    sharp, blurred, _ = world.draw(40)
    photos = Photos(np.array(sharp.photos), sharp.photos, np.array(blurred), np.array(sharp))
    guessed = guesses.guess(old.state, photos, {}, {})
    assert doubt_of(Draft(blank().state, guessed, old.classes), starts_afresh=True) is None
    unclaimed = replace(guessed, is_likeliest=guessed.labels > 1)
    doubt = doubt_of(Draft(blank().state, unclaimed, old.classes), starts_afresh=True)
    assert "the old model takes for others" in doubt


def test_a_real_label_replaces_a_guess_and_outweighs_it(tmp_path):
    world = World()
    sharp, blurred, truth = world.draw(100)
    new, _ = upgrade(world.old_model(), sharp, blurred)
    new = api.load(new.save(tmp_path / "new"))
    assert new.history()[0]["guessed"] and max(new.counts.values()) <= 12
    assert set(new.learnt_as(sharp)) == {None}
    before = new.state.head.statistics

    fresh = world.draw([30, 0, 0, 0, 0, 0])[0]
    assert new.learn(sharp[truth == "a"][:5], "b") == 5
    new.learn(fresh, "b")
    step = new.end_step()
    mean = new.state.head.statistics.means[new.classes.index("b")]
    assert np.linalg.norm(mean - world.means[0]) < np.linalg.norm(mean - world.means[1])

    new.undo(step)
    after = new.state.head.statistics
    assert after.counts.tolist() == before.counts.tolist()
    np.testing.assert_allclose(after.means, before.means, atol=1e-4)
    np.testing.assert_allclose(after.scatter, before.scatter, atol=1e-2)


@pytest.mark.parametrize("correction", ["forget", "relabel"])
def test_a_class_goes_with_the_last_of_its_guessed_photos(correction):
    world = World()
    sharp, blurred, _ = world.draw(40)
    new, _ = upgrade(world.old_model(), sharp, blurred)
    guessed = new.state.history.names_of(sharp.photos)
    as_c = sharp[np.array([guessed.get(photo) == "c" for photo in sharp.photos])]
    if correction == "forget":
        new.forget(as_c, "c")
        assert all(len(group.ids) for group in new.state.history.groups)  # no mean holds them
    else:
        new.learn(as_c, "b")
    assert sorted(new.classes) == list("abdef")


def test_classes_that_a_pool_lacks_keep_their_own_tests(monkeypatch):
    monkeypatch.setattr(upgrading, "check_gain", lambda *_, **__: Verdict())
    world = World()
    few, _, labels = world.draw(15)
    model = learnt(few, labels)
    sharp = world.draw([40, 40, 40, 40, 0, 0])[0]
    photos = Photos(np.array(sharp.photos), sharp.photos, pool := np.array(sharp), pool)
    model.take_guesses(upgrading.with_unlabelled(model.state, model.state, photos, {}, "").state)
    assert model.health()["expected"] is not None


def test_names_count_only_if_they_fit_their_classes():
    world = World()
    sharp, _, truth = world.draw(30)
    old = softmax(3.0 * (truth[:, None] == NAMES))

    def opinion(names, vectors):
        return second_opinion(np.array(sharp), old, names, dict(zip(names, vectors, strict=True)))

    logits, named = opinion(list(NAMES), world.means)
    assert named == list(NAMES) and (NAMES[logits.argmax(1)] == truth).mean() > 0.95
    logits, named = opinion(list(NAMES), np.roll(world.means, 1, 0))
    assert named == [] and not logits.any()
    assert opinion([*"abcde", "SKU-7"], [*world.means[:5], world.means[0]])[1] == list("abcde")


def test_a_pool_is_read_without_copies_and_forgotten_photos_and_only_up_to_a_limit(monkeypatch):
    sharp, _, labels = World().draw(10)
    model = learnt(sharp, labels)
    model.forget(sharp[:1], labels[0])
    model.learn_unknown(Embeddings(np.ones((1, WIDTH)), [1]))
    ids = np.array([1, *sharp.photos, *sharp.photos])
    monkeypatch.setattr(upgrading, "MOST_PHOTOS", 50)
    assert ids[upgrading.worth_reading(model.state, ids)].tolist() == sharp.photos[1:51]
    with pytest.raises(InputError, match="only 9 different"):
        upgrading.worth_reading(model.state, ids[:11])


def test_guesses_count_by_their_weight_in_the_search_for_looks(monkeypatch):
    monkeypatch.setattr(upgrading, "check_gain", lambda *_, **__: Verdict())
    world = World()
    few, _, labels = world.draw(10)
    model = learnt(few, labels)
    sharp, _, truth = world.draw(12)
    pool = np.array(sharp) + 4 * np.linalg.svd(world.means)[2][-1].astype(np.float32)
    photos = Photos(np.array(sharp.photos), sharp.photos, pool, pool)
    model.take_guesses(upgrading.with_unlabelled(model.state, model.state, photos, {}, "").state)
    assert (answers(model, Embeddings(pool, sharp.photos)) == truth).mean() > 0.95
