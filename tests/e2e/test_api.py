import doctest
import inspect
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import pytest
import tiny_checkpoints
from PIL import Image
from support import (
    COLOURS,
    REPOSITORY,
    blobs,
    cilkit,
    manifest,
    paint,
    photo_tree,
    save_vectors,
    write_trays,
)

from cilkit import api, errors
from cilkit.model import embeddings
from cilkit.model import model as model_module
from cilkit.settings import presets


def test_predictions_are_those_of_the_command(shop):
    photo_tree("new", ["red", "blue"], 2, seed=1)
    model = api.load(shop)
    answers = model.predict("new", top=2, reject=True)
    assert model.classes == ["green", "red", "blue", "yellow"]
    expected = cilkit(f"predict --model {shop} new --top 2 --reject --json").lines
    assert [asdict(answer) for answer in answers] == expected


def test_paths_and_pil_images_mix(shop):
    photo_tree("new", ["red", "blue"], 1, seed=1)
    with Image.open("new/blue/0.png") as image:
        inputs = [Path("new/red/0.png"), image, image.convert("CMYK"), "new/blue/0.png"]
        answers = api.load(shop, precision="fp32").predict(iter(inputs))
    assert [answer.label for answer in answers] == ["red", "blue", "blue", "blue"]
    assert [answer.path for answer in answers] == ["new/red/0.png", 1, 2, "new/blue/0.png"]
    assert answers[1].familiarity == pytest.approx(answers[3].familiarity, abs=1e-5)
    assert api.load(shop).predict([]) == []


def test_a_files_bytes_are_the_same_photo_as_its_path(shop):
    paint(Path("large.jpg"), COLOURS["red"], 0, side=300)  # it is decoded at a reduced size
    model = api.load(shop)
    by_path = model.embed("large.jpg")
    by_bytes = model.embed(Path("large.jpg").read_bytes())
    assert by_bytes.photos == by_path.photos and by_bytes.tolist() == by_path.tolist()
    with pytest.raises(api.InputError, match=r"number 1 \(not a known image format"):
        model.predict(["large.jpg", b"no photo"])


def test_the_stages_give_what_the_commands_give(capsys):
    small = {"per_class": 8, "preset": "smoke", "seed": 3}
    base = api.train_base("digits", classes="0-4", class_order=1993, **small)
    gan = api.train_gan("digits", classes="0-4", class_order=1993, **small)
    replay = api.sample(base, gan, preset="smoke")
    biased = api.increment(base, "digits", classes="5-9", replay=replay, **small)
    final = api.calibrate_beta(biased, out="final")
    kept = api.keep_exemplars(final, "digits", per_class=2, settings={"memory": 10})
    edited = api.edit_classes(kept, rename={"4": "four"}, remove="0")
    frozen = api.slda_stream("digits", model=edited, names="0", head="ncm")
    assert capsys.readouterr().out == ""

    flags = "--data digits --classes 5-9 --per-class 8 --preset smoke --seed 3"
    cilkit(f"increment --model {base} --replay {replay} {flags} --out typed")
    assert manifest("typed")["files"] == manifest(biased)["files"]
    assert api.evaluate(final, "digits") == cilkit("eval --model final --data digits --json").json
    assert api.load(frozen).classes[0] == "four" and api.load(frozen).classes[-1] == "0"


def test_mistakes_raise_before_any_work():
    with pytest.raises(api.InputError, match="does not exist"):
        api.load("nowhere")
    with pytest.raises(api.InputError, match="Did you mean 'epochs'"):
        api.train_base("digits", settings={"epocs": 1})
    with pytest.raises(api.InputError, match="per-class"):
        api.train_base("digits", per_class=0)
    with pytest.raises(TypeError, match="'epochs'"):
        api.train_base("digits", epochs=1)


def test_it_works_in_a_spawned_process(base):
    photo_tree("new", ["purple"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        updated = pool.submit(api.slda_stream, Path("new"), model=base).result()
    assert api.load(updated).predict("new/purple/0.png")[0].label == "purple"


def test_every_public_name_is_documented():
    page = (REPOSITORY / "docs/api.md").read_text("utf-8")
    assert [name for name in api.__all__ if f"`{name}" not in page] == []


def test_settings_are_read_as_a_config_file_is():
    save_vectors("v.npz", *blobs(0))
    Path("c.yaml").write_text("batch-size: 5")
    cilkit("train-base --data v.npz --preset smoke --config c.yaml --out typed")
    called = api.train_base("v.npz", preset="smoke", settings={"batch-size": 5})
    assert manifest(called)["settings"]["batch_size"] == 5
    assert manifest(called)["files"] == manifest("typed")["files"]
    with pytest.raises(api.InputError, match="key: value"):
        api.train_base("v.npz", settings=["batch-size", 5])


def test_every_function_says_what_it_takes_and_gives():
    public = [getattr(api, name) for name in api.__all__]
    methods = [api.Model.predict, api.Model.learn, api.Model.embed, api.Model.save]
    for function in [*methods, *filter(inspect.isfunction, public)]:
        text = inspect.getdoc(function)
        described = re.findall(r"^    ([a-z_]+): ", text, re.MULTILINE)
        arguments = [name for name in inspect.signature(function).parameters if name != "self"]
        assert described == arguments, function.__name__
        assert "Returns:" in text and ">>> " in text, function.__name__


def positions(module, docstring):
    """Where its function stands in the module."""
    return inspect.getsource(module).find(f"def {docstring.name.rpartition('.')[2]}(")


def test_the_docstrings_examples_give_what_they_show(tiny, tiny_aliases, monkeypatch):
    monkeypatch.setattr(presets, "STREAM_BACKBONE", tiny)
    folders = ["spring/rose", "spring/tulp", "autumn/aster", "autumn/weed"]
    for folder, colour in zip(folders, COLOURS.values(), strict=False):
        for index in range(12):
            paint(Path(folder, f"{index}.png"), colour, [index, *colour])
        paint(Path("checks", Path(folder).name, "0.png"), colour, 99)
    paint(Path("photo.jpg"), COLOURS["red"], 100)
    write_trays(
        "trays", ["rose", "weed"], 2, colours={"rose": COLOURS["red"], "weed": COLOURS["yellow"]}
    )
    tiny_checkpoints.timm_classifier("their-classifier", ["a", "b", "c"])

    runner = doctest.DocTestRunner()
    report = []
    # They follow on from each other, so those that make the others' models run first.
    examples = []
    for module in (api.everyday, api.objects, api.stages, errors, model_module, embeddings):
        docstrings = doctest.DocTestFinder().find(module, globs={"api": api})
        own = sorted(
            (each for each in docstrings if each.examples), key=lambda each: positions(module, each)
        )
        assert own
        examples += own
    examples.sort(key=lambda each: not each.name.endswith(("everyday.learn", ".slda_stream")))
    for example in examples:
        runner.run(example, out=report.append)
    assert runner.failures == 0, "".join(report)
    assert Path("shop-v2.onnx").is_file()
