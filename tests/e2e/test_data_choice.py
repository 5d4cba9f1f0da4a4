"""What the commands make of the data options, and what a model remembers of them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import cilkit, manifest, paint, photo_tree, refused, top1

from cilkit import api
from cilkit.errors import InputError
from cilkit.jobs.data_choice import DataChoice
from cilkit.storage.artifact import Artifact
from cilkit.storage.manifest import Manifest


def scored(model, data):
    return cilkit(f"eval --json --model {model} --data {data}").json


def test_nested_classes_are_doubted_and_the_choice_is_inherited(tiny):
    photo_tree("shop/warm", ["red", "yellow"], 2), photo_tree("shop/cold", ["blue"], 2)
    told = cilkit(f"slda-stream --data shop --backbone {tiny} --out top").err
    assert "'cold', 'warm'" in told and "'blue', 'red', 'yellow'" in told
    assert "Going on with --label-from top" in told
    assert "two ways" not in cilkit("eval --model top --data shop").err
    with pytest.raises(InputError, match="two ways"):
        DataChoice("shop", is_for_learn=True).training()

    told = cilkit(f"slda-stream --data shop --label-from leaf --backbone {tiny} --out leaf").err
    assert "shop: 6 images of 3 classes: 'blue' (2), 'red' (2), 'yellow' (2)." in told
    photo_tree("more/cold", ["cyan", "green"], 2)
    assert "two ways" not in cilkit("slda-stream --model leaf --data more --out later").err
    assert manifest("later")["classes"] == ["blue", "red", "yellow", "cyan", "green"]
    assert list(scored("later", "shop")["per_class"]) == ["blue", "red", "yellow"]


def test_column_names_are_inherited_and_test_rows_are_not_learnt(tiny, monkeypatch):
    files = sorted(photo_tree("photos", ["red", "blue"], 3).rglob("*.png"))
    rows = [f"{f},{f.parent.name},{'test' if f.stem == '0' else 'train'}" for f in files]
    Path("t.csv").write_text("\n".join(["photo,colour,split", *rows]))
    columns = "--path-column photo --label-column colour"
    cilkit(f"slda-stream --data t.csv {columns} --backbone {tiny} --out m")
    assert manifest("m")["metrics"]["images"] == 4
    summary = scored("m", "t.csv")
    assert (summary["split"], summary["count"], summary["top1"]) == ("test", 2, 1)

    assert "says little" not in cilkit("eval --model m --data t.csv").err
    as_json = Manifest.as_json

    def as_in_format_2(self):
        return {key: value for key, value in as_json(self).items() if key != "split_columns_read"}

    monkeypatch.setattr(Manifest, "as_json", as_in_format_2)
    cilkit(f"slda-stream --data t.csv {columns} --backbone {tiny} --out earlier")
    assert "learnt a table's test rows too" in cilkit("eval --model earlier --data t.csv").err


def test_many_classes_are_listed_in_short_and_a_single_class_gets_a_warning():
    np.savez("f.npz", x=np.eye(15), y=[*range(14), 13])
    told = cilkit("slda-stream --data f.npz --out m").err
    assert "15 images of 14 classes: '0' (1), " in told and "and 2 more (1 to 2 each)." in told
    assert "no other answer" not in told
    assert "no other answer" in cilkit("slda-stream --data f.npz --class 0 --out one").err
    assert "no other answer" in cilkit("predict --model one f.npz").err
    assert "no other answer" not in cilkit("slda-stream --data f.npz --class 1 --model one").err


def test_an_empty_folder_stops_only_a_command_that_chose_it(tiny):
    (photo_tree("photos", ["red", "blue"], 2) / "none").mkdir()
    command = f"slda-stream --data photos --backbone {tiny}"
    assert "photos/none holds no images" in refused(command)
    assert "holds no images" in refused(f"{command} --class none --skip-bad")
    cilkit(f"{command} --class red --class blue --out chosen")
    assert "Skipping 'photos/none'" in cilkit(f"{command} --skip-bad --out m").err
    assert manifest("m")["classes"] == ["blue", "red"]
    assert manifest("m")["files"] == manifest("chosen")["files"]
    assert [file["path"] for file in manifest("m")["skipped"]] == ["photos/none"]
    assert scored("m", "photos")["count"] == 4


def test_a_row_whose_file_is_gone_is_skipped_and_listed(tiny):
    photo_tree("photos", ["red", "blue"], 1)
    Path("t.csv").write_text(
        "path,label\nphotos/red/0.png,red\nphotos/red/1.png,red\nphotos/blue/0.png,blue"
    )
    command = f"slda-stream --data t.csv --backbone {tiny}"
    assert "line 3" in refused(command)
    cilkit(f"{command} --skip-bad --out m")
    assert manifest("m")["skipped"] == [{"path": "red/1.png", "cause": "no such file"}]
    assert manifest("m")["metrics"]["images"] == 2


def clips_table(name="clips.csv", with_instance=True):
    """Twelve clips of four frames."""
    lines = ["path,label,instance" if with_instance else "path,label,note"]
    for clip in range(12):
        for frame in range(4):
            paint(Path(f"frames/{clip}-{frame}.png"), (20 * clip, 0, 0), [clip, frame], side=8)
            lines.append(f"frames/{clip}-{frame}.png,{'ab'[clip % 2]},video{clip}")
    Path(name).write_text("\n".join(lines))


def held_files(model, data):
    artifact = Artifact.open(Path(model))
    test = DataChoice(data).testing(artifact, artifact.classes, None)
    return {path.stem for path in test.catalog.paths()}


def test_a_holdout_takes_whole_clips_and_keeps_them_through_a_renaming(tiny):
    clips_table()
    cilkit(f"slda-stream --data clips.csv --holdout 0.4 --backbone {tiny} --out m")
    held = held_files("m", "clips.csv")
    assert len(held) == 4 * len({name.split("-")[0] for name in held})
    assert scored("m", "clips.csv")["count"] == len(held) == 48 - manifest("m")["metrics"]["images"]
    cilkit("classes --model m --rename a=z --out renamed")
    Path("clips.csv").write_text(Path("clips.csv").read_text().replace(",a,", ",z,"))
    assert held_files("renamed", "clips.csv") == held


def test_a_model_that_held_out_single_frames_keeps_those(tiny):
    clips_table(with_instance=False)  # the first release split all tables in this way
    cilkit(f"slda-stream --data clips.csv --holdout 0.4 --backbone {tiny} --out m")
    held = held_files("m", "clips.csv")
    clips_table()
    assert "on both sides" in cilkit("slda-stream --data clips.csv --model m --out more").err
    assert held_files("m", "clips.csv") == held_files("more", "clips.csv") == held

    shutil.copy("clips.csv", "other.csv")
    cilkit(f"slda-stream --data other.csv --holdout 0.3 --backbone {tiny} --out by-clip")
    cilkit("merge m by-clip --out both")
    assert "held out 0%" in refused("eval --model both --data clips.csv --split holdout")


def test_an_inherited_holdout_leaves_a_class_its_only_new_sample():
    random = np.random.default_rng(0)
    old = random.normal(size=(80, 2))
    np.savez("old.npz", x=old, y=["a", "b"] * 40)
    cilkit("slda-stream --data old.npz --holdout 0.9 --out m")
    new = np.ones((1, 2))
    np.savez("new.npz", x=new, y=["c"])
    assert "No training image" in refused("slda-stream --data new.npz --model m --holdout 0.9")
    cilkit("slda-stream --data new.npz --model m --out more")
    assert manifest("more")["metrics"]["images"] == 1

    # Among other samples of its class, it is still not scored, and a and b lose none of theirs.
    cilkit("classes --model more --rename c=d --out renamed")
    before = scored("m", "old.npz")["count"]
    others = np.concatenate([old, random.normal(size=(20, 2))])
    names = ["a", "b"] * 40 + ["d"] * 20
    np.savez("old.npz", x=others, y=names)
    without_it = scored("renamed", "old.npz")["count"]
    np.savez("old.npz", x=np.concatenate([others, new]), y=[*names, "d"])
    assert before <= without_it == scored("renamed", "old.npz")["count"]


@pytest.mark.parametrize("fit", ["pad", "squash"])
def test_a_fit_is_stored_and_shows_the_ends_of_wide_images(fit, tiny):
    for name, end in (("plain", "grey"), ("marked", "red")):
        Path("wide", name).mkdir(parents=True)
        for index in range(3):
            image = Image.new("RGB", (96, 32), (120 + index,) * 3)
            image.paste(end, (0, 0, 24, 32))
            image.save(f"wide/{name}/{index}.png")
    command = f"slda-stream --data wide --backbone {tiny}"
    assert "--fit pad" in cilkit(f"{command} --out cropped").err
    assert "centre crop" not in cilkit(f"{command} --fit {fit} --out m").err
    assert (top1("cropped", "wide"), top1("m", "wide")) == (0.5, 1)


def test_the_suggested_pixel_range_is_stored_and_restores_the_contrast(tiny):
    for name, level in (("cold", 7000), ("warm", 7100)):
        Path("thermal", name).mkdir(parents=True)
        for index in range(3):
            levels = np.full((32, 32), level + index, np.uint16)
            levels[:8] = 7050
            Image.fromarray(levels).save(f"thermal/{name}/{index}.tif")
    command = f"slda-stream --data thermal --backbone {tiny}"
    cache = "--feature-cache features.db"
    assert "--pixel-range 7000-7102" in cilkit(f"{command} {cache} --out flat").err
    assert "contrast" not in cilkit(f"{command} {cache} --pixel-range 7000-7102 --out m").err
    assert (top1("flat", "thermal"), top1("m", "thermal")) == (0.5, 1)


def test_a_generator_sees_images_as_its_model_does():
    photo_tree("photos", ["red", "blue"], 3)
    small = "--data photos --preset smoke --image-size 8"
    cilkit(f"train-base {small} --fit pad --pixel-range 5-900 --epochs 1 --out m")
    cilkit(f"train-gan {small} --guide m --steps 1 --out guided")
    settings = manifest("guided")["settings"]
    assert (settings["fit"], settings["pixel_range"]) == ("pad", [5, 900])
    assert "another --fit" in refused(f"train-gan {small} --guide m --fit squash")
    assert "unlike" not in cilkit("sample --gan guided --model m --preset smoke").err

    cilkit(f"train-gan {small} --steps 1 --out plain")
    told = cilkit("sample --gan plain --model m --preset smoke").err
    assert "with --fit crop, and the model takes --fit pad --pixel-range 5-900" in told


def test_an_experiment_reads_leaves_and_skips_an_empty_one(tiny, undrawn):
    for split, seed in (("train", 0), ("test", 1)):
        photo_tree(f"shop/{split}/warm", ["red", "yellow"], 2, seed)
        photo_tree(f"shop/{split}/cold", ["blue", "cyan"], 2, seed)
    Path("shop/train/cold/azure").mkdir()
    Path("e.yaml").write_text(
        f"data: shop\nlabel_from: leaf\nparts: 2\nsettings: {{backbone: '{tiny}'}}\nmethods: [ncm]"
    )
    assert "azure holds no images" in refused("run e.yaml --out run")
    cilkit("run e.yaml --skip-bad --out run")
    (last,) = Path("run/artifacts").glob("slda-stream-2-3-*")
    steps = [step["classes"] for step in manifest(last)["steps"]]
    assert steps == [["blue", "cyan"], ["red", "yellow"]]


def test_skipping_bad_inputs_still_answers_for_open_images(shop):
    good = photo_tree("photos", ["red"], 1) / "red/0.png"
    Path("bad.png").write_text("not an image")
    Path("cut.png").write_bytes(good.read_bytes()[:-200])
    model = api.load(shop)
    with Image.open(good) as image, Image.open("cut.png") as cut:
        inputs = ["bad.png", cut, image, "gone.png"]
        answers = model.predict(inputs, skip_bad=True)
        assert [(answer.path, answer.label) for answer in answers] == [(2, "red")]
        with pytest.raises(InputError, match="image number 1"):
            model.predict([image, cut])
