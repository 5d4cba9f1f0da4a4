import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import timm
import tiny_checkpoints as tiny_models
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from support import cilkit, manifest, photo_tree, real_data, refused, tiny_timm, top1
from tiny_checkpoints import CHECKPOINTS, SQUARE, TOWERS, rewrite_weights
from torch.nn import functional
from torchvision import models

from cilkit.errors import InputError
from cilkit.networks import backbones, resizing
from cilkit.settings.schemas import Network


def create(name, side=32, **options):
    return backbones.create(Network(backbone=name, **options), side)


def stored_and_restored(backbone):
    spec = json.loads(json.dumps(backbone.spec))
    return backbones.restore(spec, backbone.preprocessing, backbone.weights())


@torch.no_grad()
def features(backbone, image):
    return backbone(resizing.read(backbone.preprocessing, image)[None])


def assert_same(ours, theirs):
    """Within rounding of the resized pixels."""
    assert ours.shape == theirs.shape
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


@pytest.fixture
def photo():
    """Wide, and with detail everywhere, so that any other crop or filter shows."""
    coarse = torch.randint(256, (8, 12, 3), dtype=torch.uint8)
    return Image.fromarray(coarse.numpy()).resize((96, 64))


# Networks from scratch


@pytest.mark.parametrize(
    ("name", "side", "width", "parameters"),
    [
        ("resnet32", 32, 64, 463_504),
        ("resnet18", 224, 512, 11_176_512),
        ("resnet34", 224, 512, 21_284_672),
    ],
)
def test_resnets_have_their_published_size(name, side, width, parameters):
    backbone = create(name, 500)
    assert (backbone.preprocessing.size, backbone.width) == ((side, side), width)
    assert sum(tensor.numel() for tensor in backbone.parameters()) == parameters


def test_resnet18_computes_what_torchvisions_does():
    backbone = create("resnet18", 65)
    theirs = models.resnet18().eval()
    theirs.fc = torch.nn.Identity()
    theirs.load_state_dict(backbone.weights())
    batch = torch.randint(256, (1, 3, 65, 65), dtype=torch.uint8)
    assert_same(backbone(batch), theirs((batch / 255 - 0.5) / 0.25))


def test_resnet32_computes_the_papers_network():
    backbone = create("resnet32")
    layers = list(backbone.modules())
    filters = iter(layer.weight for layer in layers if isinstance(layer, torch.nn.Conv2d))

    def convolve(maps, stride=1):  # a new batch norm changes nothing
        return functional.conv2d(maps, next(filters), stride=stride, padding=1)

    batch = torch.randint(256, (1, 3, 32, 32), dtype=torch.uint8)
    maps = convolve((batch / 255 - 0.5) / 0.25).relu()
    for block in range(15):
        shortcut = maps
        stride = 2 if block in (5, 10) else 1
        if stride == 2:
            halved = maps[:, :, ::2, ::2]
            shortcut = torch.cat([halved, torch.zeros_like(halved)], 1)
        maps = (convolve(convolve(maps, stride).relu()) + shortcut).relu()
    assert_same(backbone(batch), maps.mean((2, 3)))


@pytest.mark.parametrize("name", ["wide", "resnet32", "resnet18", "resnet34"])
def test_every_scratch_network_trains_and_reloads_at_an_odd_size(name):
    photo_tree("photos", ["red", "blue"], 2)
    recipe = "--image-size 9 --preset paper --epochs 1"
    cilkit(f"train-base --data photos --backbone {name} {recipe} --out m")
    assert manifest("m")["preprocessing"]["size"] == [9, 9]
    assert cilkit("eval --model m --data photos --json").json["count"] == 4


# Pretrained networks, against their own libraries


@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_features_are_the_librarys_own_when_loaded_and_when_restored(kind, photo):
    checkpoint = CHECKPOINTS[kind]("local")
    expected = checkpoint.features(photo)
    backbone = create(checkpoint.backbone)
    shutil.rmtree("local")
    restored = stored_and_restored(backbone)

    ours = features(backbone, photo)
    # Measured against the change that another photo makes, since some features hardly vary.
    other = checkpoint.features(photo.rotate(180).point(lambda level: level // 2))
    assert ours.shape == expected.shape == (1, backbone.width)
    assert (ours - expected).norm() < 0.02 * (other - expected).norm()
    assert torch.equal(features(backbone, photo), ours)
    # On some processors the rounding depends on where in memory the weights lie.
    torch.testing.assert_close(features(restored, photo), ours, atol=1e-6, rtol=1e-6)
    assert restored.fingerprint() == backbone.fingerprint()


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_only_the_vision_tower_is_stored_and_its_first_half_is_frozen(kind):
    name = CHECKPOINTS[kind]("local").backbone
    photo_tree("photos", ["red", "blue"], 2)
    cilkit(f"train-base --data photos --backbone {name} --preset smoke --lr 0.01 --out m")

    def by_short_name(tensors):
        return {key.removeprefix("vision_model."): tensor for key, tensor in tensors.items()}

    whole = load_file("local/model.safetensors")
    before = by_short_name({k: t for k, t in whole.items() if k.startswith("vision_model.")})
    after = by_short_name(load_file("m/backbone.safetensors"))
    assert after.keys() == before.keys()
    changed = {key for key in after if not torch.equal(after[key], before[key])}
    assert not any(key.startswith(("embeddings", "encoder.layers.0.self_attn")) for key in changed)
    assert "encoder.layers.1.mlp.fc2.weight" in changed


@pytest.mark.parametrize(
    ("kind", "side"),
    [("vit classifier", 48), ("clip", 48), ("siglip", 48), ("siglip", 8), ("vit-mae", 48)],
)
def test_image_size_interpolates_the_positions_as_transformers_does(kind, side, photo):
    backbone = create(CHECKPOINTS[kind]("local").backbone, image_size=side)
    model = transformers.AutoModel.from_pretrained("local")
    model.config.mask_ratio = 0.0
    pixels = backbone.standardise(resizing.read(backbone.preprocessing, photo)[None])
    assert pixels.shape[2:] == (side, side)
    if kind in ("clip", "siglip"):
        expected = model.vision_model(pixels, interpolate_pos_encoding=True).pooler_output
    else:
        expected = model(pixels, interpolate_pos_encoding=True).last_hidden_state[:, 0]
    assert_same(features(stored_and_restored(backbone), photo), expected)


@pytest.mark.parametrize("kind", ["timm vit", "timm swinv2"])
def test_image_size_resamples_the_positions_as_timm_does(kind, photo):
    backbone = create(CHECKPOINTS[kind]("local").backbone, image_size=64)
    model = timm.create_model("local-dir:local", pretrained=True, num_classes=0, img_size=64)
    expected = model.eval()(
        backbone.standardise(resizing.read(backbone.preprocessing, photo)[None])
    )
    assert_same(features(stored_and_restored(backbone), photo), expected)
    assert_same(features(backbones.untrained(backbone), photo), expected)


def test_a_local_timm_model_is_saved_whole_and_can_be_trained():
    tiny_timm("local")
    photo_tree("photos")
    cilkit("slda-stream --data photos --backbone timm:local --out stream")
    cilkit("train-base --data photos --classes 0-2 --backbone timm:local --lr 0.01 --out trained")
    shutil.rmtree("local")
    assert manifest("stream")["preprocessing"]["mean"] == [0.1, 0.2, 0.3]
    assert top1("stream", "photos") > 0.95 and top1("trained", "photos") > 0.95


def test_a_hub_timm_model_matches_its_own_library_by_either_name(photo):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(photo)[None])
    for name in ("timm:resnet18.a1_in1k", "hf:timm/resnet18.a1_in1k"):
        assert torch.cosine_similarity(features(create(name), photo), expected) > 0.999


def test_real_flowers_in_two_steps_on_the_default_backbone():
    data = f"--data {real_data('flower-folders')} --per-class 2"
    cilkit(f"slda-stream {data} --classes 0-1 --out first")
    cilkit(f"slda-stream {data} --classes 2-3 --model first --out second")
    assert manifest("second")["backbone"]["name"] == "hf:facebook/dinov2-small"
    assert cilkit(f"eval {data} --model second --json").json["top1"] > 0.95


# What is refused


def without_last_block(tensors):
    last = ("layer.1.", "layers.1.", "blocks.1.")
    return {k: t for k, t in tensors.items() if not any(part in k for part in last)}


def under_other_names(tensors):
    return {f"student.{name}": tensor for name, tensor in tensors.items()}


@pytest.mark.parametrize("kind", ["vit classifier", "siglip", "timm vit"])
@pytest.mark.parametrize("damage", [without_last_block, under_other_names])
def test_missing_weights_are_refused(kind, damage):
    name = CHECKPOINTS[kind]("local").backbone
    rewrite_weights("local", damage)
    photo_tree("photos", ["red", "blue"], 1)
    message = refused(f"slda-stream --data photos --backbone {name} --out m")
    assert "is missing" in message and "connection" not in message
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda tensor: tensor[:-1], "another shape"), (lambda tensor: tensor / 0, "not finite")],
)
def test_damaged_weights_are_refused(damage, message):
    name = tiny_models.dinov2("local").backbone
    key = "layernorm.weight"
    rewrite_weights("local", lambda tensors: {**tensors, key: damage(tensors[key])})
    with pytest.raises(InputError, match=message):
        create(name)


def test_a_checkpoint_may_lack_its_text_tower(photo):
    checkpoint = tiny_models.siglip("local")
    rewrite_weights("local", lambda tensors: {k: t for k, t in tensors.items() if "vision" in k})
    assert_same(features(create(checkpoint.backbone), photo), checkpoint.features(photo))


@pytest.mark.parametrize("library", ["hf", "timm"])
def test_a_framing_that_we_cannot_match_needs_a_fit(library):
    if library == "hf":
        keeps_shape = transformers.BitImageProcessor(
            size={"shortest_edge": 32}, do_center_crop=False
        )
        name = tiny_models.vit_classifier("local", keeps_shape).backbone
    else:
        name = tiny_models.timm_vit("local", crop_mode="border").backbone
    with pytest.raises(InputError, match=r"cannot match.*--fit"):
        create(name)
    assert create(name, fit="pad").preprocessing.fit == "pad"


def test_colours_that_we_cannot_match_are_refused_whatever_the_fit():
    # This processor has no such step, so the setting misleads us as an unknown rule would.
    processor = transformers.ViTImageProcessor(size=SQUARE, do_flip_channel_order=True)
    name = tiny_models.vit_classifier("local", processor).backbone
    with pytest.raises(InputError, match="changes colours"):
        create(name, fit="squash")


def test_naflex_is_refused_with_the_checkpoint_to_use_instead():
    transformers.Siglip2Config(**TOWERS).save_pretrained("local")
    transformers.Siglip2ImageProcessor().save_pretrained("local")
    with pytest.raises(InputError, match=r"NaFlex.*siglip2-base-patch16-224"):
        create("hf:local")


def test_a_size_that_a_network_cannot_take_is_refused():
    with pytest.raises(InputError, match=r"does not take 96×96.*--image-size"):
        create(tiny_models.levit("local").backbone, image_size=96)


@pytest.mark.parametrize(
    ("kind", "lost"),
    [
        ("resnet", "preprocessor_config.json"),
        ("resnet", "model.safetensors"),
        ("timm resnet", "config.json"),
        ("timm resnet", "model.safetensors"),
    ],
)
def test_a_local_folder_that_lacks_a_file_is_not_blamed_on_the_connection(kind, lost):
    name = CHECKPOINTS[kind]("local").backbone
    Path("local", lost).unlink()
    with pytest.raises(InputError, match=name) as refusal:
        create(name)
    assert "connection" not in str(refusal.value)


@pytest.mark.parametrize("name", ["hf:./nowhere", "timm:../nowhere"])
def test_a_folder_that_is_not_there_is_not_looked_for_on_the_hub(name):
    with pytest.raises(InputError, match="there is no folder"):
        create(name)


def test_a_timm_config_that_names_the_file_it_came_from_can_be_restored(photo):
    checkpoint = tiny_models.timm_vit("local")
    config = json.loads(Path("local/config.json").read_bytes())
    config["model_args"]["pretrained_cfg_overlay"] = {"file": "long-gone.pth"}
    Path("local/config.json").write_text(json.dumps(config))
    backbone = create(checkpoint.backbone)
    assert torch.equal(features(stored_and_restored(backbone), photo), features(backbone, photo))


# Models stored in formats 1 and 2


def as_format_2(new, **changes):
    """The backbone as that format stored it: the whole model, and no other key than these."""
    model = transformers.AutoModel.from_pretrained("local", dtype=torch.float32)
    config = json.loads(model.config.to_json_string())
    for unused in ("id2label", "label2id", "_name_or_path"):
        config.pop(unused, None)
    spec = {"name": "hf:local", "width": new.width, "config": config, "pooler": True}
    model.save_pretrained("stored")
    weights = load_file("stored/model.safetensors")
    return backbones.restore(spec, replace(new.preprocessing, **changes), weights), model


@pytest.mark.parametrize("kind", ["clip", "siglip", "vit-mae", "dinov2", "vit with trained pooler"])
def test_a_stored_model_has_the_features_and_fingerprint_of_a_new_one(kind, photo):
    new = create(CHECKPOINTS[kind]("local").backbone)
    old, _ = as_format_2(new)
    assert torch.equal(features(old, photo), features(new, photo))
    assert old.fingerprint() == new.fingerprint()


@pytest.mark.parametrize(
    ("kind", "read", "preprocessing"),
    [
        ("i-jepa", tiny_models.class_token, {}),
        ("vit classifier saved again", tiny_models.pooled, {}),
        ("mobilevit", tiny_models.pooled, {}),
        ("levit", tiny_models.pooled, {"resize": (64,)}),
        ("efficientnet", tiny_models.pooled, {"std": (0.229, 0.224, 0.225)}),
    ],
)
def test_a_stored_model_that_read_images_otherwise_keeps_its_way(kind, read, preprocessing, photo):
    new = create(CHECKPOINTS[kind]("local").backbone)
    old, model = as_format_2(new, **preprocessing)
    rgb = resizing.read(old.preprocessing, photo)[None] / 255
    mean = torch.tensor(old.preprocessing.mean)[:, None, None]
    std = torch.tensor(old.preprocessing.std)[:, None, None]
    assert_same(features(old, photo), read(model, (rgb - mean) / std).flatten(1))
    assert old.fingerprint() != new.fingerprint()  # so `merge` refuses to mix them
