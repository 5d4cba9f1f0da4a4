"""Checkpoints with an adapter, with peft's own unmerged network as the oracle."""

import copy
import json
import shutil
from pathlib import Path

import huggingface_hub
import peft
import pytest
import tiny_checkpoints as tiny
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from cilkit.errors import InputError
from cilkit.networks import backbones, classifiers
from cilkit.networks.backbones.checks import smooth_pictures
from cilkit.settings.importing import Source, View
from cilkit.settings.schemas import Network

NAMES = ["cat", "dog", "fox"]
BATCH = smooth_pictures((32, 32), 3)
WEIGHTS = Path("adapter/adapter_model.safetensors")


def saved_base(network=None):
    config = hf.ViTConfig(**tiny.VIT, id2label=dict(enumerate(NAMES)))
    tiny.randomised(network or hf.ViTForImageClassification(config)).save_pretrained("base")
    hf.ViTImageProcessor(size=tiny.SQUARE).save_pretrained("base")


def trained_adapter(outputs=None, kind=hf.AutoModelForImageClassification, **settings):
    head = {"num_labels": outputs, "ignore_mismatched_sizes": True} if outputs else {}
    network = kind.from_pretrained("base", **head)
    settings = {"r": 2, "lora_alpha": 5, "target_modules": "all-linear", **settings}
    adapted = peft.get_peft_model(network, peft.LoraConfig(**settings))
    for weight in adapted.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    adapted.save_pretrained("adapter")
    return adapted.eval()


def edit_settings(**changes):
    file = Path("adapter/adapter_config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_tensors(change):
    save_file(change({name: t.clone() for name, t in load_file(WEIGHTS).items()}), WEIGHTS)


def imported(name="hf:adapter"):
    return classifiers.load(Source(name), View())


@torch.no_grad()
def assert_imports_as(adapted, name="hf:adapter"):
    ours = imported(name)
    logits = ours.backbone(BATCH) @ ours.weight.T + ours.bias
    theirs = adapted(pixel_values=ours.backbone.standardise(BATCH)).logits
    torch.testing.assert_close(logits, theirs, atol=1e-3, rtol=1e-3)
    return ours


@pytest.mark.parametrize(
    "settings",
    [
        {"use_rslora": True, "bias": "all", "modules_to_save": ["classifier", "layernorm"]},
        {"use_dora": True, "target_modules": ["projection", "classifier"], "bias": "lora_only"},
        {"rank_pattern": {"fc1": 4}, "alpha_pattern": {r"1\..*": 20}},
        {"lora_bias": True, "layers_to_transform": [1], "target_modules": ["fc1", "dense"]},
        {"init_lora_weights": "pissa"},
        {"init_lora_weights": "olora"},
    ],
    ids=["rslora", "dora", "patterns", "lora_bias", "pissa", "olora"],
)
def test_an_adapter_alone_gives_pefts_logits(settings):
    saved_base()
    assert assert_imports_as(trained_adapter(**settings)).classes == NAMES


def test_an_adapter_beside_its_base_is_applied_once_to_that_base():
    config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1], num_labels=3)
    saved_base(hf.ResNetForImageClassification(config))
    adapted = trained_adapter(target_modules=["convolution"], use_dora=True)
    shutil.copytree("base", "adapter", dirs_exist_ok=True)
    shutil.rmtree("base")
    assert_imports_as(adapted)


def test_an_adapter_on_the_hub_is_taken_at_its_revision(monkeypatch):
    def download(repository, name, revision):
        assert (repository, revision) == ("owner/adapter", "v2")
        if not Path("adapter", name).exists():
            raise huggingface_hub.errors.EntryNotFoundError(name)
        return f"adapter/{name}"

    saved_base()
    adapted = trained_adapter()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert_imports_as(adapted, "hf:owner/adapter@v2")


def test_a_head_of_its_own_does_not_get_the_bases_names():
    saved_base()
    adapted = trained_adapter(outputs=2, modules_to_save=["classifier"])
    assert assert_imports_as(adapted).classes == ["output 0", "output 1"]
    config = copy.deepcopy(adapted.config)
    config.id2label = {0: "good", 1: "bad"}
    config.save_pretrained("adapter")
    assert assert_imports_as(adapted).classes == ["good", "bad"]


def test_an_adapter_from_transformers_4_has_other_names_for_its_layers():
    saved_base(hf.ViTModel(hf.ViTConfig(**tiny.VIT)))
    adapted = trained_adapter(
        outputs=4,
        target_modules=["q_proj", "v_proj"],
        alpha_pattern={"v_proj": 20},
        modules_to_save=["classifier"],
    )

    def old(name):
        name = name.replace("q_proj", "attention.query").replace("v_proj", "attention.value")
        return name.replace("layers.", "encoder.layer.")

    edit_tensors(lambda tensors: {old(name): tensor for name, tensor in tensors.items()})
    edit_settings(target_modules=["query", "value"], alpha_pattern={"value": 20})
    assert_imports_as(adapted)

    # Neither it nor its base has a head now, and a random one must not pass for theirs.
    edit_tensors(lambda tensors: {n: t for n, t in tensors.items() if "lora" in n})
    edit_settings(modules_to_save=None)
    with pytest.raises(InputError, match="no classification head"):
        imported()


def test_an_adapter_of_a_timm_network_is_applied():
    tiny.timm_classifier("base", NAMES)
    config = json.loads(Path("base/config.json").read_text())
    del config["model_args"]["num_classes"]  # which transformers gives timm itself
    Path("base/config.json").write_text(json.dumps(config))
    adapted = trained_adapter(outputs=2, target_modules=["qkv"], modules_to_save=["head"])
    assert assert_imports_as(adapted, "timm:adapter").classes == ["output 0", "output 1"]


@pytest.mark.parametrize("kind", [hf.AutoModel, hf.AutoModelForImageClassification])
@torch.no_grad()
def test_a_backbone_has_its_adapter(kind):
    saved_base()
    adapted = trained_adapter(kind=kind, target_modules=["projection"])
    backbone = backbones.create(Network(backbone="hf:adapter"), 32)
    tokens = adapted.get_base_model().base_model(backbone.standardise(BATCH)).last_hidden_state
    torch.testing.assert_close(backbone(BATCH), tokens[:, 0], atol=1e-4, rtol=0)
    assert backbone.spec["name"] == "hf:adapter"


def without(part):
    return lambda: edit_tensors(lambda old: {n: t for n, t in old.items() if part not in n})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: edit_settings(peft_type="IA3"), "applies only LoRA"),
        (lambda: edit_settings(init_lora_weights="loftq"), "init_lora_weights=loftq"),
        (
            lambda: edit_settings(layer_replication=[[0, 2]], novel=1),
            "'layer_replication', 'novel'",
        ),
        (lambda: edit_settings(r=3), "cannot be applied.*size mismatch"),
        (lambda: edit_settings(base_model_name_or_path=None), "names no plain model"),
        (lambda: edit_settings(base_model_name_or_path="./gone"), "adapter's base.*no folder"),
        (lambda: edit_tensors(lambda old: {"x" + n: t for n, t in old.items()}), "no place for"),
        (without("lora_B"), "lacks or has no use for"),
        (without("classifier"), "lacks the weights of 'classifier'"),
        (WEIGHTS.unlink, "has no weights"),
        (Path("adapter/adapter_config.json").unlink, "no adapter_config.json"),
    ],
)
def test_an_adapter_that_cannot_be_applied_is_refused(spoil, cause):
    saved_base()
    trained_adapter(modules_to_save=["classifier"])
    spoil()
    with pytest.raises(InputError, match=cause):
        imported()


def test_an_adapter_among_the_bases_own_weights_is_refused():
    saved_base()
    tiny.rewrite_weights("base", lambda old: old | {"classifier.lora_A": torch.ones(1, 24)})
    with pytest.raises(InputError, match="adapter's weights among its own"):
        imported("hf:base")
