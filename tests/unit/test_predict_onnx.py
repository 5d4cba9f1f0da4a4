"""examples/predict_onnx.py, against cilkit's own reading. test_export.py runs it whole."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from support import REPOSITORY

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks import resizing

SCRIPT = runpy.run_path(str(REPOSITORY / "examples/predict_onnx.py"))


def assert_read_alike(path, preprocessing):
    stored = json.loads(json.dumps(preprocessing.to_json()))
    theirs = SCRIPT["pixels"](path, stored).astype(int)
    ours = resizing.read(preprocessing, Path(path)).permute(1, 2, 0).numpy()
    assert np.abs(theirs - ours).max() <= 2  # Pillow and torch round differently


@pytest.mark.parametrize("fit", [None, "crop", "pad", "squash"])
@pytest.mark.parametrize("shape", [(20, 55), (47, 18), (9, 9)])
def test_it_fits_a_photo_as_cilkit_does(fit, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    Image.fromarray(noise).save("photo.png")
    assert_read_alike("photo.png", Preprocessing((16, 16), (18,)).with_options(fit))


@pytest.mark.parametrize("pixel_range", [None, (7000, 9000)])
@pytest.mark.parametrize("name", ["scan.png", "scan.tif"])
def test_it_reads_16_bits_as_cilkit_does(pixel_range, name):
    levels = np.random.default_rng(0).integers(6000, 10_000, size=(16, 16), dtype=np.uint16)
    Image.fromarray(levels).save(name)
    assert_read_alike(name, Preprocessing.square(16).with_options(None, pixel_range))


def test_a_rejected_photo_gets_no_class(monkeypatch, capsys):
    facts = {"classes": ["rose", "tulip"], "threshold": 0.5}
    facts["preprocessing"] = Preprocessing.square(8).to_json()
    metadata = SimpleNamespace(custom_metadata_map={k: json.dumps(v) for k, v in facts.items()})
    familiarities = iter([0.9, 0.1])
    session = SimpleNamespace(
        get_modelmeta=lambda: metadata,
        get_inputs=lambda: [SimpleNamespace(name="images")],
        run=lambda *_: [np.array([[0.25, 0.75]]), np.array([next(familiarities)])],
    )
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: session)
    Image.new("RGB", (8, 8)).save("p.png")

    SCRIPT["main"]("shop.onnx", "p.png", "p.png")
    known, stranger = map(json.loads, capsys.readouterr().out.splitlines())
    assert known == {"path": "p.png", "label": "tulip", "confidence": 0.75, "rejected": False}
    assert stranger == {"path": "p.png", "label": "unknown", "confidence": None, "rejected": True}


@pytest.mark.parametrize("interpolation", ["bicubic", "nearest-exact"])
def test_it_resamples_as_the_backbone_asks(interpolation):
    noise = np.random.default_rng(0).integers(64, 192, size=(20, 55, 3), dtype=np.uint8)
    Image.fromarray(noise).save("photo.png")
    assert_read_alike("photo.png", Preprocessing((16, 16), (16, 16), interpolation))


@pytest.mark.parametrize("ground", ["white", "contrast"])
@pytest.mark.parametrize("colours", [["red"], ["white"], ["white", "grey"], []])
def test_it_puts_the_same_ground_behind_transparency(ground, colours):
    logo = Image.new("RGBA", (16, 16))
    for place, colour in enumerate(colours):
        logo.paste(colour, (2 + 7 * place, 2, 6 + 7 * place, 12))
    logo.save("logo.png")
    assert_read_alike("logo.png", Preprocessing.square(16).with_options(ground=ground))
