"""The text side of a backbone such as SigLIP or CLIP: fetched when needed, and never stored."""

import unicodedata
from typing import Any

import torch
import transformers
from torch import Tensor

from cilkit.errors import InputError
from cilkit.networks.backbones.base import Backbone, Spec
from cilkit.settings.backbones import FAMILIES

_MODELS_WITH_WORDS = ("siglip", "clip")
_TEXTS_AT_ONCE = 32


def check_has_words(spec: Spec) -> None:
    """Raise `InputError` unless a backbone with this spec can embed text."""
    if spec.get("config", {}).get("model_type") not in _MODELS_WITH_WORDS:
        raise InputError(
            f"The backbone {spec['name']} has no text side, so it cannot learn from words. Give "
            "photos, or start a model with --backbone best."
        )


@torch.no_grad()
def embed_words(backbone: Backbone, texts: list[str]) -> Tensor:
    """A row for each text, in the space of the backbone's first `output_width` features."""
    check_has_words(backbone.spec)
    name = backbone.spec.get("resolved") or backbone.spec["name"]
    checkpoint = FAMILIES["hf"].model_name(name)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(
            checkpoint, dtype=torch.float32, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"A model does not store its text side, and that of {name} cannot be loaded: {cause}. "
            "Check the connection, or give photos instead."
        ) from None
    _check_same_image_side(name, model, backbone)

    length = model.config.text_config.max_position_embeddings
    for text in texts:
        check_readable(text, tokenizer, length)
    # SigLIP reads the last place, and was trained with every text padded to its full length.
    tokens = tokenizer(texts, padding="max_length", max_length=length, return_tensors="pt")
    batches = tokens["input_ids"].split(_TEXTS_AT_ONCE)
    embedded = torch.cat([model.text_model(input_ids=batch).pooler_output for batch in batches])
    if hasattr(model, "visual_projection"):  # CLIP compares them after a projection of each
        return model.text_projection(embedded) @ model.visual_projection.weight
    return embedded


def _check_same_image_side(name: str, model: Any, backbone: Backbone) -> None:
    """Words mean nothing to an image side that they were not trained with."""
    theirs = [weight.flatten() for weight in model.vision_model.parameters()]
    ours = [weight.cpu().flatten() for weight in backbone.built().parameters()]
    if len(ours) != len(theirs) or not all(map(torch.equal, ours, theirs)):
        raise InputError(
            f"{name} no longer has the weights that this model holds, so its text side does not "
            "suit them. Give photos instead."
        )


def check_readable(text: str, tokenizer: Any, most_tokens: int) -> None:
    tokens = tokenizer(text)["input_ids"]
    if len(tokens) > most_tokens:
        raise InputError(
            f"The description {text[:40]!r}... is over the backbone's limit of {most_tokens} "
            "tokens. Shorten it to a phrase."
        )
    unknown = tokenizer.unk_token_id != tokenizer.eos_token_id and tokenizer.unk_token_id in tokens
    # A script that the tokenizer never met is spelt in bytes. An accent here and there is too.
    in_bytes = sum(token.startswith("<0x") for token in tokenizer.convert_ids_to_tokens(tokens))
    is_latin = all("LATIN" in unicodedata.name(sign, "") for sign in text if sign.isalpha())
    if unknown or in_bytes > (len(tokens) / 3 if is_latin else 0):
        raise InputError(
            f"The backbone cannot read all of {text!r}. Keep the name, and describe it in English: "
            "--describe 'NAME=a few words'."
        )
