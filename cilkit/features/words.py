"""The text side of a backbone: fetched when needed, and never stored.

That of `best` runs here. Other backbones' run in torch, under the same rules.
"""

import string
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from cilkit.errors import InputError
from cilkit.features.checkpoints import (
    TEXT_TOWER,
    VISION_TOWER,
    Tower,
    same_weights,
    tower_config,
    without_tower_name,
)
from cilkit.features.downloads import checkpoint_file, download_failure, first_sentence
from cilkit.features.engine import open_session
from cilkit.runtime.threads import thread_count
from cilkit.settings.backbones import ALIASES, split_revision

TEXTS_AT_ONCE = 32
_MODELS_WITH_WORDS = ("siglip", "clip")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


def embed_with_siglip(
    spec: Mapping[str, Any],
    image_side: Callable[[], Mapping[str, np.ndarray]],
    texts: Sequence[str],
) -> np.ndarray:
    """A row for each text. `image_side` gives the weights that the model holds."""
    from cilkit.features.graphs.text import text_graph

    with fetching_text_side(spec) as checkpoint:
        config = tower_config(spec["config"], "text_config")
        vocabulary = checkpoint_file(checkpoint, "spiece.model").read_bytes()
        tokens = siglip_tokens(vocabulary, texts, config["max_position_embeddings"])
        if not same_weights(Tower(checkpoint, VISION_TOWER).tensors(), image_side()):
            raise other_image_side(checkpoint)
        text_side = Tower(checkpoint, TEXT_TOWER)
    graph, feeds = text_graph(config, without_tower_name(text_side.tensors()))
    session = open_session(graph.SerializeToString(), thread_count())
    batches = np.split(tokens, range(TEXTS_AT_ONCE, len(tokens), TEXTS_AT_ONCE))
    return np.concatenate([session.run(None, {**feeds, "tokens": batch})[0] for batch in batches])


def siglip_tokens(vocabulary: bytes, texts: Sequence[str], length: int) -> np.ndarray:
    """As SigLIP was trained: with no punctuation, and filled up with the end token."""
    from sentencepiece import SentencePieceProcessor

    tokenizer = SentencePieceProcessor(model_proto=vocabulary)
    tokens = np.full((len(texts), length), tokenizer.eos_id(), np.int64)
    for row, text in zip(tokens, texts, strict=True):
        plain = " ".join(text.lower().translate(_WITHOUT_PUNCTUATION).split())
        ids = [*tokenizer.encode(plain), tokenizer.eos_id()]
        check_readable(text, tokenizer.id_to_piece(ids), tokenizer.unk_id() in ids, length)
        row[: len(ids)] = ids
    return tokens


def check_has_words(spec: Mapping[str, Any]) -> None:
    """Raise `InputError` unless a backbone with this spec can embed text."""
    if spec.get("config", {}).get("model_type") not in _MODELS_WITH_WORDS:
        raise no_text_side(spec)


def no_text_side(spec: Mapping[str, Any]) -> InputError:
    return InputError(
        f"The backbone {spec['name']} has no text side, so it cannot learn from words. Give "
        "photos, or start a model with --backbone best."
    )


@contextmanager
def fetching_text_side(spec: Mapping[str, Any]) -> Iterator[str]:
    """Give the checkpoint's folder or hub name, and explain a failure to load it."""
    check_has_words(spec)
    name = spec.get("resolved") or spec["name"]
    # Older models name no revision, and have the one that the alias is now pinned to.
    pinned = {split_revision(alias.checkpoint)[0]: alias.checkpoint for alias in ALIASES.values()}
    checkpoint = pinned.get(name, name).removeprefix("hf:")
    try:
        yield checkpoint
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a bad name, file or network
        cause = download_failure(checkpoint, error) or f"{first_sentence(error)}."
        raise InputError(
            f"A model does not store its text side, and that of {name} cannot be loaded: {cause} "
            "Photos need no text side."
        ) from None


def other_image_side(checkpoint: str) -> InputError:
    """Words mean nothing to an image side that they were not trained with."""
    return InputError(
        f"{checkpoint} no longer has the weights that this model holds, so its text side does not "
        "suit them. Give photos instead."
    )


def check_readable(text: str, tokens: Sequence[str], has_unknown: bool, most_tokens: int) -> None:
    """`tokens` are the text as the tokenizer spells it."""
    if len(tokens) > most_tokens:
        raise InputError(
            f"The description {text[:40]!r}... is over the backbone's limit of {most_tokens} "
            "tokens. Shorten it to a phrase."
        )
    # A script that the tokenizer never met is spelt in bytes. An accent here and there is too.
    in_bytes = sum(token.startswith("<0x") for token in tokens)
    is_latin = all("LATIN" in unicodedata.name(sign, "") for sign in text if sign.isalpha())
    if has_unknown or in_bytes > (len(tokens) / 3 if is_latin else 0):
        raise InputError(
            f"The backbone cannot read all of {text!r}. Keep the name, and describe it in English: "
            "--describe 'NAME=a few words'."
        )
