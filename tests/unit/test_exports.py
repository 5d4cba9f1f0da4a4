"""Other tools' exports, from a folder and from a zip. A photo's content here is its class."""

import json
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from PIL import Image
from pyarrow import parquet

from cilkit.data import archives
from cilkit.data.checking import checked
from cilkit.data.reading import Layout, Reading
from cilkit.data.sources import find_splits
from cilkit.errors import InputError


def zipped(files, name="d.zip"):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return Path(name).read_bytes()


def write(files):
    for name, content in files.items():
        Path("d", name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict | list) else content
        Path("d", name).write_bytes(content.encode() if isinstance(content, str) else content)


def photos(cat, dog, unlabelled):
    return {cat: "cat", dog: "dog", unlabelled: "none"}


def hub_file(rows, names=("dog", "cat"), **columns):
    """`rows` are pairs of content and label."""
    images = [{"bytes": content.encode(), "path": None} for content, _ in rows]
    table = pyarrow.table({"img": images, "kind": [label for _, label in rows], **columns})
    features = {"img": {"_type": "Image"}, "kind": {"_type": "ClassLabel", "names": names}}
    return as_parquet(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    )


def as_parquet(table):
    sink = pyarrow.BufferOutputStream()
    parquet.write_table(table, sink, row_group_size=2)
    return sink.getvalue().to_pybytes()


def cvat(*images):
    tags = [
        f"<image {image}>{label and f'<tag label={label!r}/>'}</image>" for image, label in images
    ]
    return (
        f"<?xml version='1.0'?>\n<annotations>\n<version>1.1</version>{''.join(tags)}</annotations>"
    )


def datumaro(**labels):
    items = [
        {
            "id": name,
            "annotations": [{"type": "label", "label_id": n} for n in own],
            "image": {"path": f"{name}.jpg"},
        }
        for name, own in labels.items()
    ]
    return {"categories": {"label": {"labels": [{"name": "dog"}, {"name": "cat"}]}}, "items": items}


def task(image, *choices, cancelled=False):
    results = [{"type": "choices", "from_name": "pet", "value": {"choices": [c]}} for c in choices]
    annotations = [{"result": [result], "was_cancelled": cancelled} for result in results]
    return {"annotations": annotations, "data": {"image": image}}


def sample(path, label):
    return {
        "filepath": path,
        "tags": [],
        "truth": label and {"_cls": "Classification", "label": label},
    }


ABC = ("a.jpg", "b.jpg", "c.jpg")
IN_IMAGES = photos(*(f"images/{name}" for name in ABC))
IN_DATA = photos(*(f"data/{name}" for name in ABC))
EXPORTS = {
    "CVAT, ImageNet": photos("cat/a.jpg", "dog/b.jpg", "no_label/c.jpg"),
    "CVAT, Ultralytics": photos("train/cat/a.jpg", "train/dog/b.jpg", "train/no_label/c.jpg")
    | {"train/labels.json": {"a": {"labels": ["cat"], "path": "cat/a.jpg"}}},
    "CVAT for images": IN_IMAGES
    | {
        "annotations.xml": cvat(
            ('name="a.jpg"', "cat"), ('name="b.jpg"', "dog"), ('name="c.jpg"', "")
        )
    },
    "CVAT, a video's frames": photos("images/f_0.PNG", "images/f_1.PNG", "images/f_2.PNG")
    | {"annotations.xml": cvat(('name="f_0"', "cat"), ('name="f_1"', "dog"), ('name="f_2"', ""))},
    "CVAT, a project with a test split": photos(
        "images/Train/a.jpg", "images/May/a.jpg", "images/May/c.jpg"
    )
    | {
        "images/Test/a.jpg": "dog",
        "annotations.xml": cvat(
            ('name="a.jpg" subset="Train"', "cat"),
            ('name="a.jpg" subset="May"', "dog"),
            ('name="c.jpg" subset="May"', ""),
            ('name="a.jpg" subset="Test"', "dog"),
        ),
    },
    "Datumaro with a test split": photos(*(f"images/default/{name}" for name in ABC))
    | {
        "images/test/a.jpg": "dog",
        "annotations/test.json": datumaro(a=[0]),
        "annotations/default.json": datumaro(a=[1], b=[0], c=[]),
    },
    "Datumaro, subset folders": photos(
        "default/cat/a.jpg", "default/dog/b.jpg", "default/no_label/c.jpg"
    ),
    "Datumaro, ImageNet lists": photos("images/a 1.jpg", "images/b.jpg", "images/c.jpg")
    | {"synsets.txt": "dog\ncat\n", "train.txt": 'c.jpg \n"a 1".jpg 1\nb.jpg 0\n'},
    "FiftyOne, a tree": photos("cat/a.jpg", "dog/b.jpg", "_unlabeled/c.jpg"),
    "FiftyOne, numbers": IN_DATA
    | {
        "labels.json": {"classes": ["dog", "cat"], "labels": {"a": 1, "b": {"label": 0}, "c": None}}
    },
    "FiftyOne, names": IN_DATA
    | {"labels.json": {"classes": None, "labels": {"a": "cat", "b": ["dog"], "c": None}}},
    "FiftyOne, a data set": IN_DATA
    | {
        "metadata.json": {"name": "pets"},
        "samples.json": {
            "samples": [
                sample("data/a.jpg", "cat"),
                sample("data/b.jpg", "dog"),
                sample("data/c.jpg", None),
            ]
        },
    },
    "FiftyOne, CSV": IN_DATA
    | {"labels.csv": "filepath,ground_truth.label\na.jpg,cat\nb.jpg,dog\nc.jpg,"},
    "Label Studio, JSON": photos("my a.jpg", "pets/b.jpg", "0badcafe-c.jpg")
    | {
        "project-1.json": [
            task("/data/upload/1/1a2b3c4d-my_a.jpg", "cat", "cat"),
            task("s3://bucket/pets/b.jpg?sig=1", "dog"),
            task("/data/upload/1/0badcafe-c.jpg", "cat", cancelled=True),
        ]
    },
    "Label Studio, JSON-MIN": IN_IMAGES
    | {
        "result.json": [
            {"photo": f"/data/local-files/?d=x%20y/{name}", "id": 1, "annotation_id": 1} | label
            for name, label in zip(ABC, ({"pet": "cat"}, {"pet": "dog"}, {}), strict=True)
        ]
    },
    "Label Studio, CSV": IN_IMAGES
    | {
        "project-1.csv": "annotation_id,annotator,choice,id,image\n"
        "1,1,cat,1,/data/upload/1/1a2b3c4d-a.jpg\n2,1,dog,2,/data/upload/1/1a2b3c4d-b.jpg\n"
        "3,1,,3,/data/upload/1/1a2b3c4d-c.jpg"
    },
    "Roboflow, folders": photos("train/cat/a.jpg", "train/dog/b.jpg", "train/Unlabeled/c.jpg")
    | {"README.roboflow.txt": ""},
    "Roboflow, a table": photos(*(f"train/{name}" for name in ABC))
    | {
        "train/_classes.csv": "filename, Unlabeled, cat, dog\n"
        "a.jpg, 0, 1, 0\nb.jpg, 0, 0, 1\nc.jpg, 1, 0, 0"
    },
    "Teachable Machine": photos("cat-!-0.jpg", "dog-!-0.jpg", "unknown-!-0.jpg")
    | {"manifest.json": {}},
    "the hub, folders": photos("data/cat/a.jpg", "data/dog/b.jpg", "data/unlabeled/c.jpg")
    | {"README.md": ""},
    "the hub, metadata.jsonl": IN_IMAGES
    | {
        "metadata.jsonl": "\n".join(
            json.dumps({"file_name": f"images/{name}", "label": label})
            for name, label in zip(ABC, ("cat", ["dog"], None), strict=True)
        )
    },
    "the hub, metadata.parquet": photos(*ABC)
    | {
        "metadata.parquet": as_parquet(
            pyarrow.table({"file_name": ABC, "label": ["cat", "dog", None]})
        )
    },
    "the hub, shards with a test split": {
        "data/train-00000-of-00002.parquet": hub_file([("none", -1)]),
        "data/train-00001-of-00002.parquet": hub_file([("cat", 1), ("cat", 1), ("dog", 0)]),
        "data/test-00000-of-00001.parquet": hub_file([("dog", 0)]),
        "data/extra-00000-of-00001.parquet": hub_file([("stray", 0)]),
    },
    "the hub, converted with a test split": {
        "default/train/0000.parquet": hub_file([("cat", 1), ("none", -1), ("dog", 0)]),
        "default/test/0000.parquet": hub_file([("dog", 0)]),
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_classes_from_a_folder_and_from_a_zip(name):
    write(EXPORTS[name])
    shutil.make_archive("d", "zip", "d")
    shutil.make_archive("wrapped", "zip", ".", "d")
    before = set(Path().rglob("*"))
    for data in ("d", "d.zip", "wrapped.zip"):
        catalogs = {split: read() for split, read in find_splits(data).items()}
        assert set(catalogs) == ({"train", "test"} if "test split" in name else {"train"})
        assert catalogs["train"].classes == ["cat", "dog"]
        assert list(catalogs["train"].skipped.values()) == ["no label"]
        for catalog in catalogs.values():
            assert [path.read_text() for path in catalog.paths()] == catalog.names()
            assert not catalog.doubts and not catalog.faults
    assert set(Path().rglob("*")) == before


def train(data="d", reading=None):
    return find_splits(data, reading=reading)["train"]()


def test_zips_of_classes_and_of_splits():
    write({"cat-samples.zip": zipped({"0.jpg": "cat"}), "dog-samples (1)/0.jpg": "dog"})
    assert train().names() == ["cat", "dog"] and train("d/cat-samples.zip").names() == ["cat"]
    zipped({"a/b-!-0.jpg": "", "c-!-0.jpg": "", "manifest.json": "{}"}, "project.tm")
    assert train("project.tm").names() == ["a/b", "c"]
    Path("hub").mkdir()
    zipped({"train/cat/0.jpg": ""}, "hub/train.zip"), zipped({"dog/0.jpg": ""}, "hub/test.zip")
    assert train("hub").names() == ["cat"] and find_splits("hub")["test"]().names() == ["dog"]
    assert train("hub/train.zip/train").names() == ["cat"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"annotations/default.json": datumaro(a=[0, 1])}, "image 1 has the labels 'dog', 'cat'"),
        ({"annotations/default.json": datumaro(a=[2])}, "label 2 is not among its 2 classes"),
        ({"p.json": [task("a.jpg", "cat", "dog")]}, "has the labels 'cat', 'dog'"),
        ({"t.csv": "path,label\nimages/a.jpg,"}, "No photo in d/t.csv has a label"),
        ({"p.json": [task("z.jpg", "cat")]}, "Put the photos there"),
        ({"annotations.xml": cvat(('name="a.jpg"', ""))}, "no label for a whole image"),
        ({"annotations.xml": cvat(('name="a.jpg"', "cat"))[:-9]}, "as CVAT writes it"),
        ({"a.parquet": hub_file([("cat", 1)])[:-9]}, "as Parquet"),
        ({f"{name}/train.parquet": hub_file([("cat", 1)]) for name in "ab"}, "each hold labels"),
        (
            {"a.parquet": as_parquet(pyarrow.table({"image": [b""], "text": ["a cat"]}))},
            "--label-column",
        ),
    ],
)
def test_a_bad_export_names_the_cause(files, message):
    write({"images/a.jpg": ""} | files)
    with pytest.raises(InputError, match=message):
        train()


def test_another_column_of_a_parquet_file_can_be_asked_for():
    write({"a.parquet": hub_file([("cat", 1)], breed=["manx"])})
    write({"test.parquet": as_parquet(pyarrow.table({"image": [b""], "id": [1]}))})
    assert train().names() == ["cat"]
    assert train("d/a.parquet").names() == ["cat"]
    assert train("d/a.parquet", Reading(Layout(label_column="breed"))).names() == ["manx"]


def test_a_photo_in_a_zip_has_its_files_hash_and_is_named_by_its_place():
    Path("d/cat").mkdir(parents=True)
    Image.new("RGB", (8, 8)).save("d/cat/a.png")
    Path("d/cat/b.png").write_text("no image")
    shutil.make_archive("d", "zip", "d")
    assert checked(train("d.zip"), True).digests == checked(train(), True).digests
    with pytest.raises(InputError, match=r"the image d\.zip/cat/b\.png"):
        checked(train("d.zip"))


def test_names_in_a_zip_of_macos_or_windows():
    content = zipped({"cafXX/a.jpg": "", "tea\\b.jpg": "", "__MACOSX/tea/._b.jpg": ""})
    Path("d.zip").write_bytes(content.replace(b"XX", "é".encode()))
    assert train("d.zip").classes == ["café", "tea"]
    Path("d.zip").write_bytes(content.replace(b"XX", "猫".encode("gbk")[::-1]))
    with pytest.raises(InputError, match="not UTF-8"):
        train("d.zip")


def with_field(offset, form, value):
    """A zip with one value of its directory changed."""
    content = bytearray(zipped({"cat/a.jpg": ""}))
    struct.pack_into(form, content, content.index(b"PK\x01\x02") + offset, value)
    return content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: zipped({"cat/a.jpg": "", "../b.jpg": ""}), "leads out of it"),
        (lambda: zipped({f"cat/{n}.jpg": "" for n in range(4)}), "limit of 3 entries"),
        (lambda: zipped({"cat/a.jpg": "1", "cat\\a.jpg": "2"}), "two different files"),
        (lambda: zipped({"cat/a.jpg": ""})[:-30], "Fetch it again"),
        (lambda: with_field(24, "<I", 2**31), "1 GiB an entry"),
        (lambda: with_field(24, "<I", 2**29), "100 times its size"),
        (lambda: with_field(8, "<H", 1), "password"),
    ],
)
def test_a_bad_zip_names_the_cause(content, message, monkeypatch):
    monkeypatch.setattr(archives, "MOST_ENTRIES", 3)
    Path("d.zip").write_bytes(content())
    with pytest.raises(InputError, match=message):
        train("d.zip")


def picture(name, is_mask=False):
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    if is_mask:
        pixels = np.pad(np.full((8, 8), 255, np.uint8), 12)
    Path("d", name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(Path("d", name))


@pytest.mark.parametrize(
    "name", ["cat/1.png", "cat/1_mask.jpg", "cat/1_GT.bmp", "cat/masks/1.png", "ground_truth/x.png"]
)
@pytest.mark.parametrize("is_mask", [True, False])
def test_a_mask_is_told_by_its_name_and_its_look(name, is_mask):
    picture("cat/1.jpg"), picture(name, is_mask)
    catalog = train()
    assert catalog.skipped == ({f"d/{name}": "a mask"} if is_mask else {})
    assert len(catalog.rows) == 2 - is_mask and set(catalog.classes) == set(catalog.names())
    assert len(train(reading=Reading(real_classes=frozenset([name.split("/")[0]]))).rows) == 2


def test_drawings_are_no_masks_of_each_other():
    for name in ("hat/1.png", "hat/1.bmp", "mask/1.png"):
        picture(name, is_mask=True)
    assert train().counts() == {"hat": 2, "mask": 1}


def test_vectors_with_no_label_are_left_out():
    np.savez("v.npz", x=np.eye(3), y=["cat", "unknown", "zebra"])
    catalog = train("v.npz")
    assert (catalog.origins(), catalog.names()) == ([0, 2], ["cat", "zebra"])
    assert catalog.classes == ["cat", "zebra"] and catalog.skipped == {"v.npz, row 1": "no label"}


def test_an_export_of_an_unknown_format_is_doubted():
    write({"images/a.jpg": "", "annotations.json": {"images": [], "categories": []}})
    assert "no labels that it can read in 'd/annotations.json'" in train().doubts[0].message


def test_parquet_past_the_limit_or_without_its_extra_names_the_cause(monkeypatch):
    write({"a.parquet": hub_file([("cat", 1), ("dog", 0)]), "b.parquet": hub_file([("cat", 1)])})
    monkeypatch.setattr("cilkit.data.exports.parquet.MOST_ENTRIES", 1)
    with pytest.raises(InputError, match="limit of 1 rows"):
        train()
    monkeypatch.setattr("cilkit.data.exports.parquet.find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        train()
