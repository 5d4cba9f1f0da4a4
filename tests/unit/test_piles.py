import pytest
import torch

from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.piles import PilingExtractor, is_cut_out, pile

RED = torch.tensor([200, 0, 0], dtype=torch.uint8)


def red_square(ground=255, side=30):
    picture = torch.full((3, 48, 60), ground, dtype=torch.uint8)
    picture[:, 9 : 9 + side, 15 : 15 + side] = RED[:, None, None]
    return picture


def mean_colours(images):
    return images.load().float().mean((2, 3))


def test_only_an_object_on_white_is_a_cut_out():
    assert is_cut_out(red_square())
    assert not is_cut_out(red_square(ground=200))
    assert not is_cut_out(red_square(side=3))
    assert not is_cut_out(torch.full((8,), 255.0))


def test_a_pile_has_more_of_the_object_and_none_of_the_white():
    picture = red_square()
    piled = pile(picture)
    assert piled.shape == picture.shape
    assert piled[1].max() < 100
    assert (piled[0] > 150).sum() > 30 * 30
    assert torch.equal(piled, pile(picture))


def test_only_the_lone_cut_out_of_a_class_is_blended_whatever_the_batches():
    pictures = torch.stack([red_square(), red_square(), red_square(), red_square(ground=100)])
    images = ImageSet.of(pictures, torch.tensor([0, 1, 0, 2]))
    extractor = PilingExtractor(mean_colours, images)
    blended = torch.cat([extractor(batch) for batch in images.batches(2)])
    plain = mean_colours(images)

    assert torch.equal(blended[[0, 2, 3]], plain[[0, 2, 3]])
    assert blended[1].norm() == pytest.approx(plain[1].norm())
    assert blended[1, 0] > plain[1, 0]  # redder, as the pile is
