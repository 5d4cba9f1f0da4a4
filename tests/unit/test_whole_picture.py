"""No part of a picture is lost on the way in, and no damaged file passes for a whole one."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from cilkit.data.decoding import decode, why_unreadable
from cilkit.data.preprocessing import Preprocessing

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8))
JPEG_FORMS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}]


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turning():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif.tobytes()


def logo(*colours):
    image = Image.new("RGBA", (32, 32), (255, 255, 255, 0))
    for place, colour in enumerate(colours):
        ImageDraw.Draw(image).rectangle((2 + 10 * place, 4, 8 + 10 * place, 28), colour)
    return image


@pytest.mark.parametrize("options", JPEG_FORMS)
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(options):
    whole = saved(NOISE, "JPEG", **options)
    for source in (whole[:-1], whole[:-2], whole[:-2] + bytes(99)):
        assert why_unreadable(source) is None
        assert decode(source, 20) == decode(whole, 20)
    assert decode(Image.open(io.BytesIO(whole[:-2])), 99).tobytes() == decode(whole, 99).tobytes()


@pytest.mark.parametrize("options", JPEG_FORMS)
def test_a_jpeg_that_lacks_pixels_is_refused(options):
    whole = saved(NOISE, "JPEG", **options)
    markers = [at for at in range(len(whole)) if whole[at : at + 2] in (b"\xff\xd1", b"\xff\xda")]
    for end in (*range(700, len(whole) - 5, 97), len(whole) - 6, *markers):
        assert why_unreadable(whole[:end]), end


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_exif_that_is_cut_short_does_not_cost_the_picture(kind):
    for end in range(7, len(turning())):
        content = saved(NOISE, kind, exif=turning()[:end], lossless=True)
        assert sorted(decode(content, 99).size) == [40, 56]


@pytest.mark.parametrize("mode", ["L", "RGBA", "I;16"])
def test_an_open_tiff_is_turned_as_its_file_is(mode):
    Path("t.tif").write_bytes(saved(NOISE.convert("L").convert(mode), "TIFF", exif=turning()))
    with Image.open("t.tif") as image:
        assert decode(image, 99).tobytes() == decode(Path("t.tif"), 99).tobytes()
        assert image.size == (40, 56) and Path(image.filename).name == "t.tif"


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WEBP", "PNG", "HEIF"])
def test_several_frames_are_refused_unless_one_is_chosen(kind):
    content = saved(NOISE, kind, save_all=True, append_images=[NOISE.rotate(180)])
    assert "several frames" in why_unreadable(content)
    with Image.open(io.BytesIO(content)) as image:
        assert "several frames" in why_unreadable(image)
        assert why_unreadable(image.copy()) is None


def test_a_phones_depth_map_and_a_tiffs_preview_are_no_frames():
    preview = NOISE.reduce(4)
    assert decode(saved(NOISE, "MPO", save_all=True, append_images=[preview]), 99).width == 56
    preview = NOISE.reduce(2)
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    assert decode(saved(NOISE, "TIFF", save_all=True, append_images=[preview]), 99).width == 56


@pytest.mark.parametrize(
    ("colours", "ground"),
    [
        ([], 255),
        (["red"], 255),
        (["white"], 128),
        (["white", "black"], 128),
        (["white", "grey"], 0),
    ],
)
def test_a_transparent_ground_contrasts_with_what_is_on_it(colours, ground):
    released = Preprocessing.square(32)
    assert released.with_options(ground="contrast").frame(logo(*colours))[0, 0, 0] == ground
    assert released.frame(logo(*colours))[0, 0, 0] == 255
    assert released.with_options(ground="white") == released and "ground" not in repr(released)
