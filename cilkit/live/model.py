"""The public `Model`. Its examples follow on from those of `cilkit.api`."""

import copy
import threading
from collections.abc import Iterator
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cilkit.errors import InputError
from cilkit.features.engine import mixing_refusal
from cilkit.features.inputs import Inputs
from cilkit.jobs.predict import Predictor
from cilkit.live.arguments import Images, Labels, as_names, as_sources, one_name_each
from cilkit.live.embeddings import Embeddings
from cilkit.live.memory import LIVE_SOURCE, Memory
from cilkit.live.saving import Snapshot
from cilkit.model import look_alikes
from cilkit.model.predictions import Prediction
from cilkit.networks.runtime import gpu_settings
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.stages.backbone_choice import would_mix_precisions
from cilkit.papers.store import load_history
from cilkit.papers.training.health import weak_classes
from cilkit.papers.training.passes import FeatureBatch, extract
from cilkit.storage.destination import Destination
from cilkit.storage.manifest import DataRecord
from cilkit.storage.steps import listed


class Model:
    """A model in memory, which answers and learns. `load` and `new` make one.

    An image is a path, an image file's bytes, a PIL image or a uint8 array in RGB order. Each
    method takes one or several, or what `embed` returned. Several threads may use one model at
    once.

    >>> model = api.load("shop-v2")
    >>> [answer.label for answer in model.predict(["photo.jpg", "checks/weed/0.png"])]
    ['rose', 'weed']
    """

    def __init__(self, predictor: Predictor, keeps_history: bool = True) -> None:
        self._predictor = predictor
        self._saved = predictor.artifact  # the last version on disk, whose files the next shares
        data = self._saved.data if self._saved else DataRecord(keeps_history=keeps_history)
        history = load_history(self._saved) if self._saved else None
        self._memory = Memory(predictor.learner, data, history)
        self._mixes_precisions = would_mix_precisions(self._saved, predictor.learner)
        self._backbone_lock = threading.Lock()
        self._memory_lock = threading.Lock()
        self._saving_lock = threading.Lock()

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of the model's outputs."""
        with self._memory_lock:
            return self._memory.learner.classes

    @property
    def counts(self) -> dict[str, int | None]:
        """How many images each class has learnt from, or None where the model does not say."""
        with self._memory_lock:
            classes = self._memory.learner.classes
            counts = self._memory.learner.head.state_dict().get("statistics.counts")
            if counts is None:
                return dict.fromkeys(classes)
            return dict(zip(classes, counts.tolist(), strict=True))

    @property
    def can_learn(self) -> bool:
        """Whether `learn` and `save` work, which they do unless the network must be trained."""
        return self._memory.can_learn and not self._mixes_precisions

    @gpu_settings.restored()
    def predict(
        self,
        images: Images,
        *,
        top: int = 5,
        reject: bool = False,
        threshold: float | None = None,
        skip_bad: bool = False,
    ) -> list[Prediction]:
        """Name the class of each image.

        Args:
            images: One image or several. A folder stands for the images in it.
            top: How many of the likeliest classes each prediction lists.
            reject: Answer "unknown" for an image of no class that was taught.
            threshold: Reject below this familiarity, instead of the model's own.
            skip_bad: Leave out unreadable files, instead of raising `InputError`.

        Returns:
            A prediction for each image, in order.

        >>> [answer] = api.load("shop-v2").predict("photo.jpg", top=2)
        >>> answer.path, answer.label, answer.rejected
        ('photo.jpg', 'rose', False)
        >>> len(answer.top), answer.top[0].label
        (2, 'rose')
        """
        sources = as_sources(images)

        def line() -> float | None:
            if reject:
                self._memory.update_reject_line()
            return self._predictor.line_for(top, reject, threshold)

        with self._memory_lock:
            line()  # so that a wrong request fails before any image is read
        if not len(sources):
            return []
        inputs = self._inputs(sources, skip_bad)
        predictions = []
        for batch in self._features(inputs):
            with self._memory_lock:
                names = inputs.names[batch.positions]
                predictions += self._predictor.answers(batch.features, names, top, line())
        return predictions

    @gpu_settings.restored()
    def embed(self, images: Images) -> Embeddings:
        """The features of each image, as the model sees it.

        Args:
            images: One image or several. A folder stands for the images in it.

        Returns:
            A float32 array with a row for each image, which the other methods take too.

        >>> len(api.load("shop-v2").embed(["photo.jpg", "checks/weed/0.png"]))
        2
        """
        features, ids = self._embedded(images)
        with self._backbone_lock:
            backbone = self._maker_of_features()
        return Embeddings(features.cpu().numpy(), ids, backbone)

    @gpu_settings.restored()
    def group(self, images: Images) -> list[int]:
        """Put look-alikes together, as `predict --sort-into` does with strangers.

        Args:
            images: Several images, usually of classes that it does not know.

        Returns:
            Each image's group. They count from 0, and the largest comes first.

        >>> photos = ["checks/aster/0.png", "autumn/weed/0.png", "checks/weed/0.png"]
        >>> api.load("learnt-v1").group(photos)
        [1, 0, 0]
        """
        features, _ = self._embedded(images)
        with self._memory_lock:
            statistics = copy.deepcopy(self._memory.learner.head.exact_statistics)
        return look_alikes.group(statistics, features)

    @gpu_settings.restored()
    def learn(self, images: Images, labels: Labels) -> int:
        """Learn these images at once. One that it has learnt before is skipped.

        Args:
            images: One image or several. A folder stands for the images in it.
            labels: The name of their class, which may be new, or a name for each.

        Returns:
            How many of them were new.

        >>> model = api.load("learnt-v1")
        >>> model.learn("checks/weed/0.png", "weed"), model.learn("checks/weed/0.png", "weed")
        (1, 0)
        >>> model.predict("autumn/weed/0.png")[0].label
        'weed'
        """
        self._check_can_learn()
        names = as_names(labels)
        features, ids = self._embedded(images)
        with self._memory_lock:
            photos = self._memory.photos(ids, one_name_each(names, len(ids)))
            return self._memory.learn(photos, features)

    @gpu_settings.restored()
    def forget(self, images: Images, labels: Labels) -> None:
        """Take these images out, as if they had never been learnt.

        Args:
            images: The very images that it learnt.
            labels: The name that they were learnt under, or a name for each.

        Raises:
            InputError: It never learnt one of them under that name. Then it forgets none.

        >>> model = api.load("learnt-v2")
        >>> model.forget("autumn/weed", "weed")
        >>> model.classes
        ['rose', 'tulp', 'aster']
        """
        self._check_can_learn()
        names = as_names(labels)
        features, ids = self._embedded(images)
        with self._memory_lock:
            photos = self._memory.photos(ids, one_name_each(names, len(ids)))
            if photos:
                self._memory.forget(photos, features)

    def learnt_as(self, images: Images) -> list[str | None]:
        """The label that each image was learnt with, or None for one that its history lacks.

        >>> api.load("learnt-v2").learnt_as(["autumn/weed/0.png", "photo.jpg"])
        ['weed', None]
        """
        sources = as_sources(images)
        ids = self._inputs(sources).photo_ids() if len(sources) else []
        with self._memory_lock:
            labels = [self._memory.labels_by_photo.get(photo_id) for photo_id in ids]
        return [given[0] if given else None for given in labels]

    def history(self) -> list[dict[str, Any]]:
        """The steps, as `cilkit history --json` lists them, with the open one last.

        >>> [(step["step"], step["source"]) for step in api.load("learnt-v2").history()]
        [(1, 'spring'), (2, 'autumn')]
        """
        with self._memory_lock:
            return listed(self._memory.learner.steps)

    def end_step(self, source: str = LIVE_SOURCE) -> int | None:
        """Make what was learnt since the last step a step of its own, as `save` does.

        Args:
            source: What the history calls it.

        Returns:
            The step's number, or None if nothing was learnt.

        >>> model = api.load("learnt-v2")
        >>> model.learn("photo.jpg", "rose"), model.end_step("camera")
        (1, 3)
        """
        with self._memory_lock:
            return self._memory.end_step(source)

    def undo(self, step: int) -> None:
        """Take back the step with this number, as if it had never come.

        >>> model = api.load("learnt-v2")
        >>> model.undo(1)
        >>> model.classes
        ['aster', 'weed']
        """
        with self._memory_lock:
            self._memory.undo(step)

    def health(self) -> dict[str, Any]:
        """The `weak_classes` among all that it knows, as `cilkit learn --json` lists them.

        >>> model = api.load("learnt-v1")
        >>> model.learn("checks/weed/0.png", "weed")
        1
        >>> [entry["label"] for entry in model.health()["weak_classes"] if entry["too_few"]]
        ['weed']
        """
        with self._memory_lock:
            head = self._memory.learner.head
            classes = self._memory.learner.classes
            if head.exact_statistics is None or not classes:
                return {"weak_classes": []}
            judge = head if isinstance(head, Cosine) else Cosine.of(head.exact_statistics)
            labels = torch.arange(len(classes), device=judge.words.device)
            return {"weak_classes": list(map(asdict, weak_classes(judge, labels, classes)))}

    @gpu_settings.restored()
    def save(
        self, out: str | PathLike[str], *, force: bool = False, source: str = LIVE_SOURCE
    ) -> Path:
        """Write the model as it is now. What it has learnt since the last step becomes a step.

        Args:
            out: The folder to write.
            force: Replace an existing model, such as an earlier save.
            source: What the history calls the step.

        Returns:
            The folder.

        >>> model = api.load("learnt-v1")
        >>> model.learn("autumn/weed", "weed") > 0
        True
        >>> api.load(model.save("learnt-live")).classes
        ['rose', 'tulp', 'weed']
        """
        self._check_can_learn()
        with self._backbone_lock:
            extractor = asdict(self._predictor.extractor.identity)
        with self._saving_lock:
            destination = Destination.claim(Path(out), "learn", force)
            with self._memory_lock:
                if not self._memory.learner.classes:
                    raise InputError("The model knows no class, so there is nothing to save.")
                self._memory.settle(source)
                snapshot = Snapshot.of(
                    self._memory, self._predictor.runtime, extractor, self._saved
                )
            self._saved = snapshot.write(destination, self._saved) or self._saved
        return destination.path

    def _check_can_learn(self) -> None:
        self._memory.check_can_learn()
        if self._mixes_precisions:
            raise mixing_refusal("This model")

    def _maker_of_features(self) -> str:
        identity = self._predictor.extractor.identity
        return f"{identity.engine} {identity.backbone}"

    def _inputs(self, sources: Any, skip_bad: bool = False) -> Inputs:
        if not isinstance(sources, Embeddings):
            return self._predictor.read(sources, skip_bad)
        is_ours = sources.shape[1] == self._predictor.learner.backbone.width
        if is_ours and sources.backbone is not None:
            is_ours = sources.backbone == self._maker_of_features()
        if not is_ours:
            raise InputError("These embeddings are from another backbone. Embed the images again.")
        features = torch.tensor(sources)
        if not features.isfinite().all():
            raise InputError("These embeddings hold nan or inf. Embed the images again.")
        return Inputs.of_features(features, sources.photos or [])

    def _features(self, inputs: Inputs) -> Iterator[FeatureBatch]:
        """A batch at a time, so that other threads get their turns at the backbone in between."""
        if inputs.are_features:
            size = self._predictor.extractor.batch_size
            for start in range(0, len(inputs.images), size):
                batch = inputs.images[start : start + size]
                features = batch.load().to(self._predictor.runtime.device)
                yield FeatureBatch(features, batch.labels, slice(start, start + size))
            return
        batches = extract(self._predictor.extractor, inputs.images, "Reading")
        while True:
            with self._backbone_lock:
                extracted = next(batches, None)
            if extracted is None:
                return
            yield extracted

    def _embedded(self, images: Images) -> tuple[Tensor, list[int]]:
        """Each image's features and its id."""
        sources = as_sources(images)
        if not len(sources):
            return torch.zeros(0, self._predictor.learner.backbone.width), []
        inputs = self._inputs(sources)
        features = torch.cat([batch.features for batch in self._features(inputs)])
        return features, inputs.photo_ids()
