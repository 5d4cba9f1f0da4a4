"""The text side of a backbone such as SigLIP or CLIP, in torch."""

from typing import Any

import torch
import transformers
from torch import Tensor

from cilkit.features import words
from cilkit.networks.backbones.base import Backbone
from cilkit.networks.backbones.hf_checkpoints import from_hub


@torch.no_grad()
def embed_words(backbone: Backbone, texts: list[str]) -> Tensor:
    """A row for each text, in the space of the network's own output."""
    with words.fetching_text_side(backbone.spec) as checkpoint:
        tokenizer = from_hub(transformers.AutoTokenizer, checkpoint)
        model = from_hub(transformers.AutoModel, checkpoint, dtype=torch.float32)
    if not _has_same_image_side(model, backbone):
        raise words.other_image_side(checkpoint)

    length = model.config.text_config.max_position_embeddings
    unknown = tokenizer.unk_token_id
    for text, ids in zip(texts, tokenizer(texts)["input_ids"], strict=True):
        has_unknown = unknown != tokenizer.eos_token_id and unknown in ids
        words.check_readable(text, tokenizer.convert_ids_to_tokens(ids), has_unknown, length)
    # SigLIP reads the last place, and was trained with every text padded to its full length.
    tokens = tokenizer(texts, padding="max_length", max_length=length, return_tensors="pt")
    batches = tokens["input_ids"].split(words.TEXTS_AT_ONCE)
    embedded = torch.cat([model.text_model(input_ids=batch).pooler_output for batch in batches])
    if hasattr(model, "visual_projection"):  # CLIP compares them after a projection of each
        return model.text_projection(embedded) @ model.visual_projection.weight
    return embedded


def _has_same_image_side(model: Any, backbone: Backbone) -> bool:
    theirs = [weight.flatten() for weight in model.vision_model.parameters()]
    ours = [weight.cpu().flatten() for weight in backbone.parameters()]
    return len(ours) == len(theirs) and all(map(torch.equal, ours, theirs))
