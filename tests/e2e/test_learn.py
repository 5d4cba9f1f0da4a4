"""`cilkit learn`, on tiny random backbones that tell colours apart."""

import shutil
from pathlib import Path

import pytest
import tiny_checkpoints
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from support import COLOURS, blobs, cilkit, manifest, paint, photo_tree, refused, save_vectors, top1
from torch.nn.functional import normalize

from cilkit import api
from cilkit.networks import backbones, resizing
from cilkit.networks.backbones.words import embed_words
from cilkit.settings.schemas import Network

pytestmark = pytest.mark.usefixtures("tiny_aliases")
FINDINGS = ("suspect_labels", "weak_classes", "endangered_classes")


def head(model):
    return load_file(f"{model}/head.safetensors")


@pytest.mark.parametrize("backbone", ["best", "fast"])
def test_deliveries_give_the_model_of_all_photos_at_once(backbone, tiny_checkpoints_by_alias):
    photo_tree("all", ["blue", "green", "red", "yellow"], 6)
    chosen = "" if backbone == "best" else "--backbone fast"
    first = cilkit(f"learn --data all --classes 0-1 {chosen} --out first --json")
    second = cilkit(f"learn --data all --classes 2-3 --model first {chosen} --out second --json")
    cilkit(f"learn --data all {chosen} --out whole")

    assert "download" in first.err and "Starting a new model" in first.err
    assert "Adding to first exactly" in second.err and "download" not in second.err
    assert (
        all(first.json["health"][key] == [] for key in FINDINGS) and "no suspect label" in first.err
    )
    stored = manifest("second")["backbone"]
    assert (stored["name"], stored["resolved"]) == (backbone, tiny_checkpoints_by_alias[backbone])
    for name in ("counts", "means", "scatter"):
        ours, theirs = (head(model)[f"statistics.{name}"] for model in ("second", "whole"))
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    assert top1("second", photo_tree("checks", COLOURS.keys() - {"cyan", "purple"}, 2, seed=1)) == 1


def test_best_reads_the_pooled_output_and_an_inner_block_as_transformers_gives_them(
    tiny_checkpoints_by_alias,
):
    folder = tiny_checkpoints_by_alias["best"].removeprefix("hf:")
    paint(Path("p.png"), COLOURS["red"], 0, side=32)
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(
        Image.open("p.png"), return_tensors="pt"
    )
    tower = transformers.SiglipVisionModel.from_pretrained(folder)
    output = tower(**pixels, output_hidden_states=True)
    norm = next(module for name, module in tower.named_modules() if "post_layernorm" in name)
    inner = normalize(norm(output.hidden_states[1]).mean(1))
    expected = normalize(torch.cat([normalize(output.pooler_output), 1.3 * inner], 1))

    backbone = backbones.create(Network(backbone="best"), 32)
    features = backbone.describe(resizing.read(backbone.preprocessing, Path("p.png"))[None])
    torch.testing.assert_close(features, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("make", [tiny_checkpoints.siglip, tiny_checkpoints.clip])
def test_words_suit_an_image_as_much_as_the_library_says(make):
    checkpoint = tiny_checkpoints.with_tokenizer(make)("local")
    texts = ["red", "dark green", "blue"]
    model = transformers.AutoModel.from_pretrained("local")
    tokens = transformers.AutoTokenizer.from_pretrained("local")(
        texts,
        padding="max_length",
        max_length=model.config.text_config.max_position_embeddings,
        return_tensors="pt",
    )
    backbone = backbones.create(Network(backbone=checkpoint.backbone), 32)
    batch = torch.randint(256, (1, 3, 32, 32), dtype=torch.uint8)
    output = model(input_ids=tokens["input_ids"], pixel_values=backbone.standardise(batch))
    theirs = output.image_embeds @ output.text_embeds.T
    ours = backbone.describe(batch) @ embed_words(backbone, texts).T
    lengths = model.get_text_features(input_ids=tokens["input_ids"]).pooler_output.norm(dim=1)
    torch.testing.assert_close(normalize(ours / lengths), normalize(theirs))


def test_a_class_from_words_needs_no_photo_and_no_text_side_is_stored():
    Path("classes.txt").write_bytes("\ufeffdark_blue\r\n\r\n Grün = Green \r\n".encode())
    first = cilkit("learn --describe red --describe-file classes.txt --out words --json")
    assert first.json["classes"] == ["red", "dark_blue", "Grün"]
    assert "'dark_blue (dark blue)', 'Grün (green)'" in first.err
    assert [entry["images"] for entry in first.json["health"]["weak_classes"]] == [0, 0, 0]
    assert not any("text" in name for name in load_file("words/backbone.safetensors"))

    photo_tree("photos", ["red", "yellow"], 12)
    paint(Path("photo.png"), COLOURS["red"], 99)
    assert len(cilkit("predict --model words photo.png --json").json["top"]) == 3
    api.learn("photos", model="words", describe={"teal": "cyan"}, out="more")
    assert manifest("more")["classes"] == ["red", "dark_blue", "Grün", "yellow", "teal"]
    assert head("more")["statistics.counts"].tolist() == [12, 0, 0, 12, 0]
    assert head("more")["words"].any(1).tolist() == [True, True, True, False, True]

    cilkit("classes --model more --remove dark_blue --out fewer")
    assert torch.equal(head("fewer")["words"], head("more")["words"][[0, 2, 3, 4]])


def test_photos_of_a_class_that_began_as_words_are_held_out_like_any_other():
    photo_tree("photos", ["red", "blue"], 20)
    cilkit("learn --describe red --out words")
    cilkit("learn --model words --data photos --holdout 0.3 --out m")
    assert manifest("m")["holdouts"] == {"red": 0.3, "blue": 0.3}
    assert cilkit("eval --json --model m --data photos").json["split"] == "holdout"


def test_a_wrong_label_is_named_with_the_likelier_class():
    photo_tree("photos", ["red", "green", "blue"], 12)
    shutil.move("photos/red/0.png", "photos/blue/stray.png")
    learnt = cilkit("learn --data photos --json")
    (suspect,) = learnt.json["health"]["suspect_labels"]
    assert suspect.items() >= {
        ("path", "photos/blue/stray.png"),
        ("label", "blue"),
        ("suggested", "red"),
    }
    assert "photos/blue/stray.png: in 'blue', but looks like 'red'" in learnt.err


def test_every_learn_says_what_to_expect_and_the_history_keeps_how_it_did():
    features, labels = blobs(0, classes=3, count=90)
    cilkit(f"learn --data {save_vectors('old.npz', features[:60], labels[:60])} --out first")
    Path("old.npz").unlink()
    new = save_vectors("new.npz", features[60:], labels[60:])
    second = cilkit(f"learn --model first --data {new} --out second --json")
    found = second.json["health"]
    assert found["expected"]["low"] < found["expected"]["top1"] <= found["expected"]["high"]
    assert found["expected_reason"] is None and "right on new photos like these" in second.err
    again = cilkit(f"learn --model second --data {new} --out third --json")
    assert again.json["health"]["expected"] == found["expected"]
    assert api.load("third").health()["expected"] == found["expected"]

    steps = cilkit("history --model third --json").json["steps"]
    before = {"images": 30, "top1": pytest.approx(top1("first", new), abs=1e-3)}
    assert [step["score_before"] for step in steps] == [None, before]


def test_a_new_class_that_is_an_old_one_is_a_danger_with_the_old_photos_gone():
    cilkit(f"learn --data {photo_tree('spring', ['red', 'green', 'blue'], 12)} --out first")
    shutil.rmtree("spring")
    photo_tree("autumn", ["red"], 12, seed=1).joinpath("red").rename("autumn/crimson")
    learnt = cilkit("learn --data autumn --model first --json")
    found = learnt.json["health"]
    assert [(entry["label"], entry["by"]) for entry in found["endangered_classes"]] == [
        ("red", "crimson")
    ]
    assert "'crimson' and 'red'" in learnt.err and "'red', to 'crimson'" in learnt.err


def test_sites_merge_with_their_words_and_their_calibration():
    cilkit(f"learn --data {photo_tree('1', ['red', 'green'])} --describe cyan --out north")
    cilkit(f"learn --data {photo_tree('2', ['blue', 'red'], seed=1)} --out south")
    cilkit("merge south north --out both")
    assert manifest("both")["classes"] == ["blue", "red", "green", "cyan"]
    assert head("both")["statistics.counts"].tolist() == [8, 16, 8, 0]
    assert torch.allclose(head("both")["words"][3], head("north")["words"][2])
    assert manifest("both")["confidence"]["images"] == 32


@pytest.mark.parametrize(
    ("start", "way"),
    [
        ("slda-stream", "Adding to first exactly"),
        ("slda-stream --head exstream", "with its head exstream"),
        ("train-base --epochs 1", "as increment --method anchor does"),
    ],
)
def test_it_adds_to_the_models_of_other_commands_and_checks_their_health(start, way):
    truth = torch.arange(4).repeat(30)
    features = 6 * torch.eye(8)[truth] + torch.randn(120, 8)
    labels = truth.clone()
    labels[2] = 3
    data = f"--data {save_vectors('v.npz', features, labels)}"
    cilkit(f"{start} {data} --classes 0-1 --out first")
    learnt = cilkit(f"learn {data} --classes 2-3 --model first --out second --json")
    assert way in learnt.err and top1("second", "v.npz") > 0.95
    suspects = learnt.json["health"]["suspect_labels"]
    assert [(entry["path"], entry["suggested"]) for entry in suspects] == [(2, "c")]


def test_a_model_without_the_old_classes_statistics_is_trained_by_lwf():
    data = f"--data {save_vectors('v.npz', *blobs(0, classes=6))}"
    cilkit(f"train-base {data} --classes 0-1 --epochs 1 --out first")
    cilkit(f"increment {data} --classes 2-3 --model first --method lwf --epochs 1 --out second")
    learnt = cilkit(f"learn {data} --classes 4-5 --model second --json")
    assert "--method lwf" in learnt.err and learnt.json["classes"] == list("abcdef")


def test_folders_that_can_be_read_two_ways_are_refused_until_a_flag_settles_it(shop):
    photo_tree("photos/warm", ["red", "yellow"], 2)
    photo_tree("photos/cold", ["cyan", "purple"], 2)
    assert "--label-from" in refused("learn --data photos")
    learnt = cilkit("learn --data photos --label-from leaf --json").json
    assert learnt["classes"] == ["cyan", "purple", "red", "yellow"]
    photo_tree("others/cold", ["cyan", "purple"], 2)
    assert "--label-from" in refused(f"learn --data others --model {shop}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "nothing to learn"),
        ("--describe red --per-class 2", "Add --data"),
        ("--describe red --backbone fast", "no text side"),
        ("--describe red --model {shop}", "Only a model that cilkit learn started"),
        ("--describe 4711", "says nothing"),
        ("--describe =red", "cannot be called"),
        ("--describe a=red --describe a=blue", "two descriptions"),
        ("--describe red --describe b=RED", "cannot be told apart"),
        ("--describe vermilion", "cannot read all of 'vermilion'"),
        ("--describe " + "red-" * 70, "over the backbone's limit"),
        ("--describe-file table.csv", "looks like a row of a table"),
        ("--describe-file none.txt", "Cannot read none.txt"),
        ("--data photos --backbone wide", "untrained"),
        ("--data photos --model {shop} --backbone fast", "keeps its own backbone"),
    ],
)
def test_refused(shop, options, message):
    photo_tree("photos", ["red", "blue"], 1)
    Path("table.csv").write_text("name,text\nleek,a bunch of leeks")
    assert message in refused(f"learn {options.format(shop=shop)} --out m")
    assert not Path("m").exists()
