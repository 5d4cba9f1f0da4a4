"""Taking in a classifier, with its own library as the oracle."""

import argparse
import json
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import tiny_checkpoints as tiny
import torch
import torchvision
import transformers as hf
from PIL import Image
from support import cilkit, manifest, photo_tree, refused

from cilkit import api
from cilkit.networks.classifiers import from_timm
from cilkit.networks.classifiers.weights_files import WeightsFile

NAMES = ["cat", "dog", "fox"]
LABELS = {"id2label": dict(enumerate(NAMES))}


@pytest.fixture
def photo():
    """Smooth, so that two libraries' filters agree on it."""
    coarse = np.random.default_rng(0).integers(256, size=(3, 3, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((120, 80), Image.Resampling.BILINEAR)


def probabilities(model, photo):
    loaded = api.load(model)
    [answer] = loaded.predict(photo, top=len(loaded.classes))
    by_name = {candidate.label: candidate.confidence for candidate in answer.top}
    return torch.tensor([by_name[name] for name in loaded.classes])


def assert_answers_as(model, photo, logits):
    expected = logits.detach().flatten().softmax(0)
    assert expected.max() - expected.min() > 0.05
    torch.testing.assert_close(probabilities(model, photo), expected, atol=0.01, rtol=0)


def edit_config(folder, **changes):
    file = Path(folder, "config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def hf_vit():
    return hf.ViTForImageClassification(hf.ViTConfig(**tiny.VIT, **LABELS))


def save_hf(model):
    processor = hf.ViTImageProcessor(size=tiny.SQUARE, **tiny.IMAGENET)
    tiny.randomised(model).save_pretrained("theirs")
    processor.save_pretrained("theirs")
    return processor


@pytest.mark.parametrize(
    "make",
    [
        hf_vit,
        # These two pool in ways that their bare models do not.
        lambda: hf.Dinov2ForImageClassification(hf.Dinov2Config(**tiny.VIT, **LABELS)),
        lambda: hf.SiglipForImageClassification(hf.SiglipConfig(**tiny.TOWERS, **LABELS)),
        lambda: hf.ResNetForImageClassification(
            hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1], **LABELS)
        ),
    ],
    ids=["vit", "dinov2", "siglip", "resnet"],
)
def test_a_transformers_classifier_answers_as_before_and_goes_back(make, photo):
    model = make()
    processor = save_hf(model)
    result = cilkit("import hf:theirs --out ours --json").json
    assert result["classes"] == NAMES
    assert_answers_as("ours", photo, model(**processor(photo, return_tensors="pt")).logits)

    cilkit("export --model ours --format transformers --out back")
    back = hf.AutoModelForImageClassification.from_pretrained("back")
    assert type(back) is type(model)
    pixels = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(back(pixels).logits, model(pixels).logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize("library", ["timm", "hf"])
def test_a_timm_folder_answers_as_before(library, photo):
    tiny.timm_classifier("theirs", NAMES)
    model = timm.create_model("local-dir:theirs", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    result = cilkit(f"import {library}:theirs --out ours --json")
    assert result.json["classes"] == NAMES
    assert "Preprocessing: --image-size 32" in result.err
    assert_answers_as("ours", photo, model(transform(photo)[None]))


def test_a_timm_network_that_transformers_saved_answers_as_before(photo):
    tiny.timm_classifier("first", NAMES)
    edit_config("first", model_args={"embed_dim": 12, "depth": 1, "img_size": 32})
    model = hf.AutoModelForImageClassification.from_pretrained("first")
    model.save_pretrained("theirs")
    assert cilkit("import hf:theirs --out ours --json").json["classes"] == NAMES
    processor = hf.AutoImageProcessor.from_pretrained("first")
    assert_answers_as("ours", photo, model(**processor(photo, return_tensors="pt")).logits)


def test_the_weights_file_of_a_vit_needs_its_size(photo):
    network = tiny.randomised(timm.create_model("test_vit", num_classes=3, img_size=32))
    torch.save(network.state_dict(), "weights.pth")
    assert "--image-size" in refused("import timm:test_vit --weights weights.pth")
    cilkit(f"import timm:test_vit --weights weights.pth {PLAIN_VIEW} --out ours")
    assert_answers_as("ours", photo, network(plain_pixels(photo, 32, 0.4, 0.3)))


def timm_network():
    return tiny.randomised(timm.create_model("test_resnet", num_classes=3))


def prefixed(state, prefix):
    return OrderedDict((prefix + name, tensor) for name, tensor in state.items())


def plain_pixels(photo, side, mean=0.5, std=0.5):
    resized = photo.resize((side, side), Image.Resampling.BILINEAR)
    return (torchvision.transforms.functional.to_tensor(resized)[None] - mean) / std


PLAIN_VIEW = "--image-size 32 --fit squash --interpolation bilinear --mean 0.4 --std 0.3"
SAVES = {
    "safetensors": safetensors.torch.save_file,
    "bare": torch.save,
    "half": lambda state, file: torch.save({k: v.half() for k, v in state.items()}, file),
    "ddp": lambda state, file: torch.save({"model": prefixed(state, "module._orig_mod.")}, file),
    "lightning": lambda state, file: torch.save(
        {
            "state_dict": {**prefixed(state, "model.net."), "loss.weight": torch.ones(3)},
            "best": np.float64(0.9),
        },
        file,
    ),
    "dropout": lambda state, file: torch.save(
        {name.replace("fc.", "fc.1."): tensor for name, tensor in state.items()}, file
    ),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_a_weights_file_is_read_as_scripts_save_it(save, photo):
    network = timm_network()
    save(network.state_dict(), "weights.bin")
    Path("names.txt").write_bytes("\ufeffcat\r\ndog \r\nfox\r\n\r\n".encode())
    command = f"import timm:test_resnet --weights weights.bin --names names.txt {PLAIN_VIEW}"
    result = cilkit(f"{command} --out ours --json")
    assert result.json["classes"] == NAMES
    assert "assumes" not in result.err
    assert_answers_as("ours", photo, network(plain_pixels(photo, 32, 0.4, 0.3)))


def test_a_guess_is_said_and_a_scripts_own_arguments_are_no_guess():
    state = timm_network().state_dict()
    torch.save(state, "bare.pth")
    said = cilkit("import timm:test_resnet --weights bare.pth --out guessed").err
    assert "does not record its preprocessing" in said and "--image-size 160" in said
    assert "called 'output 0' to 'output 2'" in said

    arguments = argparse.Namespace(img_size=48, mean=[0.1] * 3, std=[0.2] * 3, output=Path("x"))
    classes = {"fox": 2, "cat": 0, "dog": 1}
    torch.save({"state_dict": state, "args": arguments, "class_to_idx": classes}, "last.pth.tar")
    said = cilkit("import timm:test_resnet --weights last.pth.tar --out known").err
    assert "Warning" not in said
    stored = manifest("known")
    assert stored["classes"] == NAMES
    assert stored["preprocessing"]["size"] == [48, 48]
    assert stored["preprocessing"]["mean"] == [0.1] * 3


def test_the_network_is_built_as_timms_script_built_it(photo):
    changes = {"act_layer": "silu", "global_pool": "max"}
    network = tiny.randomised(timm.create_model("test_resnet", num_classes=3, **changes))
    own = {"act_layer": "silu", "pretrained_cfg_overlay": {"file": "start.pth"}}
    arguments = {"model": "test_resnet", "gp": "max", "model_kwargs": own}
    names = {2: "fox", 0: "cat", 1: "dog"}
    torch.save({"state_dict": network.state_dict(), "args": arguments, "names": names}, "last.pth")
    result = cilkit(f"import timm:test_resnet --weights last.pth {PLAIN_VIEW} --out ours --json")
    assert result.json["classes"] == NAMES
    assert_answers_as("ours", photo, network(plain_pixels(photo, 32, 0.4, 0.3)))


def test_a_scripts_architecture_and_task_are_heeded():
    def saved(**arguments):
        torch.save({"state_dict": timm_network().state_dict(), "args": arguments}, "last.pth")
        return "import timm:test_resnet --weights last.pth"

    assert "trained as resnet18" in cilkit(saved(model="resnet18")).err
    assert "multi-label" in refused(saved(task="multilabel"))
    tagged = WeightsFile(Path("last.pth"), {}, {}, {"model": "resnet18.tv_in1k"})
    assert from_timm._as_trained("resnet18", tagged) == "resnet18.tv_in1k"


def test_names_in_a_doubtful_order_do_not_pass_in_silence():
    tiny.timm_classifier("theirs", ["dog", "cat", "fox"])
    Path("names.txt").write_text("cat\ndog\nfox\n")
    assert "'cat', 'dog' to other outputs" in cilkit("import timm:theirs --names names.txt").err
    for names in (set(NAMES), dict(enumerate(NAMES))):
        with pytest.raises(api.InputError, match="as a list"):
            api.import_classifier("timm:theirs", names=names)


def test_names_are_found_where_older_timm_kept_them():
    tiny.timm_classifier("theirs", NAMES)
    saved = json.loads(Path("theirs/config.json").read_text())
    saved["pretrained_cfg"]["label_names"] = saved.pop("label_names")
    Path("theirs/config.json").write_text(json.dumps(saved))
    assert cilkit("import timm:theirs --json").json["classes"] == NAMES


def test_a_torchvision_network_answers_as_before(photo):
    network = torchvision.models.shufflenet_v2_x0_5(num_classes=3)
    for layer in network.modules():
        layer.momentum = 1  # so that the norms suit these weights after one batch
    network(plain_pixels(photo, 32, 0.4, 0.3) + torch.randn(16, 3, 32, 32) / 2)
    network.fc.weight.data *= 3
    script = {"interpolation": "bicubic"}
    torch.save({"model": network.eval().state_dict(), "args": script}, "weights.pth")
    view = {"image_size": 32, "fit": "squash", "mean": 0.4, "std": 0.3}
    model = api.import_classifier(
        "torchvision:shufflenet_v2_x0_5", weights="weights.pth", names=NAMES, settings=view
    )
    assert manifest(model)["preprocessing"]["interpolation"] == "bicubic"
    photo = photo.resize((32, 32))
    assert_answers_as(model, photo, network(plain_pixels(photo, 32, 0.4, 0.3)))
    assert "no plain classifier" in refused("export --format timm --model", model)
    assert "Unknown backbone" in refused("learn --data digits --backbone torchvision:resnet18")


def test_a_transformers_head_is_counted_by_its_weights_and_named_by_either_map(photo):
    model = hf.ViTForImageClassification(hf.ViTConfig(**tiny.VIT, num_labels=6))
    processor = save_hf(model)
    edit_config("theirs", id2label=None, label2id={"fox": "2", "cat": "0", "dog": "1"})
    assert "say which: --outputs 0-2" in refused("import hf:theirs")
    assert cilkit("import hf:theirs --outputs 5,1-2 --out ours --json").json["classes"] == NAMES
    logits = model(**processor(photo, return_tensors="pt")).logits
    assert_answers_as("ours", photo, logits[:, [5, 1, 2]])

    edit_config("theirs", id2label=dict(enumerate(NAMES[::-1])))
    assert "label2id calls output 0 'cat', and id2label" in refused("import hf:theirs")


def test_a_folders_torch_file_may_have_any_pickle_protocol(photo):
    model = hf_vit()
    processor = save_hf(model)
    weights = Path("theirs/model.safetensors")
    torch.save(safetensors.torch.load_file(weights), "theirs/pytorch_model.bin", pickle_protocol=5)
    weights.unlink()
    cilkit("import hf:theirs --out ours")
    assert_answers_as("ours", photo, model(**processor(photo, return_tensors="pt")).logits)


def test_outputs_without_names_never_meet_folders_named_by_number():
    torch.save(timm_network().state_dict(), "weights.pth")
    command = f"import timm:test_resnet --weights weights.pth {PLAIN_VIEW}"
    photo_tree("photos", ["red", "blue"], 2)
    Path("photos/red").rename("photos/1")
    Path("photos/blue").rename("photos/2")
    cilkit(f"{command} --out ours")
    for meeting in (command, "learn --model ours", "eval --model ours"):
        assert "outputs have no names" in refused(f"{meeting} --data photos")
    with pytest.raises(api.InputError, match="outputs have no names"):
        api.load("ours").learn([next(Path("photos/1").iterdir())], "1")
    Path("names.txt").write_text("1\n10\n2\n")
    assert "Measured 2 of its 3" in cilkit(f"{command} --names names.txt --data photos").err


def test_a_timm_network_for_grey_images_answers_learns_and_goes_back(photo):
    network = tiny.randomised(timm.create_model("test_resnet", num_classes=3, in_chans=1))
    torch.save(network.state_dict(), "weights.pth")
    command = f"import timm:test_resnet --weights weights.pth {PLAIN_VIEW}"
    assert "Give one number" in refused(f"{command} --mean 0.1,0.2,0.3")
    cilkit(f"{command} --out ours")
    pixels = plain_pixels(photo.convert("L"), 32, 0.4, 0.3)
    assert_answers_as("ours", photo, network(pixels))

    photo_tree("photos", ["red"], 5)
    cilkit("learn --model ours --data photos --out both")
    cilkit("export --model both --format timm --out back")
    back = timm.create_model("local-dir:back", pretrained=True).eval()
    torch.testing.assert_close(back(pixels)[:, :3], network(pixels), atol=1e-4, rtol=0)
    cilkit("import timm:back --out again")
    assert_answers_as("again", photo, back(pixels))


def test_a_transformers_network_for_grey_images_answers_and_goes_back(photo):
    model = hf.ViTForImageClassification(hf.ViTConfig(**tiny.VIT, **LABELS, num_channels=1))
    tiny.randomised(model).save_pretrained("theirs")
    processor = hf.ViTImageProcessor(size=tiny.SQUARE, image_mean=[0.4], image_std=[0.3])
    processor.save_pretrained("theirs")
    cilkit("import hf:theirs --out ours")
    logits = model(**processor(photo.convert("L"), return_tensors="pt")).logits
    assert_answers_as("ours", photo, logits)
    cilkit("export --model ours --format transformers --out back")
    cilkit("import hf:back --out again")
    assert_answers_as("again", photo, logits)


def test_equal_names_are_told_apart():
    tiny.timm_classifier("theirs", ["crane", "crane (0)", "crane", "owl"])
    result = cilkit("import timm:theirs --json")
    assert result.json["classes"] == ["crane (0) (0)", "crane (0)", "crane (2)", "owl"]
    assert "share a name" in result.err


def test_logits_that_differ_from_the_librarys_are_refused(monkeypatch):
    tiny.timm_classifier("theirs", NAMES)
    monkeypatch.setattr(from_timm.timm_models.Timm, "embed", lambda self, x: self.network(-x))
    assert "do not come from one linear layer" in refused("import timm:theirs --out ours")
    assert not Path("ours").exists()


def test_a_transformers_checkpoint_that_is_no_plain_classifier_is_refused():
    save_hf(hf.ViTModel(hf.ViTConfig(**tiny.VIT)))
    assert "no classification head" in refused("import hf:theirs")

    save_hf(hf_vit())
    assert "write hf:FOLDER" in refused("import hf:theirs --weights theirs/model.safetensors")
    Path("two.txt").write_text("cat\ndog\n")
    assert "has 2 names, and hf:theirs has 3 outputs" in refused("import hf:theirs --names two.txt")
    Path("gap.txt").write_text("cat\n\nfox\n")
    assert "empty name in place 2" in refused("import hf:theirs --names gap.txt")

    Path("theirs/preprocessor_config.json").unlink()
    assert "--image-size, --mean and --std" in refused("import hf:theirs")
    cilkit(f"import hf:theirs {PLAIN_VIEW}")
    edit_config("theirs", problem_type="multi_label_classification")
    assert "multi-label" in refused("import hf:theirs")
    edit_config("theirs", problem_type=None, model_type="own", auto_map={"AutoConfig": "own.Own"})
    assert "needs its own code" in refused("import hf:theirs")


class RunsCode:
    def __reduce__(self):
        return Path.touch, (Path("code-ran"),)


def test_a_file_that_cannot_be_used_is_refused():
    def message(content, architecture="timm:test_resnet"):
        torch.save(content, "weights.pth")
        return refused(f"import {architecture} --weights weights.pth --out ours")

    state = timm_network().state_dict()
    body = {name: tensor for name, tensor in state.items() if not name.startswith("fc.")}
    assert "needs code to load" in message({"model": state, "extra": RunsCode()})
    assert not Path("code-ran").exists()
    assert "no classification head" in message(body)
    assert "no place for 'layer9.weight'" in message({**state, "layer9.weight": torch.ones(1)})
    assert "does not fit" in message(state, "timm:test_convnext")
    two_layers = {"fc.0.weight": torch.ones(4, 96), "fc.2.weight": torch.ones(3, 4)}
    assert "several layers" in message(body | two_layers)
    own_head = prefixed(state, "backbone.") | {"head.weight": torch.ones(2, 3)}
    assert "layers outside the network" in message(own_head)
    assert "LoRA adapter" in message(state | {"fc.lora_A.weight": torch.ones(1, 96)})
    assert "of 4 channels" in message(timm.create_model("test_resnet", in_chans=4).state_dict())
    assert "single output" in message(body | {"fc.weight": state["fc.weight"][:1]})
    assert "not finite" in message(state | {"fc.bias": torch.full((3,), torch.nan)})
    assert "holds no state dict" in message({"epoch": 3})
    assert "Did you mean 'resnet18'" in message(state, "torchvision:resent18")
    Path("weights.pth").write_text("<html>")
    assert "not a whole" in refused("import timm:test_resnet --weights weights.pth")
    assert not Path("ours").exists()


def test_a_source_that_cannot_be_used_is_refused():
    assert "Write hf: or timm:" in refused("import model.pth")
    assert "Add --weights" in refused("import torchvision:resnet18")
    assert "no folder" in refused("import hf:./missing")
    tiny.timm_classifier("theirs", NAMES)
    assert "mean cannot be" in refused("import timm:theirs --mean 124,116,104")
    photo_tree("photos", ["red"], 2)
    assert "has no 'red'" in refused("import timm:theirs --data photos")
    tiny.rewrite_weights("theirs", lambda old: {k: v for k, v in old.items() if "head" not in k})
    assert "no classification head" in refused("import timm:theirs")
