"""Heat maps: their maths, where they lie on the photo, and their files."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import cilkit, refused

from cilkit import api
from cilkit.features.omissions import Omissions
from cilkit.features.patches import PatchReader, block_count
from cilkit.settings.backbones import Readout

pytestmark = pytest.mark.usefixtures("tiny_aliases")


def marked(colour, left, top, seed=0):
    """A grey photo, twice as wide as high, with a square of colour."""
    pixels = np.random.default_rng(seed).integers(120, 136, (64, 128, 3), np.uint8)
    pixels[top : top + 24, left : left + 24] = colour
    return pixels


def taught(backbone, **options):
    model = api.new(backbone, **options)
    places = [(left, top) for left in (0, 36, 52, 68, 100) for top in (0, 20, 40)]
    for name, colour in {"red": (255, 0, 0), "blue": (0, 0, 255)}.items():
        model.learn([marked(colour, *place, seed) for seed, place in enumerate(places)], name)
    return model


@pytest.mark.parametrize("alias", ["best", "fast"])
def test_features_without_a_patch_are_those_that_transformers_pools_from_the_rest(alias):
    extractor = api.new(alias, precision="fp32", settings={"peaks": True}).extractor
    frame = extractor.frame(marked((255, 0, 0), 0, 0))
    [features] = extractor.embed(frame[None])
    without = Omissions(extractor).features_without_each(frame, features)[0, 1]

    readouts = extractor.spec["readouts"]
    for readout, own, rest in zip(
        readouts, np.split(features, len(readouts)), np.split(without, len(readouts)), strict=True
    ):
        if readout["source"] == "class token":
            assert np.array_equal(own, rest)
            continue
        block = readout["block"] or block_count(extractor)
        tokens = torch.tensor(PatchReader(extractor, [block]).read([frame])).flatten(1, 2)
        modules = dict(extractor.backbone.network.named_modules())
        pool = modules.get("head") or modules.get("vision_model.head")
        if readout["source"] != "pooled":
            pooling = {"patch mean": torch.mean, "patch max": torch.amax, "patch min": torch.amin}
            pool = partial(pooling[readout["source"]], dim=1)
        with torch.no_grad():
            whole, less = (
                torch.nn.functional.normalize(pool(t))
                for t in (tokens, tokens[:, np.arange(tokens.shape[1]) != 1])
            )
        expected = np.linalg.norm(own) * (less - whole)[0].numpy()
        assert rest - own == pytest.approx(expected, abs=1e-5)
        assert abs(expected).max() > 1e-4 or Readout(**readout).is_peak  # which few patches hold


@pytest.mark.parametrize("fit", ["squash", "pad", "crop"])
def test_the_peak_lies_on_what_tells_the_classes_apart(fit):
    model = taught("fast", settings={"fit": fit})
    for left, top in [(34, 2), (70, 38)]:
        [why] = model.explain(marked((255, 0, 0), left, top, seed=99))
        x, y = why.peak
        assert why.label == "red"
        assert left - 8 <= 128 * x <= left + 32 and top - 8 <= 64 * y <= top + 32
        assert why.heat.max() == 1 and why.overlay().size == why.picture.size == (224, 112)
        assert fit != "crop" or not why.heat[:, :50].any()
    [against] = model.explain(marked((255, 0, 0), left, top, seed=99), label="blue")
    assert against.heat[why.heat == 1].max() == 0


def test_what_cannot_be_explained_is_refused(learnt, stall):
    model = api.load(learnt)
    photo = marked((255, 0, 0), 0, 0)
    with pytest.raises(api.InputError, match="images themselves"):
        model.explain(model.embed(photo))
    with pytest.raises(api.InputError, match="green"):
        model.explain(photo, label="green")
    Path("photos").mkdir()
    Image.fromarray(photo).save("photos/a.png")
    assert "best or fast" in refused(f"predict --model {stall} --explain heat photos")
    assert "taken for photos" in refused(f"predict --model {learnt} --explain photos/heat photos")
    assert "Cannot write" in refused(f"predict --model {learnt} --explain photos/a.png photos")
    assert not Path("heat").exists()


def test_files_neither_collide_nor_overwrite_and_the_report_shows_them():
    taught("fast").save("m")
    for folder, left in [("one", 0), ("two", 100)]:
        Path("checks/blue", folder).mkdir(parents=True)
        Image.fromarray(marked((255, 0, 0), left, 9, 99)).save(f"checks/blue/{folder}/a:b.png")
    Path("heat").mkdir()
    Path("heat/a_b-heat.png").write_text("mine")
    for _ in range(2):
        rows = cilkit("predict --model m --explain heat --force --json checks").lines
        assert [row["heat_map"] for row in rows] == ["heat/a_b-heat-2.png", "heat/a_b-heat-3.png"]
    assert (
        Path("heat/a_b-heat.png").read_text() == "mine" and len(list(Path("heat").iterdir())) == 3
    )
    [why] = api.load("m").explain("checks/blue/two")
    assert np.array_equal(Image.open("heat/a_b-heat-3.png"), why.overlay())

    shutil.copytree("checks/blue/one", "wrong/blue")
    cilkit("eval --model m --data wrong --report r.html")
    assert Path("r.html").read_text().count('alt="What spoke for red"') == 1
