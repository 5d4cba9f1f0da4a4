"""Names that differ only by case or by an invisible character, in a live lesson."""

import numpy as np
import pytest
from support import cilkit

from cilkit import api


@pytest.fixture
def model():
    np.savez("first.npz", x=np.eye(6), y=["kiwi", "kiwi", "Lime", "lime", "A", "wild rose"])
    return api.load(api.learn("first.npz", out="m"))


def vectors(count):
    return api.Embeddings(np.ones((count, 6), np.float32), list(range(1, count + 1)), None)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("KIWI", "kiwi"),
        ("\ufeffki\u200bwi\u00ad ", "kiwi"),
        ("ki\u200dwi\ufe0f", "kiwi"),
        ("Wild\xa0 rose", "wild rose"),
        ("Lime", "Lime"),  # a model that has both keeps both
        ("lime", "lime"),
        ("lime\u200b", "lime"),
        ("a", "a"),
        ("\u200ePlum ", "Plum"),
        ("می\u200cخ", "می\u200cخ"),
    ],
)
def test_the_class_that_a_name_leads_to(model, typed, name):
    assert model.class_for(typed) == name


def test_a_lesson_makes_no_second_spelling(model):
    model.learn(vectors(3), ["Kiwi", "Straße", "STRASSE"])
    assert (model.counts["kiwi"], model.counts["Straße"], len(model.classes)) == (3, 2, 6)


def test_a_former_name_leads_to_its_class_in_another_case_too(model):
    model.edit_classes(rename={"kiwi": "kiwifruit"})
    assert model.class_for("Kiwi") == "kiwifruit"


def test_an_invisible_name_is_none(model):
    with pytest.raises(api.InputError, match="Give it a name"):
        model.class_for("\u200b\u3164")


def test_classes_lists_the_photo_counts(model):
    model.learn(vectors(2), "kiwi")
    model.edit_classes(join={"Lime": "lime"})
    model.save("more")
    assert cilkit("classes --model more --json").json["photos"] == model.counts
    assert ["kiwi", "1", "4"] in map(str.split, cilkit("classes --model more").out.splitlines())
