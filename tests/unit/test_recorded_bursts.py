"""A burst that `teach` is told of counts as one photo in every estimate."""

from itertools import count

import numpy as np
import pytest

from cilkit import api
from cilkit.features.choosing import for_vectors
from cilkit.model.model import start
from cilkit.model.state import EARLIER_PROBES
from cilkit.model.statistics import unit
from cilkit.settings.run_options import RunOptions

WIDTH = 32
CENTRES = dict(zip(["apple", "pear"], np.eye(WIDTH), strict=False))


class Camera:
    def __init__(self):
        self.model = start(for_vectors(WIDTH), RunOptions())
        self._random = np.random.default_rng(0)
        self._ids = count(1)

    def photos(self, kind, shots, frames=1):
        scenes = CENTRES[kind] + 0.3 * self._random.normal(size=(shots, WIDTH))
        rows = scenes.repeat(frames, 0) + 0.01 * self._random.normal(size=(shots * frames, WIDTH))
        return api.Embeddings(unit(rows), [next(self._ids) for _ in rows])

    def record(self, kind, frames):
        self.model.teach(self.photos(kind, 1, frames), kind, burst=True)


@pytest.fixture
def camera():
    return Camera()


def test_many_frames_are_few_photos_also_after_loading_and_editing(camera):
    for kind in ["apple", "pear"] * 3:
        camera.record(kind, 20)
    camera.model.learn(camera.photos("pear", 2), "pear")
    model = api.load(camera.model.save("m"))
    assert [step["burst"] for step in model.history()] == [True] * 6 + [False]
    assert (model.counts, model.shots) == ({"apple": 60, "pear": 62}, {"apple": 3, "pear": 5})
    assert model.state.head.confidence.images == 8
    health = model.health()
    assert [each["label"] for each in health["weak_classes"] if each["too_few"]] == ["apple"]
    assert health["expected"] is None
    model.undo(1)
    model.edit_classes(rename={"apple": "Gala"})
    assert model.shots == {"Gala": 2, "pear": 5}


def test_a_long_burst_of_mistakes_is_one_mistake(camera):
    model = camera.model
    for kind in CENTRES:
        model.learn(camera.photos(kind, 100), kind)
    frames = api.Embeddings(np.tile(CENTRES["pear"], (50, 1)), range(1000, 1050))
    model.teach(frames, "apple", burst=True)
    model.end_step()
    assert model.history()[-1]["score_before"] == {"images": 1, "top1": 0}
    hits = model.state.head.probes.hits
    assert len(hits) == 201
    assert model.health()["expected"]["top1"] == pytest.approx(hits.mean(), abs=0.002)


def test_no_frame_is_tested_on_twins_that_have_left_memory(camera):
    camera.record("apple", 40)
    camera.model.learn(camera.photos("pear", EARLIER_PROBES - 10), "pear")
    camera.model.end_step()
    camera.model.learn(camera.photos("pear", 1), "pear")
    assert "could not be tested" in camera.model.health()["expected_reason"]
