"""cilkit's side of each comparison, and the bare loops that it is held against."""

import json
import sys
from contextlib import nullcontext, suppress

import numpy as np
import torch

from benchmarks.speed.clock import BATCH, Stopwatch, now, vectors
from cilkit import backbones, progress
from cilkit.cli import reuse_freed_memory
from cilkit.config import Network, Recipe
from cilkit.data.images import ImageSet
from cilkit.heads import Linear, Slda
from cilkit.heads.slda import SldaSettings
from cilkit.learner import Learner, Step
from cilkit.losses import wu_loss
from cilkit.methods import METHODS, Lesson
from cilkit.runtime import Runtime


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

    progress.display.set(lambda name, _: nullcontext(advance if name == "Training" else bool))
    with suppress(TimeoutError):
        METHODS[method]().learn(previous, lesson)
    return watch.rate


def _second_half(data):
    arrays = np.load(data)
    pixels, labels = torch.tensor(arrays["train_x"]), torch.tensor(arrays["train_y"])
    rows = (labels >= 50).nonzero()[: 25_000 // BATCH * BATCH, 0]
    return ImageSet.of(pixels[rows], labels[rows]), Step([str(n) for n in range(50, 100)], "lwf")


def step(data, device, steps, precision, backbone="resnet32"):
    runtime = Runtime.choose(device, precision)
    images, added = _second_half(data)
    recipe = Recipe(epochs=1000, batch_size=BATCH, optimizer="sgd", lr=0.1, shift=1 / 8)
    previous = first_model(backbone, 32, 50, runtime)
    return training_rate("lwf", previous, Lesson(added, images, recipe, runtime), steps)


def bare_step(data, device, steps, precision):
    """The same networks on one batch that is already there, with no augmentation or schedule."""
    runtime = Runtime.choose(device, precision)
    images, added = _second_half(data)
    batch, labels = (t.to(device) for t in (images[:BATCH].load(), images.labels[:BATCH]))
    teacher = first_model("resnet32", 32, 50, runtime)
    student, watch = teacher.student(added, runtime).train(), Stopwatch(steps)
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
    reuse_freed_memory()  # as the command line does
    torch.manual_seed(0)
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
