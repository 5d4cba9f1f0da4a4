"""The feature cache saves the backbone's work, and never changes an answer."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image
from support import COLOURS, cilkit, manifest, paint, photo_tree, refused, tiny_timm

from cilkit import api
from cilkit.data import decoding
from cilkit.networks.backbones import Backbone

CACHE = "--feature-cache cache/features.db"


@pytest.fixture
def computed(monkeypatch):
    """Runs a command, and returns how many images went through a backbone."""
    seen = []
    describe = Backbone.describe

    def counting(self, batch):
        seen.append(len(batch))
        return describe(self, batch)

    def run(command):
        seen.clear()
        cilkit(command)
        return sum(seen)

    monkeypatch.setattr(Backbone, "describe", counting)
    return run


def test_a_second_run_decodes_nothing_and_gives_the_same_model(tiny, computed, monkeypatch):
    learn = f"slda-stream --backbone {tiny} --data"
    photos = photo_tree("photos", ["red", "blue"])
    assert computed(f"{learn} {photos} --out plain") == 16
    assert not list(Path().rglob("*.db"))
    assert computed(f"{learn} {photos} {CACHE} --out first") == 16
    shutil.copytree(photos, "moved")
    monkeypatch.setattr(decoding, "_drafted", None)
    assert computed(f"{learn} moved {CACHE} --out second") == 0
    assert computed(f"eval --model second --data moved {CACHE}") == 0
    assert computed(f"predict --model second moved {CACHE}") == 0
    assert manifest("second")["files"] == manifest("first")["files"] == manifest("plain")["files"]


def test_other_content_weights_preprocessing_or_precision_miss(computed):
    photos = photo_tree("photos", ["red", "blue"], 3)
    learn = f"slda-stream --data {photos} {CACHE} --precision fp32 --backbone"
    assert computed(f"{learn} {tiny_timm('net')}") == 6
    paint(photos / "red/0.png", COLOURS["red"], 99)
    assert computed(f"{learn} timm:net") == 1
    assert computed(f"{learn} timm:net --precision bf16") == 6
    Path("mirror.yaml").write_text("mirror: true")
    assert computed(f"{learn} timm:net --config mirror.yaml") == 6
    config = Path("net/config.json")
    config.write_text(config.read_text().replace("[0.1, 0.2, 0.3]", "[0.3, 0.2, 0.1]"))
    assert computed(f"{learn} timm:net") == 6
    assert computed(f"{learn} wide --seed 1") == computed(f"{learn} wide --seed 2") == 6


def test_a_damaged_vector_is_computed_again(shop, computed):
    predict = f"predict --model {shop} {photo_tree('photos', ['red'], 3)} {CACHE}"
    expected = cilkit(predict).out
    with closing(sqlite3.connect("cache/features.db")) as database, database:
        database.execute("UPDATE features SET vector = zeroblob(48) WHERE rowid = 1")
    assert computed(predict) == 1
    assert cilkit(predict).out == expected


def test_a_file_that_is_no_cache_is_refused_and_left_alone(shop):
    photos = photo_tree("photos", ["red"], 1)
    with closing(sqlite3.connect("theirs.db")) as database:
        database.execute("CREATE TABLE accounts (name)")
    for path in (Path("theirs.db"), photos / "red/0.png"):
        before = path.read_bytes()
        assert "as a feature cache" in refused(
            f"predict --model {shop} photos --feature-cache {path}"
        )
        assert path.read_bytes() == before
    assert "as a feature cache" in refused(f"predict --model {shop} photos --feature-cache photos")


def test_images_in_memory_go_past_the_cache(shop):
    model = api.load(shop, feature_cache="features.db")
    photo_tree("photos", ["red"], 1)
    images = [Image.new("RGB", (24, 24), COLOURS[name]) for name in ("green", "blue")]
    for _ in range(2):
        labels = [answer.label for answer in model.predict([images[0], "photos", images[1]])]
        assert labels == ["green", "red", "blue"]
