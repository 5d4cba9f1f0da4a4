"""Tiny random checkpoints of many architectures, each with its own library as the oracle."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import sentencepiece
import timm
import tokenizers
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

VIT = {
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 8,
    "image_size": 32,
    "patch_size": 8,
}
TOWERS = {"vision_config": VIT, "text_config": {**VIT, "vocab_size": 9}}
SQUARE = {"height": 32, "width": 32}
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


@dataclass
class Checkpoint:
    backbone: str  # the value of --backbone
    features: Callable  # from a PIL image to its features, by the library alone


def randomised(model):
    """Unlike a new model's, no bias is zero, and the output depends strongly on the input."""
    for name, weight in model.named_parameters():
        if weight.ndim < 2:
            weight.data += 0.1 * torch.randn_like(weight)
        elif "position" not in name:
            weight.data.normal_(std=weight[0].numel() ** -0.5)
    return model.eval()


def save_hf(folder, model, processor, read):
    """`read` takes the model and its pixels to the features that the library means."""
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)

    @torch.no_grad()
    def features(image):
        return read(model, processor(image, return_tensors="pt")["pixel_values"]).flatten(1)

    return Checkpoint(f"hf:{folder}", features)


def save_timm(folder, architecture, side=32, settings=None, **arguments):
    model = randomised(timm.create_model(architecture, **arguments))
    model.pretrained_cfg |= {"input_size": [3, side, side], "crop_pct": 0.8, **(settings or {})}
    config = {
        "architecture": architecture,
        "model_args": arguments,
        "pretrained_cfg": model.pretrained_cfg,
    }
    Path(folder).mkdir()
    Path(folder, "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), Path(folder, "model.safetensors"))
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    @torch.no_grad()
    def features(image):
        return model.forward_head(model.forward_features(transform(image)[None]), pre_logits=True)

    return Checkpoint(f"timm:{folder}", features)


def rewrite_weights(folder, change):
    """Replace a checkpoint's tensors with `change(tensors)`."""
    path = Path(folder, "model.safetensors")
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(change(tensors), path, metadata={"format": "pt"})


def with_prefix(make, prefix):
    """As saved from inside DistributedDataParallel or torch.compile."""

    def save(folder):
        checkpoint = make(folder)
        rewrite_weights(folder, lambda tensors: {prefix + k: t for k, t in tensors.items()})
        return checkpoint

    return save


def pooled(model, pixels):
    return model.base_model(pixels).pooler_output


def class_token(model, pixels):
    return model.base_model(pixels).last_hidden_state[:, 0]


def token_mean(model, pixels):
    return model.base_model(pixels).last_hidden_state.mean(1)


def pooled_by_vision_tower(model, pixels):
    return model.vision_model(pixels).pooler_output


def class_token_of_vision_tower(model, pixels):
    return model.vision_model(pixels).last_hidden_state[:, 0]


def vit_classifier(folder, processor=None):
    model = randomised(hf.ViTForImageClassification(hf.ViTConfig(**VIT)))
    return save_hf(folder, model, processor or hf.ViTImageProcessor(size=SQUARE), class_token)


def vit_classifier_saved_again(folder):
    """`AutoModel` adds a random pooler, which the second checkpoint then holds."""
    checkpoint = vit_classifier(f"{folder}-first")
    hf.AutoModel.from_pretrained(f"{folder}-first").save_pretrained(folder)
    hf.ViTImageProcessor(size=SQUARE).save_pretrained(folder)
    return Checkpoint(f"hf:{folder}", checkpoint.features)


def vit_with_trained_pooler(folder):
    model = randomised(hf.ViTModel(hf.ViTConfig(**VIT)))
    return save_hf(folder, model, hf.ViTImageProcessor(size=SQUARE), pooled)


def vit_on_raw_levels(folder):
    processor = hf.ViTImageProcessor(size=SQUARE, do_rescale=False, image_mean=120, image_std=60)
    return vit_classifier(folder, processor)


def dinov2(folder):
    model = randomised(hf.Dinov2Model(hf.Dinov2Config(**VIT | {"image_size": 48})))
    processor = hf.BitImageProcessor(size={"shortest_edge": 36}, crop_size=32)
    return save_hf(folder, model, processor, pooled)


def clip(folder):
    model = randomised(hf.CLIPModel(hf.CLIPConfig(**TOWERS)))
    processor = hf.CLIPImageProcessor(size={"shortest_edge": 36}, crop_size=32)
    return save_hf(folder, model, processor, pooled_by_vision_tower)


def siglip(folder):
    model = randomised(hf.SiglipModel(hf.SiglipConfig(**TOWERS)))
    return save_hf(folder, model, hf.SiglipImageProcessor(size=SQUARE), pooled_by_vision_tower)


def save_sentencepiece(folder, words):
    """The same vocabulary in the file that `best` has. The more frequent word comes first."""
    sentences = [word for rank, word in enumerate(words) for _ in range(len(words) - rank)]
    with Path(folder, "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=file,
            model_type="word",
            vocab_size=len(words) + 2,
            eos_id=0,
            unk_id=1,
            bos_id=-1,
            minloglevel=2,
        )


def with_tokenizer(make):
    """The same checkpoint, with a tokenizer that knows the names of six colours."""

    def make_with_tokenizer(folder):
        checkpoint = make(folder)
        words = ["<pad>", "<unk>", "red", "green", "blue", "yellow", "cyan", "purple", "dark"]
        vocabulary = {word: number for number, word in enumerate(words)}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        wrapped = hf.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>"
        )
        wrapped.save_pretrained(folder)
        save_sentencepiece(folder, words[2:])
        return checkpoint

    return make_with_tokenizer


siglip_with_tokenizer = with_tokenizer(siglip)


def blip(folder):
    model = randomised(hf.BlipForImageTextRetrieval(hf.BlipConfig(**TOWERS)))
    return save_hf(folder, model, hf.BlipImageProcessor(size=SQUARE), class_token_of_vision_tower)


def vit_mae(folder):
    decoder = {
        "decoder_hidden_size": 8,
        "decoder_num_hidden_layers": 1,
        "decoder_num_attention_heads": 1,
    }
    model = randomised(hf.ViTMAEForPreTraining(hf.ViTMAEConfig(**VIT, **decoder)))
    checkpoint = save_hf(folder, model, hf.ViTImageProcessor(size=SQUARE), class_token)
    model.config.mask_ratio = 0.0  # for the oracle: the saved model hides three quarters
    return checkpoint


def ijepa(folder):
    model = randomised(hf.IJepaModel(hf.IJepaConfig(**VIT)))
    return save_hf(folder, model, hf.ViTImageProcessor(size=SQUARE), token_mean)


def swin(folder):
    config = hf.SwinConfig(
        image_size=32, embed_dim=8, depths=[1, 1], num_heads=[1, 2], window_size=4
    )
    model = randomised(hf.SwinForImageClassification(config))
    return save_hf(folder, model, hf.ViTImageProcessor(size=SQUARE), pooled)


def resnet(folder):
    config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1])
    model = randomised(hf.ResNetForImageClassification(config))
    processor = hf.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8)
    return save_hf(folder, model, processor, pooled)


def poolformer(folder):
    model = randomised(
        hf.PoolFormerModel(hf.PoolFormerConfig(hidden_sizes=[8] * 4, depths=[1] * 4))
    )
    processor = hf.PoolFormerImageProcessor(size=SQUARE, crop_size=SQUARE, crop_pct=0.8)
    return save_hf(
        folder, model, processor, lambda model, pixels: model(pixels).last_hidden_state.mean((2, 3))
    )


def mobilevit(folder):
    config = hf.MobileViTConfig(
        image_size=64, hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7, num_attention_heads=1
    )
    processor = hf.MobileViTImageProcessor(size={"shortest_edge": 72}, crop_size=64)
    model = randomised(hf.MobileViTModel(config))
    # Its input would fade to nothing over so many narrow layers, unless the norms suit them.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(torch.rand(8, 3, 64, 64) * torch.rand(8, 3, 1, 1))
    return save_hf(folder, model, processor, pooled)


def efficientnet(folder, **settings):
    config = hf.EfficientNetConfig(
        width_coefficient=0.1,
        hidden_dim=128,
        **{"kernel_sizes": [3], "in_channels": [32], "out_channels": [16], "strides": [1]},
        **{"num_block_repeats": [1], "expand_ratios": [1], "depth_coefficient": 1.0},
    )
    processor = hf.EfficientNetImageProcessor(size=SQUARE, **IMAGENET, **settings)
    return save_hf(folder, randomised(hf.EfficientNetModel(config)), processor, pooled)


def levit(folder):
    config = hf.LevitConfig(
        image_size=64,
        hidden_sizes=[16] * 3,
        num_attention_heads=[1] * 3,
        depths=[1] * 3,
        key_dim=[8] * 3,
    )
    processor = hf.LevitImageProcessor(size={"shortest_edge": 64}, crop_size=64)
    return save_hf(folder, randomised(hf.LevitModel(config)), processor, pooled)


def timm_vit(folder, **settings):
    return save_timm(
        folder, "vit_tiny_patch16_224", settings=settings, embed_dim=12, depth=2, img_size=32
    )


def timm_classifier(folder, names):
    small = {"embed_dim": 12, "depth": 1, "img_size": 32, "num_classes": len(names)}
    settings = {"num_classes": len(names)}
    checkpoint = save_timm(folder, "vit_tiny_patch16_224", settings=settings, **small)
    config = json.loads(Path(folder, "config.json").read_text())
    Path(folder, "config.json").write_text(json.dumps(config | settings | {"label_names": names}))
    return checkpoint


def timm_resnet(folder):
    return save_timm(folder, "test_resnet", settings={"crop_mode": "squash"})


def timm_swinv2(folder):
    small = {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 4}
    return save_timm(
        folder, "swinv2_tiny_window8_256", img_size=32, pretrained_window_sizes=[2, 2], **small
    )


def timm_named_as_hf(folder):
    return Checkpoint(f"hf:{folder}", timm_resnet(folder).features)


# Each takes the folder to save in, and gives a `Checkpoint`.
CHECKPOINTS = {
    "vit classifier": vit_classifier,
    "vit classifier saved again": vit_classifier_saved_again,
    "vit with trained pooler": vit_with_trained_pooler,
    "vit on raw levels": vit_on_raw_levels,
    "vit from ddp": with_prefix(vit_classifier, "module."),
    "dinov2": dinov2,
    "dinov2 compiled": with_prefix(dinov2, "_orig_mod."),
    "clip": clip,
    "clip compiled from ddp": with_prefix(clip, "_orig_mod.module."),
    "siglip": siglip,
    "blip": blip,
    "vit-mae": vit_mae,
    "i-jepa": ijepa,
    "swin": swin,
    "resnet": resnet,
    "poolformer": poolformer,
    "mobilevit": mobilevit,
    "efficientnet": lambda folder: efficientnet(folder, resample=0),
    "efficientnet with offset": lambda folder: efficientnet(folder, rescale_offset=True),
    "levit": levit,
    "timm vit": timm_vit,
    "timm vit from ddp": with_prefix(timm_vit, "module."),
    "timm resnet": timm_resnet,
    "timm swinv2": timm_swinv2,
    "timm named as hf": timm_named_as_hf,
}
