"""Which name each output of an imported classifier gets."""

from pathlib import Path

import pytest

from cilkit.data.unnamed_outputs import check_not_numbered
from cilkit.errors import InputError
from cilkit.networks.classifiers.names import class_names, read_names
from cilkit.settings.importing import Source, as_outputs

NAMES = ["cat", "dog", "fox"]
BY_NAME = {"fox": 2, "cat": 0, "dog": 1}
BY_OUTPUT = {"2": "fox", "0": "cat", "1": "dog"}
PLACEHOLDERS = {str(output): f"LABEL_{output}" for output in range(3)}


def names(saved, count=3, given=None, outputs=None):
    return class_names(Source("timm:theirs", outputs=as_outputs(outputs)), count, given, saved)


@pytest.mark.parametrize(
    "saved",
    [
        {"id2label": BY_OUTPUT, "label2id": BY_NAME},
        {"id2label": PLACEHOLDERS, "label2id": {name: str(n) for name, n in BY_NAME.items()}},
        {"id2label": BY_OUTPUT, "label2id": {name: n for n, name in PLACEHOLDERS.items()}},
        {"id2label": BY_NAME, "label2id": BY_OUTPUT},  # each under the other's key
        {"class_to_idx": BY_NAME, "classes": 3, "labels": [0, 0, 2, 1]},
        {"idx_to_class": BY_OUTPUT},
        {"hyper_parameters": {"num_classes": 3, "class_names": NAMES}},
        {"datamodule_hyper_parameters": {"cfg": {"data": {"classes": BY_NAME}}}},
        {"meta": {"CLASSES": tuple(NAMES)}},
    ],
)
def test_names_are_found_wherever_they_were_saved(saved):
    assert names(saved) == NAMES


def test_names_that_are_numbers_are_not_taken_for_outputs():
    for key in ("class_to_idx", "classes"):
        assert names({key: {"1": 0, "2": 1, "0": 2}}) == ["1", "2", "0"]
    assert names({"id2label": {"1": 0, "2": 1, "0": 2}}) == ["2", "0", "1"]


def test_a_shared_name_is_no_disagreement():
    saved = {"id2label": {0: "crane", 1: "owl", 2: "crane"}, "label2id": {"owl": 1, "crane": 2}}
    assert names(saved) == ["crane (0)", "owl", "crane (2)"]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"id2label": BY_OUTPUT, "label2id": {"cat": 1, "dog": 0, "fox": 2}}, "disagree"),
        ({"id2label": BY_OUTPUT, "label2id": {"cat": 1, "dog": 2, "fox": 3}}, "disagree"),
        ({"classes": NAMES[::-1], "hyper_parameters": {"class_to_idx": BY_NAME}}, "disagree"),
        ({"class_to_idx": {"cat": 0, "dog": 0, "fox": 1}}, "disagree"),
        ({"class_to_idx": {"cat": 1, "dog": 2, "fox": 3}}, "a name for output 3"),
        ({"classes": [*NAMES, "owl"]}, "has 4 names"),
    ],
)
def test_doubtful_names_are_refused_until_others_are_given(saved, cause):
    with pytest.raises(InputError, match=cause):
        names(saved)
    assert names(saved, given=NAMES) == NAMES


def test_fewer_names_than_outputs_need_their_outputs():
    for source in ({"saved": {"classes": NAMES}}, {"saved": {}, "given": NAMES}):
        with pytest.raises(InputError, match=r"3 names, .* 1000 outputs.*--outputs 0-2"):
            names(**source, count=1000)
        assert names(**source, count=1000, outputs="7,3,999") == NAMES
        assert names(**source, outputs=[2, 0]) == ["fox", "cat"]
    assert names({"id2label": {9: "dog", 5: "cat"}}, 10, outputs="9,5") == ["dog", "cat"]


@pytest.mark.parametrize("outputs", ["1", "0,0", "2-0", "-1,0", "a,b", "0,3", [0.5, 1], []])
def test_outputs_that_make_no_sense_are_refused(outputs):
    with pytest.raises(InputError, match="--outputs"):
        names({"classes": NAMES}, outputs=outputs)


def test_a_names_file_holds_no_unseen_characters():
    file = Path("names.txt")
    file.write_bytes("red\xa0fox\r\ncat\n".encode())
    assert read_names(file) == ["red fox", "cat"]
    file.write_bytes(b"fox\0\ncat\n")
    with pytest.raises(InputError, match="control character"):
        read_names(file)


def test_only_numbers_that_could_be_unnamed_outputs_are_refused():
    known = names({})
    with pytest.raises(InputError, match="classes '0', '03' are"):
        check_not_numbered(known, ["0", "03", "4711", "cat", "output 1"])
    check_not_numbered(NAMES, ["0", "1"])
