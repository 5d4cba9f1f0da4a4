"""Classes from words on the real weights of `best`, which no tiny network can stand in for."""

import numpy as np
import pytest
import transformers
from support import cilkit, real_data

from cilkit.errors import InputError
from cilkit.features.choosing import new_extractor
from cilkit.networks.backbones.hf_checkpoints import from_hub
from cilkit.settings.backbones import ALIASES
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network


def test_flowers_are_known_from_their_names_alone():
    names = ["sunflower", "rose", "daffodil"]
    photos = [min((real_data("flower-folders") / "test" / name).iterdir()) for name in names]
    cilkit("learn --out m", *(f"--describe={name}" for name in names))
    assert [line["label"] for line in cilkit("predict --json --model m", *photos).lines] == names


def test_words_are_transformers_own_and_other_scripts_are_refused():
    texts = ["crème brûlée", "A Colt's foot,  7-up"]
    extractor = new_extractor(Network(backbone="best"), RunOptions(device="cpu"))
    checkpoint = ALIASES["best"].checkpoint.removeprefix("hf:")
    tokens = from_hub(transformers.AutoTokenizer, checkpoint)(
        texts, padding="max_length", return_tensors="pt"
    )
    theirs = from_hub(transformers.SiglipTextModel, checkpoint)(tokens["input_ids"]).pooler_output
    np.testing.assert_allclose(extractor.embed_words(texts), theirs.detach(), atol=1e-4)
    for text in ("苹果", "a photo of 苹果", "яблоко", "красное яблоко"):
        with pytest.raises(InputError, match="describe it in English"):
            extractor.embed_words([text])
