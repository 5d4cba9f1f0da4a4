"""Helpers that the tests share. conftest.py has the fixtures."""

import io
import json
import os
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from cilkit.cli import main
from cilkit.settings.backbones import ALIASES

REPOSITORY = Path(__file__).parent.parent
COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 30),
    "blue": (30, 30, 220),
    "yellow": (220, 220, 30),
    "cyan": (30, 220, 220),
    "purple": (200, 30, 200),
}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def attempt(arguments):
    """Run a command in this process, whatever its exit code."""
    out = io.StringIO()
    err = io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stopped:
        main(arguments)
    return Result(stopped.value.code, out.getvalue(), err.getvalue())


def cilkit(command, *more, code=0):
    """Run a command in this process. Words in `command` are split; those in `more` are not."""
    result = attempt([*command.split(), *map(str, more)])
    assert result.code == code, result.err
    return result


def refused(command, *more):
    """The message of a command that must exit 2 and print no result."""
    result = cilkit(command, *more, code=2)
    assert result.out == ""
    return result.err


def manifest(path):
    return json.loads((Path(path) / "manifest.json").read_bytes())


def top1(model, data="digits"):
    return cilkit(f"eval --json --model {model} --data {data}").json["top1"]


def paint(path, colour, seed, side=24):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).normal(0, 25, (side, side, 3))
    Image.fromarray((noise + colour).clip(0, 255).astype(np.uint8)).save(path)


def photo_tree(folder, names=COLOURS, count=8, seed=0):
    """Class folders of noisy colour patches."""
    for name in names:
        for index in range(count):
            paint(Path(folder, name, f"{index}.png"), COLOURS[name], [seed, index, *COLOURS[name]])
    return Path(folder)


def write_trays(folder, names, count, seed=0, colours=COLOURS):
    """Grey scenes with a square of each class, and Pascal VOC's files beside them."""
    Path(folder).mkdir(parents=True)
    for index in range(count):
        random = np.random.default_rng([seed, index])
        pixels, objects = np.full((64, 40 * len(names), 3), 128.0), ""
        for name, place in zip(names, random.permutation(len(names)), strict=True):
            left, top = 40 * place + random.integers(2, 12), random.integers(2, 36)
            pixels[top : top + 26, left : left + 26] = colours[name]
            edges = {"xmin": left + 1, "ymin": top + 1, "xmax": left + 26, "ymax": top + 26}
            box = "".join(f"<{edge}>{value}</{edge}>" for edge, value in edges.items())
            objects += f"<object><name>{name}</name><bndbox>{box}</bndbox></object>"
        pixels += random.normal(0, 25, pixels.shape)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(Path(folder, f"{index}.png"))
        Path(folder, f"{index}.xml").write_text(f"<annotation>{objects}</annotation>")


def write_blurred(folder, names, count, seed):
    """Class folders of wide photos, whose middle square is often nearer to another's colour."""
    random = np.random.default_rng(seed)
    for name in names:
        Path(folder, name).mkdir(parents=True)
        for index in range(count):
            pixels = random.normal(COLOURS[name], 25, (24, 168, 3))
            pixels[:, 72:96] = random.normal(64 + np.array(COLOURS[name]) / 2, 48)
            photo = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
            photo.save(Path(folder, name, f"{index}.png"))


def write_cifar(root):
    """Two images of noise for each of 100 classes, in CIFAR-100's binary files."""
    folder = root / "cifar-100-binary"
    labels = np.tile(np.arange(100), 2)
    folder.mkdir()
    pixels = np.random.default_rng(0).integers(256, size=(200, 3072))
    for split in ("train", "test"):
        np.column_stack([labels, labels, pixels]).astype(np.uint8).tofile(folder / f"{split}.bin")
    (folder / "fine_label_names.txt").write_text("\n".join(f"c{i}" for i in range(100)))


@contextmanager
def eager_anchor():
    """Options with which anchor trains its plastic network on the smallest of steps."""
    with mock.patch("cilkit.papers.methods.anchor.method._FEWEST_CLASSES_TO_TRAIN", 2):
        Path("eager.yaml").write_text("train_from: 2")
        yield "--config eager.yaml"


def standing_for(checkpoints):
    """A context in which each backbone alias stands for this checkpoint of two blocks."""
    aliases = {}
    for name, checkpoint in checkpoints.items():
        readouts = [
            replace(readout, block=readout.block and (2 if readout.block == 12 else 1))
            for readout in ALIASES[name].readouts
        ]
        aliases[name] = replace(ALIASES[name], checkpoint=checkpoint, readouts=tuple(readouts))
    return mock.patch.dict(ALIASES, aliases)


def undrawn_figures():
    """A context in which matplotlib saves empty files: drawing takes most of a small run's time."""
    return mock.patch("matplotlib.figure.Figure.savefig")


def blobs(seed, classes=4, width=6, count=120):
    """Overlapping, correlated Gaussian classes of uneven size, all present."""
    random = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), random.integers(classes, size=count - classes)])
    random.shuffle(labels)
    noise = random.normal(size=(count, width)) @ random.normal(size=(width, width))
    features = noise + 3 * random.normal(size=(classes, width))[labels] + 5
    return torch.tensor(features), torch.tensor(labels)


def save_vectors(path, features, labels, names="abcdefgh"):
    np.savez(path, x=np.asarray(features), y=[names[label] for label in labels])
    return path


def tiny_timm(folder):
    """A one-layer vision transformer, saved as timm saves a pretrained model."""
    import timm  # it takes seconds, which most test files can do without

    name = "vit_tiny_patch16_224"
    arguments = {"embed_dim": 12, "depth": 1, "img_size": 32}
    model = timm.create_model(name, **arguments)
    config = {**model.pretrained_cfg, "input_size": [3, 32, 32], "mean": [0.1, 0.2, 0.3]}
    stored = {"architecture": name, "model_args": arguments, "pretrained_cfg": config}
    Path(folder).mkdir()
    save_file(model.state_dict(), Path(folder, "model.safetensors"))
    Path(folder, "config.json").write_text(json.dumps(stored))
    return f"timm:{folder}"


def tiny_hf(kind):
    """A very small model of this family and its image processor, also saved in `local`."""
    import transformers  # it takes seconds, which most test files can do without

    small = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    small |= {"intermediate_size": 8, "image_size": 32, "patch_size": 8}
    if kind == "vit":  # a classification checkpoint, which has no pooler
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**small))
        processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    elif kind == "clip":
        text = {**small, "vocab_size": 9}
        model = transformers.CLIPModel(
            transformers.CLIPConfig(vision_config=small, text_config=text)
        )
        processor = transformers.CLIPImageProcessor(size={"shortest_edge": 36}, crop_size=32)
    elif kind == "dinov2":  # like the default, it takes images smaller than it was made for
        model = transformers.Dinov2Model(transformers.Dinov2Config(**small | {"image_size": 48}))
        processor = transformers.BitImageProcessor(size={"shortest_edge": 36}, crop_size=32)
    else:
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1])
        model = transformers.ResNetForImageClassification(config)
        processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8)
    model.save_pretrained("local")
    processor.save_pretrained("local")
    return model.eval(), processor


def real_data(name):
    root = os.environ.get("CILKIT_DATA")
    if not root or not Path(root, name).exists():
        pytest.skip(f"$CILKIT_DATA has no {name}")
    return Path(root, name)


def growing_data(**counts):
    """A file with the first few vectors of these classes, so that a larger one has grown."""
    rows = [
        np.random.default_rng(list(name.encode())).normal(size=(count, 6)) + ord(name[0]) % 7
        for name, count in counts.items()
    ]
    path = "-".join(f"{name}{count}" for name, count in counts.items()) + ".npz"
    np.savez(path, x=np.concatenate(rows), y=np.repeat(list(counts), list(counts.values())))
    return f"--data {path}"
