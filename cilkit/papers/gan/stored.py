"""Reading what `train-gan` and `sample` stored."""

import logging
from typing import Literal

import torch

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks.resizing import stretch
from cilkit.networks.tensors import load_tensors
from cilkit.papers.gan.networks import Generator
from cilkit.papers.learner import Learner
from cilkit.papers.training.images import ImageSet, join
from cilkit.storage.artifact import Artifact

log = logging.getLogger(__name__)

ReplayPart = Literal["replay", "validation"]  # to train on, and to choose β by
REPLAY_PARTS: tuple[ReplayPart, ...] = ("replay", "validation")


def load_generator(source: Artifact) -> Generator:
    recipe = source.manifest.run.settings
    classes = len(source.classes) if source.manifest.guided else 0
    generator = Generator(recipe["image_size"], recipe["width"], recipe["latent"], classes)
    generator.load_state_dict(load_tensors(source, "generator"))
    return generator.eval()


def view_of(generated: Artifact, side: int) -> Preprocessing:
    """How real images were shown to the generator behind this generator or replay set."""
    settings = generated.manifest.run.settings
    return Preprocessing.square(side).with_options(settings.get("fit"), settings.get("pixel_range"))


def warn_of_other_view(generated: Artifact, model: Preprocessing) -> None:
    """Not an error, since the images to train the generator again may be gone."""
    theirs = view_of(generated, model.size[0])
    # With no --fit on either side, a backbone's own squashing has always been given crops.
    same_fit = theirs.fit == model.fit or theirs.effective_fit == model.effective_fit
    if not same_fit or theirs.pixel_range != model.pixel_range:
        log.warning(
            "%s was made with %s, and the model takes %s, so its images are unlike those that the "
            "model learnt. Give train-gan the model's flags.",
            generated.path,
            _as_flags(theirs),
            _as_flags(model),
        )


def _as_flags(preprocessing: Preprocessing) -> str:
    flags = f"--fit {preprocessing.effective_fit}"
    if preprocessing.pixel_range:
        low, high = preprocessing.pixel_range
        flags += f" --pixel-range {low}-{high}"
    return flags


def is_starved(replays: list[Artifact]) -> bool:
    """Whether most of these replay sets' classes had too few samples above θ."""
    starved = sum(len(replay.manifest.run.metrics["starved"]) for replay in replays)
    return 2 * starved > sum(len(replay.classes) for replay in replays)


def load_replay(replays: list[Artifact], part: ReplayPart, learner: Learner) -> ImageSet | None:
    """That part of all the replay sets, with the learner's labels and at its size."""
    preprocessing = learner.backbone.preprocessing
    if not replays or preprocessing is None:
        return None
    label_of = {name: label for label, name in enumerate(learner.classes)}

    def load(replay: Artifact) -> ImageSet:
        warn_of_other_view(replay, preprocessing)
        stored = load_tensors(replay, part)
        labels = torch.tensor([label_of[name] for name in replay.classes])[stored["labels"]]
        return ImageSet(
            read=lambda rows: stretch(stored["images"][rows], preprocessing.size),
            rows=torch.arange(len(labels)),
            labels=labels,
        )

    return join(*map(load, replays))
