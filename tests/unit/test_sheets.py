"""The inbox's sheets, and their order."""

import pytest

pytest.importorskip("fastapi", reason="serve is an optional extra")

from cilkit.api import Candidate, Prediction
from cilkit.server.sheets import PHOTOS_A_SHEET, Waiting, arrange


def alike(group, count, label, confidence, rejected=False, ruled_out=()):
    top = [Candidate(label, confidence), Candidate("other", 1 - confidence)]
    prediction = Prediction(0, label, confidence, top, 0.5 if rejected else 1, rejected)
    return [
        Waiting(f"{group}-{label}-{confidence}-{n}", group, prediction, ruled_out)
        for n in range(count)
    ]


def outline(*groups):
    photos = [photo for group in groups for photo in group]
    sheets = arrange(photos, lambda some: [ord(each.name) for each in some])
    shown = [photo.id for sheet in sheets for photo in sheet.photos]
    assert sorted(shown) == sorted(photo.id for photo in photos)
    return [(s.kind, s.label, "".join(photo.name for photo in s.photos)) for s in sheets]


def test_groups_share_a_sheet_unless_a_wrong_guess_would_take_many_unticks():
    assert outline(
        alike("a", 4, "pear", 0.99), alike("b", 1, "pear", 0.6), alike("c", 9, "pear", 0.6)
    ) == [("unsure", "pear", "c" * 9), ("sure", "pear", "baaaa")]


def test_what_teaches_most_for_an_action_comes_first():
    sheets = outline(
        alike("a", 2, "pear", 0.99),
        alike("b", 2, "pear", 0.99, rejected=True),
        alike("c", 8, "pear", 0.6, rejected=True),
        alike("d", 16, "plum", 0.85),
    )
    assert [(kind, names[0]) for kind, _, names in sheets] == [
        ("strangers", "c"),
        ("sure", "d"),
        ("strangers", "b"),
        ("sure", "a"),
    ]


def test_a_photo_goes_with_its_like_unless_it_is_surely_not_of_their_class():
    pears = alike("a", 5, "pear", 0.99)
    assert outline(pears, alike("a", 1, "plum", 0.7)) == [("sure", "pear", "a" * 6)]
    assert set(outline(pears, alike("a", 1, "plum", 0.7, ruled_out={"pear"}))) == {
        ("sure", "pear", "a" * 5),
        ("unsure", "plum", "a"),
    }
    assert len(outline(pears, alike("a", 1, "plum", 0.9))) == 2
    assert len(outline(*(alike("a", 1, name, 0.81) for name in "bcdefg"))) == 6
    assert outline(alike("a", 1, "pear", 0.9, True, {"pear"})) == [("unsure", "other", "a")]
    assert outline(alike("a", 1, "pear", 0.9, False, {"pear", "other"})) == [
        ("strangers", None, "a")
    ]


def test_photos_that_are_clearly_known_leave_a_group_of_unknown_ones():
    sheets = outline(alike("a", 4, "pear", 0.9, rejected=True), alike("a", 2, "pear", 0.99))
    assert sheets == [("strangers", None, "aaaa"), ("sure", "pear", "aa")]


def test_a_large_class_takes_several_sheets():
    sheets = outline(alike("a", 2 * PHOTOS_A_SHEET + 1, "pear", 1))
    assert [len(names) for _, _, names in sheets] == [PHOTOS_A_SHEET, PHOTOS_A_SHEET, 1]
