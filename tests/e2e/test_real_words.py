"""Classes from words on the real weights of `best`, which no tiny network can stand in for."""

import pytest
import transformers
from support import cilkit, real_data

from cilkit.errors import InputError
from cilkit.features.downloads import checkpoint_file
from cilkit.features.words import siglip_tokens
from cilkit.networks.backbones.hf_checkpoints import from_hub
from cilkit.settings.backbones import ALIASES


def test_flowers_are_known_from_their_names_alone():
    names = ["sunflower", "rose", "daffodil"]
    photos = [min((real_data("flower-folders") / "test" / name).iterdir()) for name in names]
    cilkit("learn --out m", *(f"--describe={name}" for name in names))
    assert [line["label"] for line in cilkit("predict --json --model m", *photos).lines] == names


def test_texts_get_the_tokens_of_transformers_and_other_scripts_are_refused():
    checkpoint = ALIASES["best"].checkpoint.removeprefix("hf:")
    vocabulary = checkpoint_file(checkpoint, "spiece.model").read_bytes()
    texts = ["crème brûlée", "A Colt's foot,  7-up"]
    theirs = from_hub(transformers.AutoTokenizer, checkpoint)(texts, padding="max_length")
    assert siglip_tokens(vocabulary, texts, 64).tolist() == theirs["input_ids"]
    for text in ("苹果", "a photo of 苹果", "яблоко", "красное яблоко"):
        with pytest.raises(InputError, match="describe it in English"):
            siglip_tokens(vocabulary, [text], 64)
