"""`--fit`, `--pixel-range`, the warnings that point to them, and files with odd insides."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import cilkit, refused

from cilkit.data.decoding import decode, readable
from cilkit.data.preprocessing import Preprocessing
from cilkit.data.views import warn_of_poor_view
from cilkit.errors import InputError
from cilkit.networks import resizing

CROPS = Preprocessing((12, 12), (14,))
SQUASHES = Preprocessing((12, 12), (12, 12))
RED, GREEN, BLUE, GREY = [255, 0, 0], [0, 255, 0], [0, 0, 255], [128] * 3


def flag():
    """Three times as wide as it is high: red, green and blue."""
    return Image.fromarray(np.uint8([[RED, GREEN, BLUE]])).resize((90, 30), Image.NEAREST)


@pytest.mark.parametrize("backbone", [CROPS, SQUASHES, CROPS.at(24)])
@pytest.mark.parametrize(
    ("fit", "left", "right", "top"),
    [("crop", GREEN, GREEN, GREEN), ("pad", RED, BLUE, GREY), ("squash", RED, BLUE, GREEN)],
)
def test_each_fit_shows_what_it_says_whatever_the_backbone_does(backbone, fit, left, right, top):
    pixels = resizing.read(backbone.with_options(fit), flag()).permute(1, 2, 0)
    middle = backbone.size[0] // 2
    assert pixels.shape == (*backbone.size, 3)
    assert pixels[[middle, middle, 0], [1, -2, middle]].tolist() == [left, right, top]


def test_a_frame_that_is_already_padded_is_not_padded_again():
    padded = CROPS.with_options("pad")
    frame = resizing.read(padded, flag())
    assert torch.equal(resizing.resize_and_crop(padded, frame[None])[0], frame)


def test_defaults_leave_no_trace_and_choices_survive_storing():
    stored = {"size": [12, 12], "resize": [14], "interpolation": "bilinear"}
    stored |= {"mean": [0.5] * 3, "std": [0.25] * 3}
    assert json.loads(json.dumps(CROPS.with_options("crop").to_json())) == stored
    assert SQUASHES.with_options("squash") == SQUASHES
    assert repr(CROPS).endswith("std=(0.25, 0.25, 0.25))")  # the feature cache's key holds this

    chosen = CROPS.with_options("pad", (7000, 9000))
    assert Preprocessing.from_json(json.loads(json.dumps(chosen.to_json()))) == chosen
    others = [CROPS, CROPS.with_options("pad"), CROPS.with_options("squash"), chosen]
    assert len({repr(other) for other in others}) == 4


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_pixel_range_stretches_16_bit_files_and_no_others(suffix):
    Image.fromarray(np.uint16([[0, 7000, 7400, 9000, 60000]])).save(f"deep.{suffix}")
    Image.fromarray(np.uint8([[0, 9, 255]])).save(f"plain.{suffix}")

    def greys(name, pixel_range):
        return np.asarray(decode(Path(f"{name}.{suffix}"), 1, pixel_range))[0, :, 0].tolist()

    assert greys("deep", (7000, 9000)) == [0, 0, 51, 255, 255]
    assert greys("deep", None) == [0, 27, 28, 35, 234]
    assert greys("plain", (7000, 9000)) == [0, 9, 255]
    with pytest.raises(InputError, match="rising range"):
        CROPS.with_options(pixel_range=(9000, 7000))


@pytest.fixture
def warning(caplog):
    def of(image, preprocessing):
        if isinstance(image, bytes):
            Path("image.png").write_bytes(image)
        else:
            image.save("image.png")
        files, _ = readable([Path("image.png")], skip_bad=False)
        caplog.clear()
        warn_of_poor_view(list(files.values()), preprocessing)
        return caplog.text

    return of


def test_a_crop_that_cuts_most_of_the_image_gets_a_warning(warning):
    assert "cuts off 76% of it" in warning(flag(), CROPS)  # 12 x 12 of 14 x 42
    assert "--fit pad" in warning(flag().rotate(90, expand=True), CROPS)
    assert warning(flag(), CROPS.with_options("pad")) == warning(flag(), SQUASHES) == ""
    assert warning(flag().resize((160, 90)), CROPS) == ""


def test_lost_contrast_is_named_with_the_range_to_give(warning, tiny_aliases):
    levels = np.random.default_rng(0).choice([7000, 8000, 9000], (64, 64)).astype(np.uint16)
    levels[0, 0] = 65535  # a hot pixel
    thermal = Image.fromarray(levels)
    assert "--pixel-range 7000-9000" in warning(thermal, CROPS)
    assert "--pixel-range 7000-9000" in warning(thermal, CROPS.with_options(pixel_range=(0, 4095)))
    assert warning(thermal, CROPS.with_options(pixel_range=(7000, 9000))) == ""
    assert warning(Image.fromarray((levels - 7000) * 30), CROPS) == ""

    Path("heat/warm").mkdir(parents=True)
    thermal.save("heat/warm/0.png")
    learn = "learn --data heat --backbone fast"
    assert "--pixel-range 7000-9000" in refused(learn)
    cilkit(f"{learn} --pixel-range 7000-9000")


def test_16_bit_colour_that_goes_flat_gets_a_warning(warning):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    def png(highest):  # Pillow cannot write these
        header = b"IHDR" + struct.pack(">IIBBBBB", 2, 1, 16, 2, 0, 0, 0)
        row = struct.pack(">B6H", 0, 0, 0, 0, highest, highest, highest)
        parts = (header, b"IDAT" + zlib.compress(row), b"IEND")
        return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))

    assert "16-bit colour images lose" in warning(png(1023), SQUASHES)
    assert warning(png(60000), SQUASHES) == ""


def test_a_mistyped_exif_tag_does_not_stop_a_rotation():
    orientation = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 4, b"72x\0")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    flag().save("turned.jpg", exif=exif, dpi=(72, 72))
    upright = decode(Path("turned.jpg"), 90)
    assert upright.size == (30, 90)
    assert np.allclose(upright.getpixel((15, 5)), RED, atol=9)


def test_exif_that_is_not_exif_is_ignored():
    flag().save("odd.png", exif=b"Exif\0\0not a TIFF header")
    assert decode(Path("odd.png"), 90).tobytes() == flag().tobytes()


def test_a_large_colour_profile_is_ignored():
    flag().save("print.png", icc_profile=bytes(2_000_000))
    assert decode(Path("print.png"), 90).tobytes() == flag().tobytes()
