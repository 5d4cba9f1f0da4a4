"""The order of the inbox's sheets."""

import pytest

pytest.importorskip("fastapi", reason="serve is an optional extra")

from cilkit.api import Candidate, Prediction
from cilkit.server.sheets import PHOTOS_A_SHEET, Waiting, arrange


def photo(name, label, confidence, rejected=False, ruled_out=()):
    top = [Candidate(label, confidence), Candidate("other", 1 - confidence)]
    return Waiting(name, name, Prediction(0, label, confidence, top, 0, rejected), ruled_out)


def outline(photos):
    sheets = arrange(photos, lambda unknown: [int(each.name[-1]) for each in unknown])
    return [(sheet.kind, sheet.label, [each.name for each in sheet.photos]) for sheet in sheets]


def test_unknown_photos_then_the_least_sure_then_the_rest_by_class():
    photos = [
        photo("a", "pear", 0.99),
        photo("b", "pear", 0.9),
        photo("c", "Quince", 0.95),
        photo("d", "apple", 0.7),
        photo("e", "pear", 0.6),
        photo("f1", "pear", 0.99, rejected=True),
        photo("g0", "pear", 0.99, rejected=True),
        photo("h", "pear", 0.99, ruled_out={"pear"}),
        photo("i0", "pear", 0.99, ruled_out={"pear", "other"}),
    ]
    assert outline(photos) == [
        ("strangers", None, ["g0", "i0"]),
        ("strangers", None, ["f1"]),
        ("unsure", "other", ["h"]),
        ("unsure", "pear", ["e"]),
        ("unsure", "apple", ["d"]),
        ("sure", "pear", ["b", "a"]),
        ("sure", "Quince", ["c"]),
    ]


def test_a_large_class_takes_several_sheets_and_loses_no_photo():
    names = [str(number) for number in range(2 * PHOTOS_A_SHEET + 1)]
    sheets = [shown for _, _, shown in outline([photo(name, "pear", 1) for name in names])]
    assert [len(shown) for shown in sheets] == [PHOTOS_A_SHEET, PHOTOS_A_SHEET, 1]
    assert [name for shown in sheets for name in shown] == names
