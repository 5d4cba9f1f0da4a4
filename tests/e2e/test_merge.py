"""`cilkit merge` gives the model that one site would have learnt from all the images."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import (
    blobs,
    cilkit,
    manifest,
    photo_tree,
    refused,
    save_vectors,
    tiny_hf,
    tiny_timm,
    top1,
)

from cilkit import api
from cilkit.networks.tensors import load_tensors
from cilkit.storage.artifact import Artifact

TWICE = "which will count twice"


def site(name, features, labels, options=""):
    """Stream these vectors into a model called `name`."""
    data = save_vectors(f"{name}.npz", features, labels)
    cilkit(f"slda-stream --data {data} {options} --out {name}")
    return name


def answers(model):
    lines = cilkit(f"predict --json --top 9 --model {model} all.npz").lines
    return [{c["label"]: c["confidence"] for c in line["top"]} for line in lines]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options", ["", "--shrinkage oas", "--head ncm", "--head sqda", "--head offline"]
)
def test_three_sites_with_overlapping_classes_equal_one(options, seed):
    features, labels = blobs(seed, classes=6, count=300)
    options += " --calibration 0"
    # Site 0 lacks class a and site 1 lacks f, so their tables of classes differ.
    place = torch.randint(3, labels.shape)
    place[(labels == 0) & (place == 0)] = 2
    place[(labels == 5) & (place == 1)] = 0
    sites = [site(f"s{n}", features[place == n], labels[place == n], options) for n in range(3)]
    done = cilkit("merge --out merged", *sites)
    assert done.out == "merged\n" and TWICE not in done.err
    assert manifest("merged")["classes"] == list("bcdefa")
    expected = answers(site("all", features, labels, options))
    slack = 0.02 if "offline" in options else 1e-4  # L-BFGS stops near the optimum
    assert answers("merged") == [pytest.approx(row, abs=slack) for row in expected]


def test_the_merged_scatter_is_numpys():
    features, labels = blobs(3)
    features = features.float()
    api.merge(
        [site("a", features[:50], labels[:50]), site("b", features[50:], labels[50:])], out="m"
    )
    head = load_tensors(Artifact.open(Path("m")), "head")
    groups = [features[labels == label].double().numpy() for label in range(4)]
    scatter = sum(len(group) * np.cov(group.T, bias=True) for group in groups)
    np.testing.assert_allclose(head["statistics.scatter"], scatter, rtol=1e-9)
    assert head["statistics.counts"].tolist() == [len(group) for group in groups]


def test_photo_models_merge_and_go_on_learning(tiny):
    shutil.copytree(tiny.removeprefix("timm:"), "their-copy")
    cilkit(f"slda-stream --data {photo_tree('a', ['red', 'green'])} --backbone {tiny} --out north")
    other = photo_tree("b", ["green", "blue"], seed=1)
    cilkit(f"slda-stream --data {other} --backbone timm:their-copy --out south")
    assert "'green'" in cilkit("merge north south --out m").err
    cilkit(f"slda-stream --model m --data {photo_tree('c', ['yellow'])} --out later")
    assert top1("later", photo_tree("checks", ["red", "green", "blue", "yellow"], seed=2)) == 1
    assert manifest("m")["confidence"]["images"] == sum(
        manifest(m)["confidence"]["images"] for m in ("north", "south")
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--backbone timm:other", "different backbones"),
        ("--backbone timm:mine --config mirror.yaml", "different settings of mirror"),
        ("--backbone timm:mine --head ncm", "the same --head"),
        ("--backbone timm:mine --covariance plastic", "depends on the order"),
        ("--backbone timm:mine --head exstream", "depends on the order"),
    ],
)
def test_models_that_do_not_go_together_are_refused(options, cause):
    tiny_timm("mine")
    tiny_timm("other")
    Path("mirror.yaml").write_text("mirror: true")
    cilkit(f"slda-stream --data {photo_tree('a', ['red'], 3)} --backbone timm:mine --out north")
    cilkit(f"slda-stream --data {photo_tree('b', ['blue'], 3)} {options} --out south")
    assert cause in refused("merge north south --out m")
    assert not Path("m").exists()


def test_one_name_with_other_weights_or_preprocessing_is_refused():
    learn = f"slda-stream --data {photo_tree('a', ['red'], 3)} --backbone {tiny_timm('mine')} --out"
    cilkit(learn, "first")
    config = json.loads(Path("mine/config.json").read_text())
    config["pretrained_cfg"]["mean"] = [0.5] * 3
    Path("mine/config.json").write_text(json.dumps(config))
    cilkit(learn, "other-mean")
    shutil.rmtree("mine")
    torch.manual_seed(1)
    tiny_timm("mine")
    cilkit(learn, "other-weights")
    assert "different preprocessing" in refused("merge first other-mean")
    assert "other weights" in refused("merge first other-weights")


def test_classifiers_lone_models_and_repeats_are_refused(base):
    site("a", *blobs(0))
    site("wider", *blobs(0, width=7))
    shutil.copytree("a", "copy")
    assert "only streaming models" in refused(f"merge a {base}")
    assert "two models or more" in refused("merge a")
    assert "the same model" in refused("merge a copy")
    assert "different feature widths" in refused("merge a wider")


def test_a_shared_ancestor_is_noticed_through_edits_and_merges():
    site("ancestor", *blobs(0))
    cilkit("classes --model ancestor --rename a=z --out renamed")
    site("north", *blobs(1), "--model renamed")
    site("south", *blobs(2), "--model ancestor")
    assert TWICE in cilkit("merge north south").err
    assert TWICE not in cilkit("merge north", site("east", *blobs(3)), "--out", "both").err
    assert TWICE not in cilkit("merge east both --out again").err
    assert manifest("again")["files"] == manifest("both")["files"]


def test_a_shared_backbone_alone_is_no_shared_ancestor(base):
    Path("alone.yaml").write_text("inherit: false")
    for config, twice in (("", True), ("--config alone.yaml", False)):
        for name, classes in (("north", "5-6"), ("south", "7-8")):
            data = f"--data digits --classes {classes} --per-class 5"
            cilkit(f"slda-stream --model {base} {data} {config} --out {name} --force")
        assert (TWICE in cilkit("merge north south").err) == twice


def test_a_checkpoints_missing_pooler_does_not_make_backbones_differ():
    tiny_hf("vit")
    for seed, name in enumerate(("red", "blue")):
        photos = photo_tree(f"photos-{name}", [name], 3)
        cilkit(f"slda-stream --data {photos} --backbone hf:local --seed {seed} --out {name}")
    cilkit("merge red blue --out m")
    assert top1("m", "photos-red") == top1("m", "photos-blue") == 1
