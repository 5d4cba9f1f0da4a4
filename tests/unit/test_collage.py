import numpy as np
import pytest

from cilkit.features.collage import collage_of, is_cut_out, view_of


def red_square(ground=255, side=30):
    picture = np.full((48, 60, 3), ground, np.uint8)
    picture[9 : 9 + side, 15 : 15 + side] = (200, 0, 0)
    return picture


def test_only_an_object_on_white_is_a_cut_out():
    assert is_cut_out(red_square())
    assert not is_cut_out(red_square(ground=200))
    assert not is_cut_out(red_square(side=3))


def test_a_collage_has_more_of_the_object_and_none_of_the_white():
    picture = red_square()
    collage = collage_of(picture)
    assert collage.shape == picture.shape
    assert collage[..., 1].max() < 100
    assert (collage[..., 0] > 150).sum() > 30 * 30
    assert np.array_equal(collage, collage_of(picture))


def test_the_second_view_turns_the_features_towards_the_collage_and_keeps_their_length():
    plain, collage = (image.mean((0, 1)) for image in (red_square(), collage_of(red_square())))
    blended = plain + view_of(plain, collage)
    assert np.linalg.norm(blended) == pytest.approx(np.linalg.norm(plain))
    assert blended[0] > plain[0]  # redder, as the collage is
