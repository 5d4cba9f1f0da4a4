"""The finder is a sum: whatever its past, it is the one that its present scenes would give."""

import json
import runpy
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from PIL import Image
from support import COLOURS, REPOSITORY

from cilkit import api
from cilkit.data.boxes import Marked, Scene
from cilkit.errors import InputError
from cilkit.features.engine import open_session
from cilkit.model.history.scenes import SceneHistory
from cilkit.model.regions.constants import FinderConstants
from cilkit.model.regions.describing import Describer
from cilkit.model.regions.finder import finder_of
from cilkit.model.regions.scoring import precisions
from cilkit.model.regions.tiles import tiles_of

SIDES = {"red": 24, "green": 24, "blue": 14}


@pytest.fixture
def new(tiny_aliases):
    """Makes models whose finders have a small grid, and suit a network of few features."""
    first = api.new(backbone="fast", device="cpu")
    scenes = SceneHistory(
        constants=FinderConstants(grid=14, map_ridge=10, box_ridge=5, even_score=0.25)
    )
    first.state = replace(first.state, past=replace(first.state.history, scenes=scenes))
    first.describer()

    def learnt(*steps):
        model = first.copy()
        for step in steps:
            model.learn_scenes(step)
            model.end_step()
        return model

    return learnt


def tray(seed, names=tuple(SIDES)):
    random = np.random.default_rng(seed)
    pixels, objects = np.full((80, 80, 3), 128.0), []
    for name, corner in zip(names, random.permutation(4), strict=False):
        left, top = (40 * np.array(divmod(corner, 2)) + random.integers(2, 14, 2)).tolist()
        side = SIDES[name]
        pixels[top : top + side, left : left + side] = COLOURS[name]
        objects.append(Marked(name, (left, top, left + side, top + side)))
    pixels += random.normal(0, 10, pixels.shape)
    return Scene(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), (80, 80), tuple(objects))


def boxed(scenes, *names, **new_names):
    """Only these classes keep their boxes."""
    names = {name: name for name in names} | new_names

    def own(scene):
        return tuple(Marked(names[m.label], m.box) for m in scene.objects if m.label in names)

    return [replace(scene, objects=own(scene)) for scene in scenes]


TRAYS = [tray(seed) for seed in range(6)]
FIRST, SECOND = TRAYS[:3], TRAYS[3:]
EMPTY = tray(9, ())


def is_alike(model, other):
    ours, theirs = (vars(finder_of(each.state.history.scenes)) for each in (model, other))
    return model.scene_count == other.scene_count and all(
        own.shape == theirs[name].shape and abs(own - theirs[name]).max() < 2e-3 * abs(own).max()
        for name, own in ours.items()
    )


def score(model, scenes):
    rows = model.find([scene.photo for scene in scenes], min_confidence=0)
    return precisions(scenes, [row.objects for row in rows])


def test_objects_are_found_also_in_a_large_photo(new):
    model = new(TRAYS)
    unseen = [tray(seed) for seed in range(10, 19)]
    assert score(model, unseen).map50 > 0.8
    [every] = model.find(unseen[0].photo, min_confidence=0)
    [surest] = model.find(unseen[0].photo, min_confidence=every.objects[2].confidence - 1e-6)
    boxes = [found.box for found in every.objects]
    assert [found.box for found in surest.objects] == boxes[:3] != boxes

    large, objects = Image.new("RGB", (400, 400), (128, 128, 128)), []
    for scene, corner in zip(unseen, [(20, 40), (250, 100), (130, 300)], strict=False):
        large.paste(scene.photo, corner)
        objects += [Marked(m.label, tuple(np.add(m.box, corner * 2))) for m in scene.objects]
    assert score(model, [Scene(large, large.size, tuple(objects))]).map50 > 0.6


def test_steps_order_and_repeats_change_nothing(new):
    at_once = new(TRAYS)
    assert not is_alike(at_once, new(FIRST))
    assert is_alike(at_once, new(SECOND, FIRST[::-1]))
    assert is_alike(at_once, new(FIRST, TRAYS[1:], TRAYS[2:4]))


def test_objects_that_another_step_leaves_unboxed_are_no_background(new):
    old, added = boxed(FIRST, "blue"), boxed(SECOND, "red", "green")
    both = finder_of(new(old, added).state.history.scenes)
    for kind, alone in enumerate([old, added]):
        expected = finder_of(new(alone).state.history.scenes).centres[:, 0]
        np.testing.assert_allclose(both.centres[:, kind], expected, atol=1e-5)

    checked = new(old)
    checked.learn_scenes(added, complete=True)
    blue = [finder_of(m.state.history.scenes).centres[:, 0] for m in (checked, new(old + added))]
    np.testing.assert_allclose(*blue, atol=1e-5)


def test_undoing_leaves_what_the_other_steps_brought(new, tmp_path):
    model = api.load(new(FIRST, TRAYS[2:], [EMPTY]).save(tmp_path / "m"), device="cpu")
    assert is_alike(model, new([*TRAYS, EMPTY]))
    assert [step["images"] for step in model.history()] == [9, 9, 0]
    model.undo(3)
    model.undo(1)
    assert is_alike(model, new(TRAYS[2:]))
    assert model.has_learnt([*FIRST, EMPTY]) == [False, False, True, False]


def test_forgotten_scenes_and_boxes_leave_and_stay_out(new):
    model = new([*TRAYS, EMPTY])
    model.forget_scenes([TRAYS[0], EMPTY])
    model.learn_scenes([*TRAYS, EMPTY])
    assert is_alike(model, new(TRAYS[1:]))
    model.forget(TRAYS[1].regions[0], "red")
    assert is_alike(model, new([*boxed(TRAYS[1:2], "green", "blue"), *TRAYS[2:]]))
    with pytest.raises(InputError, match="never learnt"):
        model.forget_scenes(EMPTY)


def misdrawn(scene, name, by=5):
    """With that class's box moved, or with no number, missing."""
    others = tuple(marked for marked in scene.objects if marked.label != name)
    own = [Marked(name, (*m.box[:3], m.box[3] - by)) for m in scene.objects if m.label == name]
    return replace(scene, objects=others + tuple(own if by else ()))


def has_same_head(model, other):
    ours, theirs = (each.state.head.statistics for each in (model, other))
    order = [model.classes.index(name) for name in other.classes]
    return model.counts == other.counts and (
        np.allclose(ours.means[order], theirs.means, atol=1e-5)
        and np.allclose(ours.scatter, theirs.scatter, atol=1e-4)
    )


@pytest.mark.parametrize(
    "wrong",
    [
        misdrawn(TRAYS[0], "red"),
        misdrawn(TRAYS[0], "red", by=0),
        replace(TRAYS[0], objects=(*TRAYS[0].objects, Marked("red", (60, 60, 78, 78)))),
        replace(TRAYS[0], objects=()),
        replace(TRAYS[0], objects=TRAYS[0].objects[1:], ignored=TRAYS[0].objects[:1]),
    ],
    ids=["moved", "missed", "false", "no box", "difficult"],
)
def test_redrawn_boxes_give_the_model_that_had_them_from_the_start(new, tmp_path, wrong):
    model = api.load(new([wrong, *FIRST[1:]]).save(tmp_path / "m"), device="cpu")
    lesson = model.learn_scenes([TRAYS[0], *SECOND])
    model.end_step()
    assert (lesson.redrawn, lesson.learnt + lesson.skipped) == (1, 12)
    assert is_alike(model, right := new(TRAYS))
    assert has_same_head(model, right)
    model = api.load(model.save(tmp_path / "n"), device="cpu")
    assert model.copy().learn_scenes(TRAYS).redrawn == 0
    model.undo(2)
    assert is_alike(model, new(FIRST))


def test_a_redrawn_box_leaves_the_classes_that_its_lesson_does_not_box(new):
    model = new([misdrawn(TRAYS[0], "red"), *TRAYS[1:]])
    model.learn_scenes(boxed(TRAYS[:1], "red"))
    assert has_same_head(model, new(TRAYS))
    model.undo(1)
    assert model.classes == ["red"]


def test_whole_photos_in_a_step_say_nothing_of_where_their_class_is(new):
    model = new(TRAYS)
    model.learn(tray(7).photo, "green")
    assert model.learn_scenes(boxed(TRAYS, "red")).redrawn == 0
    assert model.counts["green"] == 7


def test_a_box_that_two_steps_brought_stays_with_both_when_it_is_redrawn(new):
    wrong = [misdrawn(TRAYS[0], "red"), *TRAYS[1:]]
    model = new(boxed(wrong, "red", "green"), wrong)
    model.learn_scenes(TRAYS)
    model.end_step()
    model.undo(2)
    assert has_same_head(model, new(boxed(TRAYS, "red", "green")))


def test_a_wrong_box_may_be_forgotten_before_it_is_redrawn(new):
    wrong = misdrawn(TRAYS[0], "red")
    model = new([wrong, *TRAYS[1:]])
    model.forget(wrong.regions[-1], "red")
    model.learn_scenes(TRAYS)
    assert is_alike(model, new(TRAYS))


def test_a_moved_box_counts_for_its_new_class(new):
    model = new(TRAYS)
    model.teach(TRAYS[0].regions[0], "blue", move=True)
    model.edit_classes(remove="blue")
    assert is_alike(model, new([*boxed(TRAYS[:1], "green"), *boxed(TRAYS[1:], "red", "green")]))


@pytest.mark.parametrize("keeps_history", [True, False])
def test_classes_are_removed_and_joined_exactly(new, tmp_path, keeps_history):
    model = new(FIRST, SECOND)
    model.keep_history(keeps_history)
    model = api.load(model.save(tmp_path / "m"), device="cpu")
    assert any(model.has_learnt(TRAYS)) == keeps_history
    model.edit_classes(remove="green", join={"blue": "red"})
    assert is_alike(model, new(boxed(TRAYS, "red", blue="red")))


@pytest.mark.parametrize("keeps_history", [True, False])
def test_merged_models_count_each_scene_once(new, tmp_path, keeps_history):
    models = []
    for steps in ([FIRST], [SECOND, FIRST[:2]] if keeps_history else [SECOND]):
        model = new(*steps)
        model.keep_history(keeps_history)
        models.append(api.load(model.save(tmp_path / str(len(models))), device="cpu"))
    models[0].merge(models[1])
    assert is_alike(models[0], new(TRAYS))


@pytest.mark.parametrize("wrong", [misdrawn(TRAYS[0], "red"), replace(TRAYS[0], objects=())])
def test_models_that_box_a_photo_differently_merge_only_once_they_agree(new, wrong):
    model, other = new([wrong]), new([TRAYS[0]], TRAYS[1:])
    with pytest.raises(InputError, match="other boxes for the same classes in 1 of"):
        model.merge(other)
    model.learn_scenes(TRAYS[0])
    model.end_step()
    model.merge(other)
    assert is_alike(model, new(TRAYS))


def test_models_may_box_other_classes_in_the_same_photos(new):
    model = new(boxed(TRAYS, "red"))
    model.merge(new(boxed(TRAYS, "green", "blue")))
    assert is_alike(model, new(boxed(TRAYS, "red"), boxed(TRAYS, "green", "blue")))


def test_a_merge_takes_the_redrawn_box_of_a_common_step(new):
    model = new([misdrawn(TRAYS[0], "red"), *FIRST[1:]])
    corrected = model.copy()
    corrected.learn_scenes(TRAYS[0])
    model.learn_scenes(SECOND)
    model.end_step()
    model.merge(corrected)
    assert is_alike(model, new(TRAYS))


def test_a_stored_model_finds_the_same_without_its_sums_being_read(new, tmp_path):
    model = new(TRAYS)
    loaded = api.load(model.save(tmp_path / "m"), device="cpu")
    with mock.patch("cilkit.model.regions.finder._solve", side_effect=AssertionError):
        assert loaded.find(tray(20).photo) == model.find(tray(20).photo)


def test_a_model_that_has_lost_its_history_finds_and_learns_on(new, tmp_path):
    folder = new(FIRST).save(tmp_path / "m")
    (folder / "history.safetensors").unlink()
    model = api.load(folder, device="cpu")
    model.learn_scenes(SECOND)
    model.undo(model.end_step())
    assert is_alike(model, new(FIRST))


def test_a_known_set_of_scenes_is_not_read_again(new):
    model = new(FIRST)
    with mock.patch.object(Describer, "describe", side_effect=AssertionError):
        assert model.learn_scenes(FIRST).skipped == 9
    assert model.end_step() is None


def test_a_class_from_plain_photos_is_found_with_no_scene(new):
    model = new()
    for scene in TRAYS:
        model.learn(scene.regions, scene.labels)
    assert score(model, [tray(seed) for seed in range(10, 14)]).map50 > 0.6


def test_small_objects_of_a_large_scene_are_learnt_in_tiles(new):
    def spread_out(seed):
        photo = Image.new("RGB", (640, 480), (128, 128, 128))
        corner = tuple(np.random.default_rng(seed).integers(400, size=2).tolist())
        small = tray(seed, ["red", "green"])
        photo.paste(small.photo, corner)
        objects = [Marked(m.label, tuple(np.add(m.box, corner * 2))) for m in small.objects]
        return Scene(photo, photo.size, tuple(objects))

    assert score(new(map(spread_out, range(6))), [spread_out(10)]).map50 > 0.6


def test_the_onnx_example_finds_what_the_model_does(new, tmp_path, monkeypatch, capsys):
    model = new(TRAYS)
    model.learn(EMPTY.photo, "grey")  # a class with no votes
    file = api.export(model.save(tmp_path / "m"), out=tmp_path / "m.onnx", find=True)
    large = Image.new("RGB", (160, 160), (128, 128, 128))
    large.paste(tray(11).photo, (70, 10))
    paths = [tmp_path / "small.png", tmp_path / "large.png"]
    for path, photo in zip(paths, [tray(10).photo, large], strict=True):
        photo.save(path)
    monkeypatch.syspath_prepend(REPOSITORY / "examples")
    runpy.run_path(REPOSITORY / "examples/find_onnx.py")["main"](file, *map(str, paths))

    reader = model.describer().reader  # in float32, as the file is
    exact = open_session(reader.onnx_graph().SerializeToString())
    monkeypatch.setattr(reader, "read", lambda frames: exact.run(None, {"images": frames})[0])
    rows = [json.loads(line)["objects"] for line in capsys.readouterr().out.splitlines()]
    for theirs, row in zip(rows, model.find(paths), strict=True):
        ours = [found for found in row.objects if found.label != "grey"]
        assert 3 <= len(ours) == pytest.approx(len(theirs), abs=1)  # one may be on the line
        for found in ours:
            twin = min(theirs, key=lambda other: abs(np.subtract(other["box"], found.box)).max())
            assert (twin["label"], twin["box"]) == (found.label, pytest.approx(found.box, abs=0.5))
            assert twin["confidence"] == pytest.approx(found.confidence, abs=0.1)


@pytest.mark.parametrize(("size", "zoom"), [((640, 480), 1), ((90, 900), 1), ((4032, 3024), 2.45)])
def test_each_point_is_in_the_core_of_one_tile_that_shows_it(size, zoom):
    points = np.random.default_rng(0).random((500, 2)) * size
    tiles = tiles_of(size, zoom)
    owned = np.array([tile.has_in_core(np.tile(points, 2)) for tile in tiles])
    assert (owned.sum(0) == 1).all()
    windows = np.array([tile.window for tile in tiles])[owned.argmax(0)]
    assert ((windows[:, :2] <= points) & (points <= windows[:, 2:])).all()
