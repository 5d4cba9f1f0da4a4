"""Images and folders as people have them."""

import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from safetensors.torch import load_file
from support import cilkit, manifest, paint, photo_tree, refused, top1

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks import resizing


def scene():
    """Smooth, and unlike itself when turned or mirrored."""
    corners = np.uint8([[[250, 20, 20], [20, 250, 20]], [[20, 20, 250], [240, 240, 240]]])
    return Image.fromarray(corners).resize((96, 64), Image.Resampling.BILINEAR)


def turned(image, orientation):
    """The pixels and the tag that a camera would store for this upright picture."""
    exif = Image.Exif()
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = image.copy()
    stored.info["exif"] = exif.tobytes()
    exif[0x0112] = orientation
    return ImageOps.exif_transpose(stored), {"exif": exif.tobytes()}


def sixteen_bit(image):
    return Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)


def cut_out(image, hidden):
    """The left half replaced by this colour."""
    image = image.convert("RGBA")
    image.paste(hidden, (0, 0, 48, 64))
    return image


CLEAN, GREY, ON_WHITE = scene(), scene().convert("L"), cut_out(scene(), "white")
FORMS = {
    **{f"exif{n}.jpg": (*turned(CLEAN, n), CLEAN) for n in range(2, 9)},
    "exif6.heic": (*turned(CLEAN, 6), CLEAN),
    "exif6.tif": (*turned(GREY, 6), GREY),
    "whole-numbers.tif": (GREY.convert("I"), {}, GREY),
    "exif6.webp": (*turned(CLEAN, 6), CLEAN),
    "IMG_1.HEIC": (CLEAN, {}, CLEAN),
    "IMG_1.JPG": (CLEAN, {"progressive": True}, CLEAN),
    "large.jpeg": (CLEAN.resize((2400, 1600)), {}, CLEAN),
    "really-png.jpg": (CLEAN, {"format": "PNG"}, CLEAN),
    "cmyk.jpg": (CLEAN.convert("CMYK"), {}, CLEAN),
    "cmyk.tif": (CLEAN.convert("CMYK"), {}, CLEAN),
    "palette.gif": (CLEAN.quantize(), {}, CLEAN),
    "grey.png": (GREY, {}, GREY),
    "deep.png": (sixteen_bit(CLEAN), {}, GREY),
    "deep.tiff": (sixteen_bit(CLEAN), {}, GREY),
    "alpha.png": (cut_out(CLEAN, (0, 0, 0, 0)), {}, ON_WHITE),
    "alpha.webp": (cut_out(CLEAN, (0, 0, 0, 0)), {}, ON_WHITE),
    "palette-alpha.png": (cut_out(CLEAN, (0, 0, 0, 0)).quantize(), {}, ON_WHITE),
}


@pytest.mark.parametrize("name", FORMS)
def test_it_decodes_like_the_clean_form(name):
    image, options, clean = FORMS[name]
    image.save(name, **options), clean.convert("RGB").save("clean.png")
    ours, expected = (
        resizing.read(Preprocessing.square(32), Path(n)).float() for n in (name, "clean.png")
    )
    assert (ours - expected).abs().mean() < 6


def test_a_messy_folder_gives_the_clean_folders_model(tiny):
    shutil.copytree(photo_tree("clean", ["red", "blue"], 4), "messy")
    for junk in (".DS_Store", "red/._0.png", "red/Thumbs.db", "__MACOSX/red/._0.png"):
        Path("messy", junk).parent.mkdir(parents=True, exist_ok=True)
        Path("messy", junk).write_text("junk")
    paint(Path("messy/.ipynb_checkpoints/0.png"), (0, 0, 0), 0)
    paint(Path("messy/red/.ipynb_checkpoints/0-checkpoint.png"), (0, 0, 0), 0)
    Path("messy/red/3 May/best").mkdir(parents=True)
    Path("messy/red/3.png").rename("messy/red/3 May/best/IMG 3.PNG")
    for name in ("clean", "messy"):
        told = cilkit(f"slda-stream --data {name} --backbone {tiny} --out {name}-model").err
        assert "Warning" not in told
    assert manifest("messy-model")["files"] == manifest("clean-model")["files"]


@pytest.mark.parametrize(
    "command", ["slda-stream --backbone {}", "train-base --memory 40 --epochs 9 --batch-size 8"]
)
def test_a_very_uneven_set_of_mixed_sizes_with_a_class_of_one(command, tiny):
    photo_tree("photos", ["red"], 29), photo_tree("photos", ["green"], 3)  # a last batch of one
    paint(Path("photos/blue/only.png"), (30, 30, 220), 0, side=70)
    cilkit(f"{command.format(tiny)} --data photos --calibration 0 --out m")
    assert top1("m", photo_tree("test", ["red", "green", "blue"], 2, seed=1)) == 1
    if "--memory" in command:
        assert load_file("m/exemplars.safetensors")["labels"].bincount().tolist() == [1, 3, 13]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic"])
def test_a_truncated_image_is_named_or_skipped_and_listed(suffix, tiny):
    bad = photo_tree("photos", ["red", "blue"], 3) / f"red/cut.{suffix}"
    command = f"slda-stream --data photos --backbone {tiny}"
    cilkit(f"{command} --out clean")
    Image.effect_noise((200, 200), 60).convert("RGB").save(bad)
    bad.write_bytes(bad.read_bytes()[:-2000])

    told = refused(command)
    assert str(bad) in told and "--skip-bad" in told
    cilkit(f"{command} --skip-bad --out m")
    assert [file["path"] for file in manifest("m")["skipped"]] == [f"red/cut.{suffix}"]
    assert manifest("m")["files"] == manifest("clean")["files"]
    scored = cilkit("eval --model m --data photos --skip-bad --json").json
    assert (scored["count"], scored["skipped"][0]["path"]) == (6, str(bad))
    assert len(cilkit("predict --model m photos --skip-bad --json").lines) == 6


def test_a_heic_with_a_sound_thumbnail_and_a_damaged_picture_is_skipped(shop):
    bad = photo_tree("photos", ["red"], 1) / "red/IMG_1.heic"
    Image.effect_noise((256, 256), 60).convert("RGB").save(bad, thumbnails=[32])
    data = bytearray(bad.read_bytes())
    picture = data.index(b"mdat") + 4  # its data comes first, after a length
    data[picture : picture + 4] = b"\x7f\xff\xff\xff"
    bad.write_bytes(data)
    with Image.open(bad) as image:
        assert image.draft(None, (1, 1)) and image.convert("RGB").size == (32, 32)

    assert "--skip-bad" in refused(f"predict --model {shop} photos")
    assert len(cilkit(f"predict --model {shop} photos --skip-bad --json").lines) == 1


@pytest.mark.parametrize(
    ("size", "message"),
    [((18_000, 18_000), "300 million"), ((10**5, 10**5), "300 million"), ((9_000, 9), "100 times")],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_image_past_the_limits_is_refused_from_its_header(size, message, shop):
    Image.new("L", (1, 1)).save("huge.png")
    data = bytearray(Path("huge.png").read_bytes())
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("huge.png").write_bytes(data)
    told = refused(f"predict --model {shop} huge.png")
    assert "huge.png" in told and message in told


def test_identical_files_are_pointed_out(tiny):
    photo_tree("set/train", ["red", "blue"], 3), photo_tree("set/test", ["red", "blue"], 2, seed=1)
    command = f"slda-stream --data set --backbone {tiny}"
    assert "Identical" not in cilkit(command).err
    shutil.copy("set/train/red/0.png", "set/train/blue/copy.png")
    shutil.copy("set/train/red/1.png", "set/test/red/leak.png")
    told = cilkit(f"{command} --out m").err
    assert "two labels: set/train/blue/copy.png = set/train/red/0.png" in told
    assert "set/train/red/1.png = set/test/red/leak.png" in told
    assert "leak.png" in cilkit("eval --model m --data set").err


def test_a_zip_gives_its_folders_model_and_a_real_class_may_be_called_unknown(tiny):
    shutil.move(photo_tree("photos", ["red", "blue"], 3) / "blue", "photos/unknown")
    shutil.make_archive("photos", "zip", ".", "photos")
    learn = f"learn --backbone {tiny} --real-class unknown"
    cilkit(f"{learn} --data photos --out folder"), cilkit(f"{learn} --data photos.zip --out zip")
    assert manifest("zip")["classes"] == ["red", "unknown"]
    assert (
        manifest("zip")["files"]["head.safetensors"]
        == manifest("folder")["files"]["head.safetensors"]
    )
    stored = manifest("zip")["preprocessing"]
    assert stored["ground"] == "contrast" and stored["resize"] == stored["size"]
