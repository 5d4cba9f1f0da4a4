"""cilkit's side of each comparison, and the bare loops that it is held against."""

import io
from contextlib import nullcontext, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from benchmarks.speed.clock import BATCH, Stopwatch, now, serve, vectors
from cilkit import api, progress
from cilkit.cli import app
from cilkit.data import decoding
from cilkit.data.folders import find_images
from cilkit.networks import backbones
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.linear import Linear
from cilkit.papers.heads.slda import Slda, SldaSettings
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods import METHODS
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.training import loop
from cilkit.papers.training.images import ImageSet, file_reader
from cilkit.papers.training.losses import wu_loss
from cilkit.settings.schemas import Network, Recipe


def first_model(backbone, side, classes, runtime):
    network = backbones.create(Network(backbone=backbone, image_size=side), side)
    blank = Learner(network, Linear(network.width))
    return blank.student(Step([str(label) for label in range(classes)], "base"), runtime).eval()


def training_rate(method, previous, lesson, steps):
    """Images a second in the ordinary training loop, read from its progress."""
    watch = Stopwatch(steps)

    def advance(images):
        if watch.tick(images):
            raise TimeoutError

    def display(description, total):
        return nullcontext(advance if description == "Training" else lambda images: None)

    token = progress.display.set(display)
    with suppress(TimeoutError):
        METHODS[method]().learn(previous, lesson)
    progress.display.reset(token)
    return watch.rate


@cache
def _second_half(data):
    arrays = np.load(data)
    pixels = torch.tensor(arrays["train_x"])
    labels = torch.tensor(arrays["train_y"])
    rows = (labels >= 50).nonzero()[: 25_000 // BATCH * BATCH, 0]
    return ImageSet.of(pixels[rows], labels[rows]), Step([str(n) for n in range(50, 100)], "lwf")


def step(data, device, steps, precision, backbone="resnet32", graphs=True):
    runtime = Runtime.choose(device, precision)
    images, added = _second_half(data)
    recipe = Recipe(epochs=1000, batch_size=BATCH, optimizer="sgd", lr=0.1, shift=1 / 8)
    previous = first_model(backbone, 32, 50, runtime)
    with nullcontext() if graphs else mock.patch.object(loop, "LARGEST_SIDE", 0):
        return training_rate("lwf", previous, Lesson(added, images, recipe, runtime), steps)


def bare_step(data, device, steps, precision):
    """The same networks on one batch that is already there, with no augmentation or schedule."""
    runtime = Runtime.choose(device, precision)
    images, added = _second_half(data)
    batch = images[:BATCH].load().to(device)
    labels = images.labels[:BATCH].to(device)
    teacher = first_model("resnet32", 32, 50, runtime)
    student = teacher.student(added, runtime).train()
    watch = Stopwatch(steps)
    optimizer = torch.optim.SGD(student.parameters(), 0.1, 0.9, weight_decay=2e-4)
    while not watch.tick(BATCH):
        with runtime.autocast():
            with torch.no_grad():
                old = teacher.logits(batch)
            loss = wu_loss(student.logits(batch), labels, old, 0.5, 2)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return watch.rate


def learning(device, backbone, method, classes, photos, side=224, batch=256):
    """Training at the size of the papers' largest settings, from memory or from JPEG files."""
    runtime = Runtime.choose(device)
    previous = first_model(backbone, side, classes, runtime)
    labels = torch.arange(40 * batch) % classes + classes
    if photos:
        paths = find_images(Path(photos))
        read = file_reader(paths, previous.backbone.preprocessing)
        images = ImageSet(read, torch.arange(len(labels)) % len(paths), labels)
    else:
        pixels = torch.randint(256, (len(labels), 3, side, side), dtype=torch.uint8, device=device)
        images = ImageSet.of(pixels, labels.to(device))
    added = Step([str(label) for label in range(classes, 2 * classes)], method)
    recipe = Recipe(epochs=1000, batch_size=batch, optimizer="sgd", lr=0.01)
    with mock.patch.object(Runtime, "spare_bytes", return_value=0):  # such a set would not fit
        return training_rate(method, previous, Lesson(added, images, recipe, runtime), 16)


def live_rate(device, model, count, folder):
    """Images a second through a loaded model: a folder's, or else ones that need no decoding."""
    loaded = api.load(model, device=device)
    if folder:
        images = find_images(Path(folder))[:count]
        run = loaded.predict
    else:
        shape = (count, *loaded.extractor.preprocessing.size, 3)
        images = torch.randint(256, shape, dtype=torch.uint8).numpy()
        run = loaded.extractor.embed
    run(images[:2])
    start = now()
    run(images)
    return count / (now() - start)


def command(device, words):
    """Seconds for a command in this process, with none of its files checked before."""
    decoding._examine_version.cache_clear()
    start = now()
    with redirect_stdout(io.StringIO()):
        app([*words.split(), "--device", device], standalone_mode=False)
    return now() - start


def slda(device, count, batch, covariance):
    features, labels = vectors(count, device)
    head = Slda(features.shape[1], SldaSettings(covariance=covariance)).to(device)
    pairs = list(zip(features.split(batch), labels.split(batch), strict=True))
    for _ in range(2):  # the first pass warms up
        start = now()
        for pair in pairs:
            head.update(*pair)
    return count / (now() - start)


if __name__ == "__main__":
    serve(globals())
