from pathlib import Path
from unittest import mock

import pytest
import torch
from PIL import Image, ImageFile

from cilkit.data.decoding import UnreadableImageError, decode, examine
from cilkit.errors import InputError
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.training.extractors import SharedFeatures, extractor_for
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import reading_ahead


@pytest.fixture
def large():
    Image.new("RGB", (4000, 3000), "red").save("large.jpg")
    return Path("large.jpg")


def test_a_12_megapixel_photo_is_decoded_at_a_quarter_of_its_side(large):
    assert decode(large, 512).size == (1000, 750)


def test_the_check_leaves_a_whole_one_to_the_work_and_names_a_cut_one(large):
    with mock.patch.object(ImageFile.ImageFile, "load", side_effect=OSError("decoded")):
        [found] = examine([large], skip_bad=False)
    assert (found.side, found.long_side) == (3000, 4000)
    Path("cut.jpg").write_bytes(large.read_bytes()[:-5000])
    with pytest.raises(InputError, match=r"cut\.jpg"):
        examine([large, Path("cut.jpg")], skip_bad=False)


def test_one_that_is_damaged_inside_is_named_when_read_and_can_be_skipped(large):
    content = bytearray(large.read_bytes())
    table = content.index(b"\xff\xc4")
    content[table + 5 : table + 21] = b"\xff" * 16  # an impossible Huffman table
    Path("damaged.jpg").write_bytes(content)
    with pytest.raises(InputError, match=r"damaged\.jpg"):
        decode(Path("damaged.jpg"), 512)
    _, damaged = examine([large, Path("damaged.jpg")], skip_bad=True)
    assert isinstance(damaged, UnreadableImageError)


def test_beside_a_gpu_nothing_is_read_ahead_that_would_go_unused():
    on_gpu = Runtime(torch.device("cuda"), "bf16", 0)
    in_torch = mock.Mock(backbone=mock.Mock(engine=None))
    in_int8 = mock.Mock(backbone=mock.Mock(engine=mock.Mock()))
    assert extractor_for(in_torch, on_gpu).waits_for_loading
    assert not extractor_for(in_torch, on_gpu, SharedFeatures()).waits_for_loading
    assert not extractor_for(in_int8, on_gpu).waits_for_loading


def test_reading_ahead_reads_each_batch_once_and_in_its_place():
    read = []

    def reader(rows):
        read.extend(rows.tolist())
        return 10 * rows

    images = ImageSet(reader, torch.arange(7), torch.arange(7), files=[])
    features_of = reading_ahead(ImageSet.load, list(images.batches(3)))
    assert [features_of(number).tolist() for number in range(3)] == [
        [0, 10, 20],
        [30, 40, 50],
        [60],
    ]
    assert sorted(read) == list(range(7))
