"""What "none of these" and "not this class" teach, through everything that a model goes through."""

import numpy as np
import onnxruntime
import pytest
from support import cilkit

from cilkit import api
from cilkit.features.choosing import for_vectors
from cilkit.model.model import start
from cilkit.model.statistics import unit
from cilkit.settings.run_options import RunOptions

WIDTH = 48
_random = np.random.default_rng(0)
CENTRES = dict(zip(["apple", "pear", "plum", "leek"], _random.normal(size=(4, WIDTH)), strict=True))
CENTRES["quince"] = CENTRES["pear"] + 0.7 * _random.normal(size=WIDTH)  # it passes for a pear
KINDS = list(CENTRES)


def photos(kind, count=30, first=0):
    rows = np.arange(first, first + count) + 1000 * (1 + KINDS.index(kind))
    noise = [np.random.default_rng(row).normal(size=WIDTH) for row in rows]
    features = unit(CENTRES[kind] + 0.35 * np.array(noise)).astype(np.float32)
    return api.Embeddings(features, rows.tolist(), None)


def model_of(*kinds):
    model = start(for_vectors(WIDTH), RunOptions())
    for kind in kinds:
        model.learn(photos(kind), kind)
    model.end_step()
    return model


def familiarity(model, kind):
    return np.array([each.familiarity for each in model.predict(photos(kind, 50, first=100))])


def rejected(model, kind):
    """By a line that lets quinces pass until it is told otherwise."""
    return np.mean(familiarity(model, kind) < 0.6)


@pytest.fixture
def plain():
    return model_of("apple", "pear", "plum")


@pytest.fixture
def told(plain):
    model = plain.copy()
    assert model.learn_unknown(photos("quince", 4)) == 4
    assert model.end_step() == 2
    return model


def test_their_like_is_rejected_and_no_answer_changes(plain, told):
    assert rejected(plain, "quince") < 0.1 and rejected(told, "quince") > 0.9
    assert rejected(told, "pear") == rejected(told, "apple") == 0
    assert all(each.rejected for each in told.predict(photos("quince", 4), reject=True))
    before, after = (model.predict(photos("quince", 9)) for model in (plain, told))
    assert [each.top for each in before] == [each.top for each in after]


def test_where_photos_hardly_vary_another_unknown_kind_is_still_rejected():
    random = np.random.default_rng(0)
    kinds = random.normal(size=WIDTH) + 0.05 * random.normal(size=(2, WIDTH))

    def shots(centre, first):
        rows = unit(centre + 0.02 * random.normal(size=(30, WIDTH)))
        return api.Embeddings(rows, range(first, first + 30))

    model = model_of()
    model.learn(shots(CENTRES["apple"], 100), "apple")
    model.learn(shots(kinds[0], 200), "pear")
    model.learn_unknown(photos("leek", 20))
    assert all(each.rejected for each in model.predict(shots(kinds[1], 300), reject=True))


def test_not_one_class_says_nothing_of_the_others(plain):
    before = familiarity(plain, "quince")
    plain.learn_not(photos("quince", 4), "apple")
    assert (familiarity(plain, "quince") >= before).all()
    plain.learn_not(photos("quince", 4), "PEAR")
    assert rejected(plain, "quince") > 0.9
    assert plain.history()[-1]["ruled_out"] == {"apple": 4, "pear": 4}


def test_undo_and_redo_are_exact_also_after_loading(plain, told):
    loaded = api.load(told.save("m"))
    assert [step["unknown"] for step in loaded.history()] == [0, 4]
    assert "none of these (4)" in cilkit("history --model m").out
    for model in (told, loaded):
        taught = familiarity(model, "quince")
        model.undo(2)
        assert np.array_equal(familiarity(model, "quince"), familiarity(plain, "quince"))
        assert model.state.head.confidence == plain.state.head.confidence
        assert len(model.history()) == 1
        model.redo()
        assert np.array_equal(familiarity(model, "quince"), taught)


def test_saying_it_again_makes_no_step(told):
    assert (
        told.learn_unknown(photos("quince", 4)) == told.learn_not(photos("quince", 4), "pear") == 0
    )
    assert told.end_step() is None


def test_contradictions_and_unknown_classes_are_refused(plain):
    with pytest.raises(api.InputError, match=r"has learnt .* as 'pear'"):
        plain.learn_unknown([photos("quince", 1), photos("pear", 1)])
    with pytest.raises(api.InputError, match="leek"):
        plain.learn_not(photos("quince", 1), "leek")
    assert plain.end_step() is None


@pytest.mark.parametrize("is_sealed", [False, True])
def test_they_give_way_while_the_same_photos_are_learnt(plain, told, is_sealed):
    if is_sealed:
        told = api.load(api.seal(told.save("m"), out="sealed"))
    for model in (plain, told):
        model.learn(photos("quince", 4), "pear")
    step = told.end_step()
    assert familiarity(told, "quince") == pytest.approx(familiarity(plain, "quince"), abs=1e-4)
    told = api.load(told.save("taught"))
    told.undo(step)
    assert rejected(told, "quince") > 0.9


def test_they_give_way_to_their_own_kind_and_not_to_another(told):
    told.learn(photos("leek"), "leek")
    assert rejected(told, "quince") > 0.9
    told.learn(photos("quince", first=10), "quince")
    assert rejected(told, "quince") == 0


def test_a_model_with_no_class_yet_takes_them():
    model = model_of()
    model.learn_unknown(photos("quince", 4))
    assert model.end_step() == 1
    for kind in ("apple", "pear", "plum"):
        model.learn(photos(kind), kind)
    assert rejected(api.load(model.save("m")), "pear") == 0


@pytest.mark.parametrize("is_sealed", [False, True])
def test_merging_keeps_them_once_unless_the_other_site_knows_their_kind(told, is_sealed):
    def stored(model, name):
        path = model.save(name)
        return api.load(api.seal(path, out=f"{name}-sealed") if is_sealed else path)

    other = stored(model_of("leek"), "leek")
    other.merge(stored(told, "told"))
    assert rejected(other, "quince") > 0.9 and len(other.state.head.ruled_out) == 4
    knowing = model_of()
    knowing.learn(photos("quince", first=10), "quince")
    knowing = stored(knowing, "knowing")
    knowing.merge(other)
    assert rejected(knowing, "quince") == 0


def test_a_merge_does_not_bring_back_those_that_one_side_undid(told):
    twin = told.copy()
    twin.learn(photos("leek"), "leek")
    told.undo(2)
    twin.merge(told)
    assert not len(twin.state.head.ruled_out)


@pytest.mark.parametrize("is_sealed", [False, True])
def test_they_follow_their_class_through_edits(plain, is_sealed):
    plain.learn(photos("leek"), "leek")
    plain.learn_not(photos("quince", 4), "pear")
    path = plain.save("m")
    model = api.load(api.seal(path, out="sealed") if is_sealed else path)
    model.edit_classes(rename={"pear": "plum", "plum": "pear"})
    assert model.history()[-1]["ruled_out"] == {"plum": 4}
    assert rejected(model, "quince") > 0.9
    model.edit_classes(join={"leek": "apple"})
    model = api.load(model.save("edited"))
    assert rejected(model, "quince") > 0.9
    model.edit_classes(remove="plum")
    assert not len(model.state.head.ruled_out) and not model.state.history.counterexamples


def test_what_is_no_pear_may_be_of_the_class_that_pears_are_joined_to(plain):
    plain.learn_not(photos("apple", 4, first=50), "pear")
    plain.edit_classes(join={"pear": "apple"})
    assert not len(plain.state.head.ruled_out)


def test_nothing_stays_of_a_forgotten_photo_or_a_removed_class(told):
    told.forget(photos("quince", 1), "unknown")
    assert told.history()[-1]["unknown"] == 3
    told.learn(photos("quince", 4), "quince")
    told.edit_classes(remove="quince")
    assert not told.state.history.counterexamples and len(told.history()) == 1


def test_sealing_keeps_the_answers_and_no_hash_and_the_audit_says_so(told):
    sealed = api.load(api.seal(told.save("m"), out="sealed"))
    assert np.array_equal(familiarity(sealed, "quince"), familiarity(told, "quince"))
    assert not any(example.photo for example in sealed.state.history.counterexamples)
    kinds = [each.kind for each in sealed.state.head.exposures() if len(each.classes)]
    assert "counterexamples" in kinds


def test_replacing_a_model_keeps_a_copy_of_their_work(plain, told, tmp_path):
    told.save("kept/m")
    plain.save("kept/m", force=True)
    assert len([path for path in (tmp_path / "kept").iterdir() if path.is_dir()]) == 2


def test_the_exported_graph_rejects_alike(told):
    told.learn_not(photos("plum", 2, first=60), "apple")
    told.learn(photos("leek"), "leek")
    session = onnxruntime.InferenceSession(api.export(told.save("m"), out="m.onnx"))
    for kind in KINDS:
        [theirs] = session.run(["familiarity"], {"vectors": np.array(photos(kind, 50, first=100))})
        assert theirs == pytest.approx(familiarity(told, kind), abs=1e-4)
