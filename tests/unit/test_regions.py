"""A region is a sample like any other."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import ExifTags, Image

from cilkit import api
from cilkit.api import InputError, Region
from cilkit.data import preprocessing

BOXES = [(0, 0, 30, 20), (25, 10, 60, 40), (5, 22, 20, 38)]


@pytest.fixture
def model(tiny_aliases):
    return api.new("fast", feature_cache="cache.db")


@pytest.fixture
def upright():
    """Also on its side in photo.png, with the EXIF tag that turns it back."""
    pixels = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pixels)).save("photo.png", exif=exif)
    return pixels


def test_it_has_the_features_of_its_crop_of_the_upright_photo(model, upright):
    crops = model.embed([upright[top:bottom, left:right] for left, top, right, bottom in BOXES])
    for photo in ("photo.png", Path("photo.png").read_bytes(), upright):
        regions = model.embed([Region(photo, box) for box in BOXES])
        np.testing.assert_allclose(np.asarray(regions), np.asarray(crops), atol=1e-5)


def test_a_photo_is_decoded_once_for_all_its_regions_and_never_when_cached(model, upright):
    regions = [Region("photo.png", (left, 0, left + 9, 9)) for left in range(50)]
    with mock.patch.object(preprocessing, "decode", wraps=preprocessing.decode) as decode:
        model.embed(regions)
        model.embed(regions)
    assert sum(isinstance(call.args[0], Path) for call in decode.call_args_list) == 1


def test_it_is_learnt_known_again_and_forgotten_apart_from_its_photo(model, upright):
    regions = [Region("photo.png", box) for box in BOXES]
    assert model.learn(regions, ["a", "b", "b"]) == 3
    assert model.learn(Region("photo.png", (0.2, 0, 29.8, 20)), "a") == 0
    model.forget(regions[1], "b")
    assert model.learnt_as([*regions, "photo.png"]) == ["a", None, "b", None]
    [answer] = model.predict(regions[0])
    assert (answer.path, answer.label) == ("photo.png [0, 0, 30, 20]", "a")


@pytest.mark.parametrize("box", [(0, 0, 40, 60), (5, 5, 5, 9), (-4, 0, 9, 9), (0, 0, np.nan, 9)])
def test_a_box_outside_its_photo_or_with_no_area_is_refused(model, upright, box):
    with pytest.raises(InputError, match=r"leaves the photo|is no box"):
        model.learn(Region("photo.png", box), "a")
    assert model.classes == []
