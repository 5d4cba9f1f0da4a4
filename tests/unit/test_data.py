import os
import pickle
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import torch
from support import cilkit, manifest, paint, photo_tree, real_data, refused
from torchvision import datasets

from cilkit.data.checking import without_faults
from cilkit.data.sources import find_splits
from cilkit.errors import InputError
from cilkit.papers.training.images import ImageSet, join


def read(data, split="train", root=None):
    return without_faults(find_splits(str(data), root)[split](), skip_bad=False)


def names(catalog):
    return [catalog.classes[label] for label in catalog.labels[catalog.rows]]


def test_joined_sets_give_each_image_its_own_label():
    parts = [ImageSet.of(labels[:, None], labels) for labels in torch.arange(20).split(7)]
    shuffled = join(None, parts[2], parts[0][2:], parts[1])[torch.randperm(18)]
    assert shuffled.load()[:, 0].tolist() == shuffled.labels.tolist()
    assert sorted(shuffled.labels.tolist()) == list(range(2, 20))


def test_holding_out_leaves_every_class_something_to_train_on():
    labels = torch.tensor([0] + [1] * 2 + [2] * 5 + [3] * 40)
    train, held = ImageSet.of(labels, labels).hold_out(5)
    assert held.labels.bincount().tolist() == [0, 1, 1, 5]
    assert sorted(train.rows.tolist() + held.rows.tolist()) == list(range(48))


def test_digits_splits_are_disjoint_and_complete():
    rows = read("digits").rows.tolist() + read("digits", "test").rows.tolist()
    assert sorted(rows) == list(range(1797))


def test_both_cifar_layouts_give_the_same_images():
    pixels = np.random.default_rng(0).integers(256, size=(100, 3072), dtype=np.uint8)
    labels, classes = list(range(99, -1, -1)), [f"c{index}" for index in range(100)]
    binary, python = Path("a/cifar-100-binary"), Path("b/cifar-100-python")
    binary.mkdir(parents=True), python.mkdir(parents=True)
    np.column_stack([np.zeros(100), labels, pixels]).astype(np.uint8).tofile(binary / "train.bin")
    (binary / "fine_label_names.txt").write_text("\n".join(classes))
    (python / "train").write_bytes(pickle.dumps({"data": pixels, "fine_labels": labels}, 2))
    (python / "meta").write_bytes(pickle.dumps({"fine_label_names": classes}, 2))
    for root in "ab":
        catalog = read("cifar100", root=Path(root))
        assert catalog.samples[3, 1, 2, 5] == pixels[3, 1024 + 2 * 32 + 5]
        assert names(catalog) == classes[::-1]
        assert catalog.ordered("1993")[:5] == ["c68", "c56", "c78", "c8", "c23"]

    (python / "meta").write_bytes(pickle.dumps(os.getcwd))
    with pytest.raises(InputError, match="getcwd"):
        read("cifar100", root=Path("b"))


@pytest.mark.parametrize(
    ("name", "kind", "file"),
    [
        ("cifar100", "CIFAR100", "cifar-100-python.tar.gz"),
        ("flowers102", "Flowers102", "setid.mat"),
    ],
)
def test_a_failed_download_says_which_file_goes_where(monkeypatch, name, kind, file):
    def offline(self):
        print("torchvision's own chatter")
        raise OSError("no network")

    monkeypatch.setattr(getattr(datasets, kind), "download", offline)
    told = refused(f"train-base --data {name} --data-root sets")
    assert file in told and "sets" in told and "no network" in told


def test_real_cifar():
    root = real_data("cifar-100-binary").parent
    assert np.bincount(read("cifar100", root=root).labels).tolist() == [500] * 100
    assert read("cifar100", "test", root).ordered("1993")[:2] == ["road", "palm_tree"]


def test_real_flowers_train_on_the_large_split_and_match_the_folders():
    root = real_data("flowers-102").parent
    for split, count in (("train", 6149), ("test", 1020)):
        both = read("flowers102", split, root), read(real_data("flower-folders"), split)
        named, folders = (
            {p.name: n for p, n in zip(c.samples, names(c), strict=True)} for c in both
        )
        assert len(named) == count and named == folders


def test_folders_sort_numbers_by_value_and_skip_system_files():
    for file in ("c10/a.JPG", "c2/deep/b.png", "c2/._b.png", "__MACOSX/c2/x.png", ".git/x.png"):
        paint(Path("photos", file), (9, 9, 9), 0)
    Path("photos/c2/Thumbs.db").touch()
    assert names(read("photos")) == ["c2", "c10"]


def test_a_class_may_be_called_train():
    for name in ("train", "test", "bus"):
        paint(Path("photos", name, "a.png"), (9, 9, 9), 0)
    assert read("photos").classes == ["bus", "test", "train"]


def test_a_position_means_one_class_in_every_split():
    photo_tree("set/Training", ["blue", "green", "red"], 1), photo_tree("set/Testing", ["red"], 1)
    photo_tree("set/training.old", ["cyan"], 1)
    cilkit("slda-stream --data set --backbone wide --out m")
    assert manifest("m")["classes"] == ["blue", "green", "red"]
    assert list(cilkit("eval --model m --data set --classes 2 --json").json["per_class"]) == ["red"]


def test_names_stay_text_and_their_unicode_form_does_not_matter():
    classes = ["007", "[bold]x:smile:", "café", "猫\x1b[2J"]
    for index, name in enumerate(classes):
        paint(Path("photos", unicodedata.normalize("NFD", name), "a.png"), (60 * index, 0, 0), 0)
    cilkit("slda-stream --data photos --backbone wide --out m")
    assert manifest("m")["classes"] == classes
    assert list(cilkit("eval --model m --data photos --json --class café").json["per_class"]) == [
        "café"
    ]
    shown = cilkit("inspect m").out + cilkit("predict --model m photos").out
    assert "\t[bold]x:smile:\t" in shown and "'[bold]x:smile:'" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [[1.0]]}, "y=labels"),
        ({"x": [[1.0]], "y": [1, 2]}, "one label a row"),
        ({"x": [[1.0], [np.nan]], "y": [1, 2]}, "Row 1"),
        ({"x": [1.0], "y": [1]}, "one row of numbers"),
        ({"x": [[1.0]], "y": np.array(["a"], object)}, "numbers or str"),
    ],
)
def test_bad_feature_files_name_the_cause(arrays, message):
    np.savez("f.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read("f.npz")


def test_a_classifier_trains_on_ready_vectors():
    labels = np.arange(60) % 3
    np.savez("f.npz", x=np.eye(3)[labels], y=labels.astype(float))
    cilkit("train-base --data f.npz --classes 0-1 --memory 12 --out a")
    cilkit("increment --model a --data f.npz --class 2 --out b")
    assert cilkit("eval --model b --data f.npz --json").json["per_class"] == {
        "0": 1,
        "1": 1,
        "2": 1,
    }


def test_a_holdout_is_never_trained_on_and_survives_renaming():
    photo_tree("photos", count=10)
    cilkit("slda-stream --data photos --backbone wide --holdout 0.3 --out m")
    before = cilkit("eval --model m --data photos --json").json
    assert before["count"] > 5 and before["count"] + manifest("m")["metrics"]["images"] == 60
    for path in list(Path("photos").rglob("*.png")):
        path.rename(path.with_stem(f"new{9 - int(path.stem)}"))
    assert cilkit("eval --model m --data photos --json").json == before

    other = cilkit(f"eval --model m --data {photo_tree('other', seed=1)} --json").json
    assert (before["split"], other["split"], other["count"]) == ("holdout", "all", 48)
    assert "already learnt" in refused("slda-stream --model m --data photos --holdout 0.5")


@pytest.mark.parametrize("twin", ["Wild rose", "wild\xa0rose", "wild_rose", "wild rose."])
def test_names_that_look_alike_stay_apart_with_a_warning(twin):
    np.savez("old.npz", x=np.eye(3), y=["wild rose", "1.5", "15"])
    np.savez("new.npz", x=np.eye(3)[:1], y=[twin])
    assert "Warning" not in cilkit("slda-stream --data old.npz --out old").err
    told = cilkit("slda-stream --model old --data new.npz --out new").err
    assert f"different classes: 'wild rose', {twin!r}" in told
    assert len(manifest("new")["classes"]) == 4


def test_a_holdout_is_remembered_for_each_class_through_later_steps():
    photo_tree("2024/photos", ["red", "green"], 10), photo_tree("2025/photos", ["blue"], 10)
    photo_tree("autumn", ["cyan"], 10)
    cilkit("slda-stream --data autumn --backbone wide --out v1")
    cilkit("slda-stream --data 2024/photos --model v1 --holdout 0.3 --out v2")
    cilkit("slda-stream --data 2025/photos --model v2 --holdout 0.5 --out v3")
    cilkit("classes --model v3 --rename green=lime --out v4")
    Path("2024/photos/green").rename("2024/photos/lime")

    def scored(options):
        summary = cilkit(f"eval --json --model v4 --data {options}").json
        return summary["split"], summary["count"]

    assert scored("2024/photos") == ("holdout", 20 - manifest("v2")["metrics"]["images"])
    assert scored("2025/photos") == ("holdout", 10 - manifest("v3")["metrics"]["images"])
    assert "held out 0%" in refused("eval --model v4 --data autumn --holdout 0.3")
    assert "says little" in cilkit("eval --model v4 --data autumn").err
    Path("2024/photos").rename("moved")
    assert "--split holdout" in cilkit("eval --model v4 --data moved").err
    assert scored("moved --split holdout")[1] == 20 - manifest("v2")["metrics"]["images"]


def test_a_class_called_train_with_subfolders_is_not_taken_for_a_split():
    for name in ("train", "bus"):
        paint(Path("photos", name, "2024/a.png"), (9, 9, 9), 0)
    assert "a class beside 'bus'" in refused("slda-stream --data photos")
