"""Against the loop of Pascal VOC's own toolkit from 2010, written out again without NumPy."""

import random

import pytest

from cilkit.data.boxes import Marked, Scene
from cilkit.model.regions.found import Found
from cilkit.model.regions.outcomes import outcomes_of, tally
from cilkit.model.regions.scoring import average_precision


def overlap(a, b):
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    shared = width * height if width > 0 and height > 0 else 0
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def toolkits_precision(truths, guesses):
    """A truth is (photo, box, is difficult), and a guess is (confidence, photo, box)."""
    wanted = sum(not is_difficult for *_, is_difficult in truths)
    taken, right, wrong, curve = set(), 0, 0, [(0, 0)]
    for _, photo, box in sorted(guesses, reverse=True):
        near = [(overlap(box, truth[1]), truth) for truth in truths if truth[0] == photo]
        most, truth = max(near, default=(0, None))
        if most >= 0.5 and truth[2]:
            continue
        if most >= 0.5 and truth not in taken:
            taken.add(truth)
            right += 1
        else:
            wrong += 1
        curve.append((right / wanted, right / (right + wrong)))
    return sum(
        (curve[at][0] - curve[at - 1][0]) * max(precision for _, precision in curve[at:])
        for at in range(1, len(curve))
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("label", ["a", "b", None])
def test_it_agrees_with_the_toolkit_on_crowded_scenes(seed, label):
    draw = random.Random(seed)

    def near(box, spread):
        return tuple(edge + draw.uniform(-spread, spread) for edge in box)

    scenes, found = [], []
    for _ in range(12):
        boxes = [
            Marked(draw.choice("ab"), near((20, 20, 70, 70), 18)) for _ in range(draw.randrange(7))
        ]
        scenes.append(Scene(b"", (99, 99), tuple(boxes[:4]), tuple(boxes[4:])))
        places = [marked.box for marked in boxes for _ in range(draw.randrange(3))] + [
            (5, 5, 30, 30)
        ]
        found.append([Found(draw.choice("ab"), draw.random(), near(box, 6)) for box in places])
    truths = [
        (photo, marked.box, marked in scene.ignored)
        for photo, scene in enumerate(scenes)
        for marked in scene.objects + scene.ignored
        if label in (None, marked.label)
    ]
    guesses = [
        (guess.confidence, photo, guess.box)
        for photo, own in enumerate(found)
        for guess in own
        if label in (None, guess.label)
    ]
    wanted = toolkits_precision(truths, guesses)
    assert 0.05 < wanted < 0.95
    assert average_precision(scenes, found, label) == pytest.approx(wanted, abs=1e-9)


def test_each_object_and_guess_has_one_outcome():
    def at(place):
        return 10 * place, 0, 10 * place + 9, 9

    objects = tuple(Marked(label, at(place)) for place, label in enumerate(["a", "a", "b", "new"]))
    crowd = Marked("a", (50, 0, 99, 9), is_crowd=True)
    scene = Scene(b"", (99, 9), objects, (crowd,))
    guesses = [("a", 0.6, 0), ("a", 0.9, 0), ("b", 0.8, 1), ("a", 0.7, 4), ("a", 0.7, 6)]
    outcomes = outcomes_of(scene, [Found(*guess, at(place)) for *guess, place in guesses], "ab")
    assert [one.kind for one in outcomes] == ["false", "right", "misnamed", "false", "missed"]
    summary = tally([scene, Scene(b"", (9, 9))], [outcomes, []], "ab")
    assert (summary["top1"], summary["count_error"]) == (1 / 3, 0.5)
    assert summary["counts"]["a"] == {"objects": 2, "counted": 3, "error": 0.5}
