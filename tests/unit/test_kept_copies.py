"""What `--force` keeps of the model that it replaces."""

import logging
from pathlib import Path

import pytest
from support import cilkit, manifest
from support import growing_data as data

from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination

SHOP = "--out shop --force"


def copies():
    return sorted(Path().glob("*.kept-*"))


def kept_classes():
    return [Artifact.open(copy).classes for copy in copies()]


@pytest.fixture
def shop():
    cilkit(f"learn {data(rose=6, tulip=6)} --out v1")
    cilkit(f"learn --model v1 {data(aster=6)} {SHOP}")


@pytest.mark.parametrize(
    "command",
    [
        lambda: f"learn --model v1 {data(holly=6)}",
        lambda: f"learn --model v1 {data(aster=5)}",
        lambda: "classes --model v1 --rename rose=rosa",
        lambda: "history --model v1 --seal",
        lambda: f"slda-stream {data(rose=6, tulip=6)}",
    ],
)
def test_a_model_with_photos_that_the_result_lacks_is_kept_and_named(shop, command):
    before = manifest("shop")
    said = cilkit(f"{command()} {SHOP}").err
    (copy,) = copies()
    assert Artifact.open(copy).stored == before and copy.name in said


def test_a_correction_is_kept_though_the_result_has_its_photos(shop):
    cilkit(f"undo --model shop --step 2 --class aster --as rose {SHOP}")
    cilkit(f"learn --model v1 {data(aster=7)} {SHOP}")
    assert kept_classes() == [["rose", "tulip"]]


@pytest.mark.parametrize("start", ["", "--model v1"])
def test_a_nightly_rebuild_from_a_growing_folder_keeps_nothing(start):
    cilkit(f"learn {data(rose=6, tulip=6)} --no-history --out v1")
    for count in (6, 6, 8):
        cilkit(f"learn {start} {data(aster=count, holly=6)} --history {SHOP}")
        cilkit(f"classes --model shop --rename aster=daisy {SHOP}")
    assert not copies()


def test_a_rebuild_without_a_history_keeps_only_what_it_cannot_vouch_for():
    for command in ("slda-stream", "slda-stream --head ncm", "learn --no-history"):
        cilkit(f"{command} {data(rose=6, tulip=6)} {SHOP}")
    assert not copies()
    cilkit(f"learn --no-history {data(rose=7, tulip=6)} {SHOP}")
    assert len(copies()) == 1


def test_what_the_command_or_an_ancestor_took_out_is_not_kept(shop):
    cilkit("undo --model shop --step 2 --out undone")
    cilkit(f"learn --model undone {data(holly=6)} {SHOP}")
    cilkit(f"classes --model shop --remove holly {SHOP}")
    assert not copies()


def test_losing_the_same_thing_every_night_keeps_one_copy_of_it(shop):
    for count in (6, 6, 8):
        cilkit(f"learn --model v1 {data(aster=count)} {SHOP}")
        cilkit(f"learn --model v1 {data(holly=6)} {SHOP}")
    sizes = [manifest(copy)["step_records"][-1]["per_class"] for copy in copies()]
    assert sizes == [{"holly": 6}, {"aster": 8}]


def test_a_damaged_copy_does_not_stand_in_for_a_model(shop):
    cilkit(f"classes --model v1 --rename rose=rosa {SHOP}")
    (copies()[0] / "head.safetensors").unlink()
    cilkit(f"learn --model v1 {data(aster=6)} {SHOP}")
    cilkit(f"classes --model v1 --rename rose=rosa {SHOP}")
    assert kept_classes() == [["rose", "tulip", "aster"]]


def test_a_generator_is_kept_unless_its_images_are_learnt_again(weak_gan):
    gan = Artifact.open(weak_gan)
    for sets in (["a"], ["a"], ["b"]):
        Destination(Path("gan"), force=True).write(gan.stored | {"counted": sets}, {})
    assert [manifest(copy)["counted"] for copy in copies()] == [["a"]]


def test_a_model_is_kept_for_words_that_the_result_lacks(learnt):
    model = Artifact.open(learnt)
    history = model.tensors("history")
    for mark, sign, expected in [("a", 1, 0), ("b", 1, 0), ("c", -1, 1)]:
        records = [record | {"marks": [mark]} for record in model.stored["step_records"]]
        tensors = {"history": history | {"words": sign * history["words"]}}
        Destination(Path("shop"), True).write(model.stored | {"step_records": records}, tensors)
        assert len(copies()) == expected


def remove(command, caplog):
    """Do to `shop` what the command does, as a removal. Gives the copies that were named."""
    cilkit(f"{command} --model shop --out edited --force")
    edited = Artifact.open(Path("edited"))
    tensors = {name: edited.file(name) for name in edited.tensor_files}
    parents = [Artifact.read(Path("shop"))]
    caplog.clear()
    with caplog.at_level(logging.WARNING, "cilkit"):
        Destination(Path("shop"), True).write(
            edited.stored, tensors, None, parents, is_removal=True
        )
    return [copy for copy in copies() if f"{copy.name}," in caplog.text]


def test_a_removal_keeps_nothing_and_names_the_copies_that_have_the_data(shop, caplog):
    cilkit(f"learn --model v1 {data(holly=6, weed=3)} {SHOP}")
    cilkit(f"learn --model v1 {data(holly=6, ivy=6)} {SHOP}")
    with_aster, with_holly = copies()
    assert remove("classes --remove ivy", caplog) == []
    assert remove(f"undo {data(holly=2)}", caplog) == [with_holly]
    assert remove("classes --remove holly", caplog) == [with_holly]
    assert remove("history --seal", caplog) == [with_aster, with_holly] == copies()


def test_photos_that_were_undone_and_learnt_again_are_kept(shop):
    cilkit("undo --model shop --step 2 --out undone")
    cilkit(f"learn --model undone {data(aster=6)} --out again")
    cilkit(f"learn --model undone {data(holly=6)} --out again --force")
    assert kept_classes() == [["rose", "tulip", "aster"]]


def test_a_model_is_kept_for_what_was_picked_out_of_it(shop):
    cilkit(f"undo --model shop {data(rose=2)} {SHOP}")
    for _night in range(2):
        cilkit(f"learn {data(rose=6, tulip=6, aster=6)} {SHOP}")
    assert len(copies()) == 1
