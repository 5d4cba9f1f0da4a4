"""Each tool's files, written here by hand to its own rules, must give the same boxes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from cilkit.data.boxes import Marked, read_scenes
from cilkit.errors import InputError

# In a photo of 200 x 100 pixels.
WANTED = {"a": [("cup", (20, 10, 60, 50)), ("jug", (100, 40, 200, 100))], "empty": []}


def voc(boxes, database="", size=(200, 100), more=""):
    objects = "".join(
        f"<object><name>{name}</name>{more}<bndbox><xmin>{a}</xmin><ymin>{b}</ymin>"
        f"<xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
        for name, a, b, c, d in boxes
    )
    return (
        f"<annotation><filename>stale.jpg</filename><source><database>{database}</database>"
        f"</source><size><width>{size[0]}</width><height>{size[1]}</height></size>{objects}"
        "</annotation>"
    )


def coco(folder="", first_id=1, size=(200, 100), info="", **more):
    boxes = [[20, 10, 40, 40], [100, 40, 100, 60]]
    images = [
        {"id": 7 - n, "file_name": f"{folder}{name}.png", "width": size[0], "height": size[1]}
        for n, name in enumerate(WANTED)
    ]
    kinds = [{"id": first_id + 5, "name": "jug"}, {"id": first_id, "name": "cup"}]
    annotations = [
        {"image_id": 7, "category_id": first_id, "bbox": boxes[0]},
        {"image_id": 7, "category_id": first_id + 5, "bbox": boxes[1], **more},
    ]
    return json.dumps(
        {"info": info, "images": images, "annotations": annotations, "categories": kinds}
    )


YOLO = "1 0.2 0.3 0.2 0.4\n0 0.75 0.7 0.5 0.6\n"
PERCENT = [
    {"x": 10, "y": 10, "width": 20, "height": 40, "rotation": 0, "rectanglelabels": ["cup"]},
    {"x": 100, "y": 40, "width": 30, "height": 100, "rotation": 90, "rectanglelabels": ["jug"]}
    | {"original_width": 200, "original_height": 100},
]
UPLOAD = "/data/upload/3/1a2b3c4d-"
FROM_0 = [("cup", 20, 10, 60, 50), ("jug", 100, 40, 200, 100)]

# Where the photos go, and the other files.
EXPORTS = {
    "VOC": ("JPEGImages", {
        "Annotations/a.xml": voc([("cup", 21, 11, 60, 50), ("jug", 101, 41, 200, 100)]),
        "Annotations/empty.xml": voc([]), "ImageSets/Main/default.txt": "a\nempty\n"}),
    "VOC of labelImg": ("", {"a.xml": voc(FROM_0, "Unknown"), "empty.xml": voc([], size=(0, 0))}),
    "VOC of Label Studio": ("images", {
        "Annotations/a.xml": voc(FROM_0, "MyDatabase"), "Annotations/empty.xml": voc([])}),
    "VOC of Roboflow": ("train", {
        "train/a.xml": voc([("cup", 21, 11, 61, 51), ("jug", 101, 41, 201, 101)], "roboflow.com"),
        "train/empty.xml": voc([]), "README.roboflow.txt": "2 images"}),
    "COCO of CVAT": ("images/default", {"annotations/instances_default.json": coco()}),
    "COCO of Label Studio": ("images", {"result.json": coco("..\\label-studio\\images\\", 0)}),
    "COCO of Roboflow": ("train", {"train/_annotations.coco.json": coco()}),
    "YOLO of labelImg": ("", {"a.txt": YOLO, "empty.txt": "", "classes.txt": "jug\r\ncup\r\n"}),
    "YOLO of CVAT": ("obj_train_data", {
        "obj_train_data/a.txt": YOLO, "obj_train_data/empty.txt": "", "obj.names": "jug\ncup",
        "train.txt": "data/obj_train_data/a.png\ndata/obj_train_data/empty.png"}),
    "YOLO of Ultralytics": ("images/train", {
        "labels/train/a.txt": YOLO, "data.yaml": "names:\n  1: cup\n  0: jug"}),
    "YOLO outlines": ("train/images", {
        "train/labels/a.txt": "1 .1 .1 .3 .2 .2 .5\n0 .5 .4 1 .4 1 1 .5 1",
        "data.yaml": "nc: 2\nnames: ['jug', 'cup']"}),
    "CSV of Roboflow": ("", {"_annotations.csv":
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,200,100,cup,20,10,60,50\n"
        "empty.png,200,100,,,,,\na.png,200,100,jug,100,40,200,100"}),
    "CSV of RetinaNet": ("", {
        "boxes.csv": "a.png,20,10,60,50,cup\na.png,100,40,200,100,jug\nempty.png,,,,,"}),
    "CSV of centres": ("photos", {"boxes.csv":
        "Image;Label;x_center;y_center;width;height\na;cup;0,2;0,3;0,2;0,4\n"
        "a;jug;0,75;0,7;0,5;0,6\nempty"}),
    "CSV of Label Studio": ("", {"project.csv":
        'annotation_id,image,label\n1,{0}a.png,"{1}"\n2,{0}empty.png,'.format(
            UPLOAD, json.dumps(PERCENT).replace('"', '""'))}),
    "JSON of Label Studio": ("", {"project.json": json.dumps([
        {"data": {"image": f"{UPLOAD}{name}.png"},
         "annotations": [{"result": [{"value": box} for box in PERCENT[: len(boxes)]]}]}
        for name, boxes in WANTED.items()])}),
    "XML of CVAT": ("images", {"annotations.xml":
        '<annotations><image name="a.png" width="200" height="100">'
        '<polygon label="cup" points="20,10;60,20;30,50"/>'
        '<box label="jug" xtl="120" ytl="20" xbr="180" ybr="120" rotation="90"/></image>'
        '<image name="empty.png"/></annotations>'}),
    "Create ML": ("", {"a.json": json.dumps([
        {"image": "a.png", "annotations": [
            {"label": "cup", "coordinates": {"x": 40, "y": 30, "width": 40, "height": 40}},
            {"label": "jug", "coordinates": {"x": 150, "y": 70, "width": 100, "height": 60}}]},
        {"image": "empty.png", "annotations": []}])}),
}  # fmt: skip


def write(files, photos="", names=WANTED, size=(200, 100), root="data"):
    for name in names:
        Path(root, photos).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(Path(root, photos, f"{name}.png"))
    for name, text in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_text(text)


def boxes_in(*where, **options):
    return {
        scene.photo.stem: [(marked.label, marked.box) for marked in scene.objects]
        for scene in read_scenes(*where, **options)
    }


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_boxes_from_its_folder_and_its_zip(export, caplog):
    photos, files = EXPORTS[export]
    write(files, photos)
    assert boxes_in("data") == WANTED
    assert boxes_in(shutil.make_archive("export", "zip", ".", "data")) == WANTED
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("export", "data", "file"),
    [
        ("VOC", "data/JPEGImages", None),
        ("VOC", "data/JPEGImages", "data/Annotations"),
        ("YOLO of Ultralytics", "data/images/train", None),
        ("YOLO of Ultralytics", "data/images", "data/data.yaml"),
        ("COCO of CVAT", "data/images", "data/annotations/instances_default.json"),
        ("COCO of CVAT", "data/annotations/instances_default.json", None),
        ("CSV of centres", "data", "boxes.csv"),
    ],
)
def test_the_photos_and_the_boxes_may_be_named_apart(export, data, file):
    write(*EXPORTS[export][::-1])
    assert boxes_in(data, file) == WANTED


def test_namesakes_keep_to_their_splits_and_a_fault_stops_its_own_split_alone():
    write({"labels/train/1.txt": YOLO, "classes.txt": "jug\ncup"}, "images/train", ["1"])
    write({"labels/valid/1.txt": "0 .5 .5 1 1"}, "images/valid", ["1"])
    write({"labels/test/1.txt": "0 .5 .5 1 1", "labels/test/2.txt": YOLO}, "images/test", ["2"])
    assert boxes_in("data") == {"1": WANTED["a"]}
    assert boxes_in("data", split="val") == {"1": [("jug", (0, 0, 200, 100))]}
    with pytest.raises(InputError, match=r"test/1\.txt has boxes for '1'.*no such photo"):
        read_scenes("data", split="test")


def test_lists_of_photos_split_pascal_voc():
    photos, files = EXPORTS["VOC"]
    write(files | {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "empty"}, photos)
    assert (list(boxes_in("data")), list(boxes_in("data", split="val"))) == (["a"], ["empty"])


def test_a_photo_that_nobody_has_labelled_is_not_taken_for_background(caplog):
    write({"a.xml": voc(FROM_0, "Unknown")})
    assert list(boxes_in("data")) == ["a"]
    assert "empty.png" in caplog.text


def test_difficult_crowded_and_unnamed_boxes_are_ignored():
    write({"a.xml": voc(FROM_0, "Unknown", more="<difficult>1</difficult>")}, root="voc")
    write({"a.xml": voc([("unknown", 20, 10, 60, 50)], "Unknown")}, root="guessed")
    write({"a.json": coco(iscrowd=1)}, root="coco")
    assert [len(read_scenes(name)[0].objects) for name in ("voc", "guessed", "coco")] == [0, 0, 1]
    assert read_scenes("voc")[0].ignored == tuple(Marked(*box) for box in WANTED["a"])
    assert read_scenes("coco")[0].ignored == (Marked(*WANTED["a"][1], is_crowd=True),)


def turned_photo(orientation, suffix="png"):
    """Stored 200 x 100, with white where the cup is. Returns where that is in the upright one."""
    pixels = np.zeros((100, 200), np.uint8)
    pixels[10:50, 20:60] = 255
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    Path("data").mkdir()
    image.save(f"data/a.{suffix}", exif=image.getexif())
    upright = ImageOps.exif_transpose(image)
    return upright.size, upright.getbbox()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_that_were_drawn_on_the_upright_photo_stay(orientation, suffix):
    size, box = turned_photo(orientation, suffix)
    write({"a.xml": voc([("cup", *box)], "Unknown", size)}, names=[])
    [scene] = read_scenes("data")
    assert (scene.size, scene.objects[0].box) == (size, box)


@pytest.mark.parametrize("orientation", range(5, 9))
def test_boxes_that_were_drawn_on_the_stored_pixels_are_turned(orientation):
    _, box = turned_photo(orientation)
    write({"a.xml": voc(FROM_0[:1], "Unknown")}, names=[])
    assert boxes_in("data") == {"a": [("cup", box)]}


def test_label_studio_states_the_stored_size_for_upright_boxes():
    turned_photo(6)
    write(
        {"a.json": coco(info={"contributor": "Label Studio"}, bbox=[1, 2, 3, 4])}, names=["empty"]
    )
    assert boxes_in("data")["a"][0] == WANTED["a"][0]


def test_boxes_follow_a_photo_that_was_scaled_and_are_cut_at_its_edge(caplog):
    write({"a.xml": voc(FROM_0, "Unknown")}, names=["a"], size=(100, 50))
    write({"b.xml": voc([("cup", -9, 10, 60, 50)])}, names=["b"])
    found = boxes_in("data")
    assert (found["a"][0], found["b"]) == (("cup", (10, 5, 30, 25)), [("cup", (0, 10, 60, 50))])
    assert "scaled: 'data/a.xml'" in caplog.text
    assert "edge: 'data/b.xml'" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.xml": voc([("cup", 5, 5, 5, 9)])}, r"a\.xml, object 1: .* has no area"),
        ({"a.xml": voc([("cup", 50, 50, 20, 20)])}, r"a\.xml, object 1: .* has no area"),
        ({"a.xml": voc([("cup", 190, 5, 290, 9)])}, r"a\.xml, object 1: .* lies outside"),
        ({"a.xml": voc([("cup", 5, "nan", 9, 9)])}, r"a\.xml, object 1 .*'nan' is not a number"),
        ({"a.xml": voc([("", 5, 5, 9, 9)])}, r"a\.xml, object 1: .* has no name"),
        ({"a.xml": voc(FROM_0, size=(100, 200))}, r"a\.xml is for a photo of 100 x 200"),
        ({"a.xml": voc(FROM_0)[:-9]}, r"Cannot read data/a\.xml as XML"),
        ({"a.txt": YOLO}, r"a\.txt, line 1: .* classes\.txt"),
        ({"a.txt": YOLO, "classes.txt": "jug"}, r"a\.txt, line 1 has the class 1"),
        ({"a.txt": "0 20 10 60 50", "classes.txt": "jug"}, r"a\.txt, line 1 .* no fraction"),
        ({"a.json": coco().replace('"cup"', "null")}, r"a\.json, annotation 1 .* has no name"),
        ({"a.json": coco(image_id=99)}, r"a\.json, annotation 2 .* no image has the id 99"),
        ({"a.csv": "path,label,x1,y1,x2,y2\na.png,cup,1,2,3,"}, r"a\.csv, line 2 .* not a number"),
        (
            {"a.xml": voc(FROM_0[:1]), "a.json": coco()},
            r"a\.xml and data/a\.json give .* different",
        ),
    ],
)
def test_a_fault_names_its_file_and_can_be_skipped(files, message):
    write(files | {"empty.xml": voc([])})
    with pytest.raises(InputError, match=message):
        read_scenes("data")
    assert boxes_in("data", skip_bad=True) == {"empty": []}


def test_two_formats_that_agree_are_one_set_of_boxes():
    write(EXPORTS["VOC of labelImg"][1] | EXPORTS["CSV of Roboflow"][1])
    assert boxes_in("data") == WANTED
