"""Classes from words on the real weights of `best`, which no tiny network can stand in for."""

import pytest
import transformers
from support import cilkit, real_data

from cilkit.errors import InputError
from cilkit.networks.backbones.words import check_readable
from cilkit.settings.backbones import ALIASES


def test_flowers_are_known_from_their_names_alone():
    names = ["sunflower", "rose", "daffodil"]
    photos = [min((real_data("flower-folders") / "test" / name).iterdir()) for name in names]
    cilkit("learn --out m", *(f"--describe={name}" for name in names))
    assert [line["label"] for line in cilkit("predict --json --model m", *photos).lines] == names


def test_accents_are_read_and_other_scripts_are_refused():
    checkpoint = ALIASES["best"].checkpoint.removeprefix("hf:")
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    check_readable("crème brûlée", tokenizer, 64)
    for text in ("苹果", "a photo of 苹果", "яблоко", "красное яблоко"):
        with pytest.raises(InputError, match="describe it in English"):
            check_readable(text, tokenizer, 64)
