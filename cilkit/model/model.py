"""The one `Model`, behind the commands, the API and the server.

It holds a `State` and swaps it for the next. The rules for the next state are in lessons.py,
corrections.py, editing.py and merging.py. The examples follow on from those of `cilkit.api`.
"""

from __future__ import annotations

import copy
import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from cilkit.data.boxes import Scene
from cilkit.data.catalog import Catalog
from cilkit.data.decoding import Source, decode
from cilkit.data.descriptions import Described, Descriptions, as_descriptions
from cilkit.data.names import UNKNOWN, checked_name, warn_of_single_class
from cilkit.data.regions import Region
from cilkit.errors import InputError, listing
from cilkit.features.choosing import stored_extractor
from cilkit.features.embedded import Embedded
from cilkit.features.extractor import Extractor
from cilkit.features.inputs import Inputs, check_input_width, read_inputs
from cilkit.features.passes import Pass
from cilkit.features.patches import has_patches
from cilkit.features.resuming import SavedFeatures
from cilkit.model import (
    arguments,
    corrections,
    editing,
    explanations,
    health,
    lessons,
    look_alikes,
    merging,
    rejections,
)
from cilkit.model.arguments import Images, Labels
from cilkit.model.backbone_rules import check_same_backbone, mixing_refusal, would_mix_precisions
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.head import Cosine
from cilkit.model.drift import Drift, drift_of, watched
from cilkit.model.embeddings import Embeddings
from cilkit.model.explanations import SIDE, Explainer, Explanation
from cilkit.model.head import Answer, Head
from cilkit.model.health import Health
from cilkit.model.history.groups import Claim
from cilkit.model.history.undone import Photo
from cilkit.model.lessons import LIVE_SOURCE, Lesson, Photos
from cilkit.model.overlap import Member
from cilkit.model.predictions import Prediction, Question, predictions_of
from cilkit.model.promise import LAPSED, Pledge, Promise, carried_over
from cilkit.model.regions import finding
from cilkit.model.regions import lessons as scene_lessons
from cilkit.model.regions.arguments import Scenes, as_scenes, photos_in, samples_of
from cilkit.model.regions.describing import Describer
from cilkit.model.regions.found import Findings
from cilkit.model.regions.redrawing import Redrawn, SceneLesson, with_redrawn
from cilkit.model.state import OPEN, State, calibrated, photos_at_hand
from cilkit.model.statistics import Statistics, unit
from cilkit.model.storing import Store, new_state
from cilkit.model.taking_up import holds_all_of, taken_up
from cilkit.model.window import Window
from cilkit.runtime import ranks
from cilkit.settings.backbones import peak_width
from cilkit.settings.run_options import RunOptions
from cilkit.storage import prepared
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.destination import Destination
from cilkit.storage.feature_cache import cache_at
from cilkit.storage.inheritance import StepData
from cilkit.storage.manifest import DataRecord, RunRecord
from cilkit.storage.steps import Step, listed

log = logging.getLogger(__name__)

_MOST_OPEN_PHOTOS = 10_000  # their features are in memory until the step ends
_MOST_REDOS = 10
_MOST_SCORES = 2**22  # at a time
_STALE_SHARE = 0.1  # of the recent photos, at which a prediction waits for a new calibration


class Model:
    """A model in memory, which answers and learns. `load` and `new` make one.

    An image is a path, an image file's bytes, a PIL image or a uint8 array in RGB order. Each
    method takes one or several, or what `embed` returned. Several threads may use one model at
    once, and a prediction never waits for a lesson.

    >>> model = api.load("shop-v2")
    >>> [answer.label for answer in model.predict(["photo.jpg", "checks/weed/0.png"])]
    ['rose', 'weed']
    """

    def __init__(
        self, extractor: Extractor, state: State, store: Store, options: RunOptions
    ) -> None:
        self.extractor = extractor
        self.state = state
        self.cache = cache_at(options.feature_cache)
        self.checkpoint: SavedFeatures | None = None  # for the next lesson, if it may be long
        self.store = store
        self._options = options
        origin = store.parents[0] if store.parents else None
        self.name = str(origin.path) if origin else "The model"
        self._mixes_precisions = would_mix_precisions(origin, state.head, extractor)
        self._old_classes = set(state.classes)
        self._must_warn = origin is not None  # if it is not calibrated
        self._has_embedded = False
        self._has_removed = False  # since it was saved
        self._saved_in = origin.folder if origin else None  # until it changes
        self._redos: list[State] = []
        self._explainer: Explainer | None = None
        self._describer: Describer | None = None
        self._lock = threading.RLock()  # for changing the state; reading it needs none

    # Answering

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of the model's outputs."""
        return list(self.state.classes)

    @property
    def counts(self) -> dict[str, int | None]:
        """How many images each class has learnt from, or None where the model does not say."""
        state = self.state
        if state.head.counts is None:
            return dict.fromkeys(state.classes)
        return dict(zip(state.classes, state.head.counts.tolist(), strict=True))

    @property
    def shots(self) -> dict[str, int | None]:
        """The `counts`, with each burst that `teach` was told of as one image."""
        state = self.state
        if state.head.counts is None:
            return dict.fromkeys(state.classes)
        shots = state.head.counts - state.extra_frames
        return dict(zip(state.classes, shots.tolist(), strict=True))

    @property
    def can_learn(self) -> bool:
        """Whether `learn` and `save` work, which they do unless the network must be trained."""
        return self.state.head.can_learn and not self._mixes_precisions

    @property
    def can_explain(self) -> bool:
        """Whether `explain` works, as it does on the backbones `best` and `fast`."""
        return has_patches(self.extractor)

    @property
    def can_reject(self) -> bool:
        """Whether it is calibrated, and so has a threshold of its own."""
        return self._settled().head.confidence is not None

    @property
    def promise(self) -> dict[str, Any] | None:
        """What `cilkit calibrate --json` reported, or None if there is none or it has lapsed."""
        state = self.state
        return state.promise.summary(state.classes) if state.promise else None

    @property
    def can_learn_unknown(self) -> bool:
        """Whether `learn_unknown` and `learn_not` work, as they do if `learn` started the model."""
        return self.can_learn and self.state.head.takes_counterexamples

    @property
    def keeps_history(self) -> bool:
        """Whether a save keeps what `undo` needs, and a hash of each photo."""
        return self.state.data.keeps_history

    def predict(
        self,
        images: Images,
        *,
        top: int = 5,
        reject: bool = False,
        threshold: float | None = None,
        skip_bad: bool = False,
        window: Window | None = None,
    ) -> list[Prediction]:
        """Name the class of each image.

        Args:
            images: One image or several. A folder stands for the images in it.
            top: How many of the likeliest classes each prediction lists.
            reject: Answer "unknown" for an image of no class that was taught.
            threshold: Reject below this familiarity, instead of the model's own.
            skip_bad: Leave out unreadable files, instead of raising `InputError`.
            window: They join it, for `drift`. Without one, it logs a warning if they have drifted.

        Returns:
            A prediction for each image, in order.

        >>> [answer] = api.load("shop-v2").predict("photo.jpg", top=2)
        >>> answer.path, answer.label, answer.rejected
        ('photo.jpg', 'rose', False)
        >>> len(answer.top), answer.top[0].label
        (2, 'rose')
        """
        question = Question(top, reject, threshold)
        found = watched(self.state.head, self.predictions(images, question, skip_bad), window)
        return [prediction for prediction, _ in found]

    def drift(self, images: Images | Window) -> Drift:
        """Whether these images, as a whole, no longer look like those that it has learnt.

        >>> drift = api.load("learnt-v2").drift("photo.jpg")
        >>> drift.drifted, drift.images
        (None, 1)
        """
        if isinstance(images, Window):
            return drift_of(self.state.head, images.rows())
        embedded = self._pass().whole(self.read(images), "Reading")
        return drift_of(self.state.head, list(embedded.features))

    def explain(
        self, images: Images, *, label: str | None = None, side: int = SIDE
    ) -> list[Explanation]:
        """A heat map of each image, which shows where the answer came from.

        Args:
            images: One image or several, but no embeddings. A folder stands for the images in it.
            label: Show what speaks for this class instead.
            side: The longest side of each picture, at most, in pixels.

        >>> [why] = api.load("learnt-v1").explain("photo.jpg", side=100)
        >>> why.label, why.heat.shape, why.overlay().size
        ('rose', (100, 100), (100, 100))
        """
        explanations.check_can_explain(self.extractor, self.name)
        inputs = self.read(images)
        label = None if label is None else self.class_for(label)
        explanations.check_request(self.classes, inputs, label, side)
        return [
            self.explanation(inputs.image(row, self.extractor), path, features, label, side)
            for batch, embedded in self._pass().batches(inputs, "Explaining")
            for row, path, features in zip(batch.rows, batch.paths, embedded.features, strict=True)
        ]

    def embed(self, images: Images) -> Embeddings:
        """The features of each image, as the model sees it.

        Args:
            images: One image or several. A folder stands for the images in it.

        Returns:
            A float32 array with a row for each image, which the other methods take too.

        >>> len(api.load("shop-v2").embed(["photo.jpg", "checks/weed/0.png"]))
        2
        """
        inputs = self.read(images)
        embedded = self._pass(with_views=True).whole(inputs, "Reading")
        return arguments.embeddings_of(inputs, embedded, self.extractor)

    def group(self, images: Images, *, distance: float | None = None) -> list[int]:
        """Each image's group of look-alikes. They count from 0, and the largest comes first.

        Args:
            images: One image or several. A folder stands for the images in it.
            distance: Join them up to this Ward's distance, however many groups that leaves.

        >>> photos = ["checks/aster/0.png", "autumn/weed/0.png", "checks/weed/0.png"]
        >>> api.load("learnt-v1").group(photos)
        [1, 0, 0]
        """
        features = self._pass().whole(self.read(images), "Reading").features
        return self.group_features(features, distance)

    def preview(self, image: str | PathLike[str] | bytes, side: int) -> Image:
        """A file's picture, upright, in the model's greys, and at most `side` pixels long.

        >>> api.load("shop-v2").preview("photo.jpg", 16).size
        (16, 16)
        """
        preprocessing = self.extractor.preprocessing
        source = image if isinstance(image, bytes) else Path(image)
        picture = decode(
            source, side, preprocessing.pixel_range if preprocessing else None, "contrast"
        )
        picture.thumbnail((side, side))
        picture.info.clear()  # no comment or location from the original
        return picture

    # Learning

    def class_for(self, label: str) -> str:
        """The class that a lesson under this label would go to. It raises if there can be none.

        >>> model = api.load("learnt-v1")
        >>> model.edit_classes(rename={"tulp": "tulip"})
        >>> model.class_for("tulp"), model.class_for("violet")
        ('tulip', 'violet')
        """
        [name] = lessons.as_spelt_before(self.state, [checked_name(label)])
        arguments.check_are_classes([name], self.classes)
        return lessons.under_todays_names(self.state, [name])[0]

    def learn(self, images: Images, labels: Labels, *, relearn: bool = False) -> int:
        """Learn these images at once. One that it has learnt before is skipped.

        Args:
            images: One image or several. A folder stands for the images in it.
            labels: The name of their class, which may be new, or a name for each.
            relearn: Take those too that `forget` or `undo` picked out under that name.

        Returns:
            How many of them were new.

        >>> model = api.load("learnt-v1")
        >>> model.learn("checks/weed/0.png", "weed"), model.learn("checks/weed/0.png", "weed")
        (1, 0)
        >>> model.predict("autumn/weed/0.png")[0].label
        'weed'
        """
        return self.teach(images, labels, relearn=relearn).learnt

    def teach(
        self,
        images: Images,
        labels: Labels,
        *,
        move: bool = False,
        relearn: bool = False,
        paths: Sequence[str] | None = None,
        burst: bool = False,
    ) -> Lesson:
        """As `learn`, and say what became of the images.

        Args:
            images: One image or several. A folder stands for the images in it.
            labels: The name of their class, which may be new, or a name for each.
            move: Move an image that it has under another name. Undoing the step puts it back.
            relearn: Take those too that `forget` or `undo` picked out under that name.
            paths: What messages and `health` call each image, if not its file or its position.
            burst: They are frames of one recording, so the model tests itself on them as one.

        >>> api.load("learnt-v2").teach(["autumn/weed/0.png", "photo.jpg"], "rose", move=True)
        Lesson(learnt=1, moved=1, skipped=0, left_out=0)
        """
        self.check_can_learn()
        with self._lock:
            photos = self.photos(images, labels, paths)
            self._make_room(burst)
            state, lesson = lessons.teach(self.state, photos, move, relearn, burst)
            if lesson.moved:
                moves = {photo.id: Claim(OPEN, photo.label, True) for photo in photos.photos}
                state = scene_lessons.with_regions_changed(state, moves, photos, self.describer)
            self._become(state)
            self._has_embedded |= lesson.learnt > 0
        return lesson

    def learn_unknown(self, images: Images) -> int:
        """Learn that these images are of none of today's classes, and reject others like them.

        That gives way once an image is learnt under a class, or its kind becomes a class.

        Returns:
            How many of them were new.

        >>> model = api.load("learnt-v1")
        >>> model.learn_unknown("autumn/weed/0.png")
        1
        >>> model.predict("autumn/weed/0.png", reject=True)[0].label
        'unknown'
        """
        return self._rule_out(images, None)

    def learn_not(self, images: Images, label: str) -> int:
        """Learn that these images are not of this class, and reject that answer for their like.

        Returns:
            How many of them were new.

        >>> model = api.load("learnt-v1")
        >>> model.learn_not("photo.jpg", "rose"), model.end_step(), model.history()[-1]["ruled_out"]
        (1, 2, {'rose': 1})
        """
        return self._rule_out(images, self.class_for(label))

    def describe(self, described: Described) -> None:
        """Learn classes from words: a text for each name, or names, or "NAME=TEXT".

        >>> model = api.load("learnt-v1")
        >>> model.describe({"violet": "dark purple"})
        >>> model.counts["violet"]
        0
        """
        words = self.embed_words(as_descriptions(described))
        names = lessons.as_spelt_before(self.state, list(words))
        self.learn_words(dict(zip(names, words.values(), strict=True)))

    def end_step(self, source: str | StepData = LIVE_SOURCE) -> int | None:
        """Make what was learnt since the last step a step of its own, as `save` does.

        Args:
            source: What the history calls it.

        Returns:
            The step's number, or None if nothing was learnt.

        >>> model = api.load("learnt-v2")
        >>> model.learn("photo.jpg", "rose"), model.end_step("camera")
        (1, 3)
        """
        if not isinstance(source, str | StepData):  # in a record, it would make every save fail
            raise TypeError(f"A source is a name, as a str, not of type {type(source).__name__}.")
        with self._lock:
            self.state, number = lessons.end_step(self.state, source)
        return number

    def health(self, classes: Iterable[str] | None = None) -> dict[str, Any]:
        """What `cilkit learn --json` lists as `health`, for all that it has learnt since loading.

        Args:
            classes: Those to look for `weak_classes` among. By default, all.

        >>> model = api.load("learnt-v1")
        >>> model.learn("checks/weed/0.png", "weed")
        1
        >>> [entry["label"] for entry in model.health()["weak_classes"] if entry["too_few"]]
        ['weed']
        """
        return asdict(self.check_up(classes))

    # Several objects in one photo

    @property
    def can_find(self) -> bool:
        """Whether `find` works, which it does for a model that `learn` started on best or fast."""
        return has_patches(self.extractor) and self.state.head.can_undo

    @property
    def scene_count(self) -> int:
        """How many scenes it has learnt from."""
        return sum(group.scenes.count for group in self.state.history.scenes.groups)

    @property
    def min_confidence(self) -> float:
        """The confidence from which `find` lists an object, unless it is told otherwise."""
        return self.state.history.scenes.constants.min_confidence

    def learn_scenes(
        self, scenes: Scenes, *, complete: bool = False, relearn: bool = False
    ) -> SceneLesson:
        """Learn what is in each box, and where objects are. A known scene is skipped.

        Within a step, each class that has a box must have one wherever it shows. Objects of other
        classes need none, and are not learnt as background. Other boxes on a photo that it has
        learnt replace those of their classes, in the step that first brought the photo.

        Args:
            scenes: One scene or several, as `api.read_scenes` gives them.
            complete: The scenes are boxed for every class that earlier ones had, too.
            relearn: Take those too that were picked out and forgotten.

        Returns:
            What became of the objects.
        """
        self.check_can_learn()
        with self._lock:
            listed = as_scenes(scenes)
            self._make_room()
            photos = self._regions_in(listed)
            if self.can_find:
                samples = samples_of(listed, self, [photo.label for photo in photos.photos])
                describer = self.describer()
                redrawn = with_redrawn(self.state, samples, complete, describer, self.photos)
                state, lesson = lessons.teach(redrawn.state, photos, False, relearn)
                state = scene_lessons.teach(state, samples, describer, complete, relearn)
            else:
                log.warning("It learns to name boxes, but only best and fast learn to find them.")
                redrawn = Redrawn(self.state)
                state, lesson = lessons.teach(self.state, photos, False, relearn)
            lesson = redrawn.counted_in(lesson)
            self._become(state)
            self._has_embedded |= lesson.learnt > 0
            self._has_removed |= lesson.redrawn > 0
        return lesson

    def find(
        self,
        images: Images,
        *,
        min_confidence: float | None = None,
        reject: bool = False,
        threshold: float | None = None,
        skip_bad: bool = False,
    ) -> list[Findings]:
        """Find the objects in each photo, and name them.

        Args:
            images: One photo or several. A folder stands for the photos in it.
            min_confidence: List objects from this confidence on, instead of the model's own.
            reject: Call an object of no class that was taught "unknown".
            threshold: Reject below this familiarity, instead of the model's own.
            skip_bad: Leave out unreadable files, instead of raising `InputError`.

        Returns:
            For each photo, its objects with the surest first, and their counts.
        """
        question = Question(reject=reject, threshold=threshold)
        return list(self.findings(images, min_confidence, skip_bad, question))

    def has_learnt(self, scenes: Scenes | Embeddings) -> list[bool]:
        """For each, whether its history has the photo as a scene, with any boxes."""
        if isinstance(scenes, Embeddings):
            ids = self.read(scenes).ids()
        else:
            ids = [sample.id for sample in samples_of(as_scenes(scenes), self)]
        return scene_lessons.has_photos(self.state.history.scenes, ids)

    def forget_scenes(self, scenes: Scenes) -> None:
        """As `forget`, for scenes with the very boxes and labels that it learnt."""
        corrections.check_has_history(self.state)
        self.check_can_learn()
        with self._lock:
            listed = as_scenes(scenes)
            state, photos = self.state, self._regions_in(listed)
            if self.can_find:
                state = scene_lessons.forget(state, samples_of(listed, self), self.describer())
            self._correct(self._without(state, photos) if photos.photos else state)

    # Looking back, and correcting

    def learnt_as(self, images: Images) -> list[str | None]:
        """The label that each image has in the model, or None for one that it lacks or guessed.

        >>> api.load("learnt-v2").learnt_as(["autumn/weed/0.png", "photo.jpg"])
        ['weed', None]
        """
        ids = self.read(images).ids()
        return list(map(self.state.history.real_names_of(ids).get, ids))

    @property
    def unknown_photos(self) -> set[int]:
        """The hashes of those that `learn_unknown` has had, as in `Embeddings.photos`."""
        return {each.photo for each in self.state.history.counterexamples if each.is_unknown}

    def history(self) -> list[dict[str, Any]]:
        """The steps, as `cilkit history --json` lists them, with the open one last.

        >>> [(step["step"], step["source"]) for step in api.load("learnt-v2").history()]
        [(1, 'spring'), (2, 'autumn')]
        """
        state = self.state
        steps = state.steps
        if state.has_open_step and not (steps[-1].taught or steps[-1].record.has_counterexamples):
            steps = steps[:-1]
        return listed(steps)

    def undo(
        self, step: int, *, names: str | Iterable[str] = (), relabel_as: str | None = None
    ) -> None:
        """Become the model that it would be without the step of this number.

        Args:
            step: Its number in the `history`.
            names: Take back only its photos and words of these classes.
            relabel_as: Move those to this class, instead of taking them out.

        >>> model = api.load("learnt-v2")
        >>> model.undo(1)
        >>> model.classes
        ['aster', 'weed']
        """
        names = [names] if isinstance(names, str) else list(names)
        if relabel_as is not None and not names:
            raise InputError("--as needs the class whose photos move. Add --class NAME.")
        with self._lock:
            if names:
                self._correct(corrections.undo_classes(self.state, step, names, relabel_as))
            else:
                self._correct(corrections.undo_step(self.state, step))

    def forget(self, images: Images, labels: Labels) -> None:
        """Take these images out, as if they had never been learnt. They then stay out.

        Args:
            images: The very images that it learnt.
            labels: The name that they have in the model, or a name for each. That is "unknown" for
                those of `learn_unknown` and `learn_not`.

        Raises:
            InputError: It does not have one of them under that name. Then it forgets none.

        >>> model = api.load("learnt-v2")
        >>> model.forget("autumn/weed", "weed")
        >>> model.classes
        ['rose', 'tulp', 'aster']
        """
        corrections.check_has_history(self.state)
        self.check_can_learn()
        with self._lock:
            photos = self.photos(images, labels, also=[UNKNOWN])
            if photos.photos:
                self._correct(self._without(self.state, photos))

    @property
    def can_redo(self) -> bool:
        """Whether `redo` has anything to bring back."""
        return bool(self._redos)

    def redo(self) -> None:
        """Take back the last `undo` or `forget`, up to ten of them, unless it has changed since.

        That works from memory, also after a save. A saved model holds nothing to redo.

        >>> model = api.load("learnt-v2")
        >>> model.undo(2)
        >>> model.redo()
        >>> model.classes
        ['rose', 'tulp', 'aster', 'weed']
        """
        with self._lock:
            if not self._redos:
                raise InputError(
                    "There is nothing to redo: no undo has come since the last change."
                )
            self.state = self._redos.pop()
            self._saved_in = None

    def revert_to(self, earlier: Model) -> None:
        """Become what this `copy` of it is, and lose whatever has come since.

        >>> model = api.load("learnt-v1")
        >>> earlier = model.copy()
        >>> model.edit_classes(remove="rose")
        >>> model.revert_to(earlier)
        >>> model.classes
        ['rose', 'tulp']
        """
        with self._lock:
            check_same_backbone(self.name, self.extractor, earlier.name, earlier.extractor)
            self._become(earlier.state)

    def edit_classes(
        self,
        *,
        rename: Mapping[str, str] | None = None,
        remove: str | Iterable[str] = (),
        join: Mapping[str, str] | None = None,
    ) -> None:
        """Rename, remove or join classes, as `api.edit_classes` does for a stored model.

        >>> model = api.load("learnt-v2")
        >>> model.edit_classes(rename={"tulp": "tulip"}, remove="weed")
        >>> model.classes
        ['rose', 'tulip', 'aster']
        """
        removed = [remove] if isinstance(remove, str) else list(remove)
        with self._lock:
            names = editing.new_names_of(self.classes, rename or {}, removed, join or {})
            self.end_step()
            self._become(editing.edit(self.state, names))
            self._old_classes = {names[name] for name in self._old_classes if name in names}
            self._has_removed |= bool(removed)

    def merge(self, *others: Model) -> None:
        """Take in all that these models have learnt. What it shares with them counts once.

        >>> model = api.load("learnt-v1")
        >>> model.merge(api.load("learnt-v2"))
        >>> model.counts == api.load("learnt-v2").counts
        True
        """
        with self._lock:
            for model in (self, *others):
                model.state.head.check_can_merge(model.name)
                model.end_step()
            for other in others:
                check_same_backbone(self.name, self.extractor, other.name, other.extractor)
            merged = merging.merge([Member(m.name, m.state) for m in (self, *others)])
            self._become(merged, *(other.state for other in others))
            for other in others:
                for parent in other.store.parents:
                    self.store.note(parent)

    def take_up(self, folder: str | PathLike[str]) -> bool:
        """Follow what another program has made of this model in that folder, and lose no lesson.

        What either has undone or removed stays out. After that, `save` may replace the folder.

        Returns:
            Whether there was anything to gain.

        Raises:
            InputError: The model there shares no past with this one, or cannot be merged with it.

        >>> model = api.load("learnt-v1")
        >>> model.take_up("learnt-v2"), model.classes
        (True, ['rose', 'tulp', 'aster', 'weed'])
        """
        path = Path(folder)
        if self.store.has_seen_all_in(path):
            return False
        other = load(Artifact.open(path, *MODEL_KINDS), self._options)
        with self._lock:
            check_same_backbone(self.name, self.extractor, other.name, other.extractor)
            self.end_step()
            own_name = "the loaded model" if self.name == other.name else self.name
            ours, theirs = Member(own_name, self.state), Member(other.name, other.state)
            was_there = self._saved_in == path.resolve()
            state = taken_up(ours, theirs, self.store.has_been_in(path), was_there)
            if has_gained := state is not self.state:
                self._become(state)
            elif not all(holds_all_of(earlier, other.state) for earlier in self._redos):
                self._redos = []  # which would bring back what the other has taken out
            self.store.note(other.store.parents[0])
            if state is other.state:
                self._saved_in = path.resolve()
            elif self._saved_in == path.resolve():
                self._saved_in = None
        return has_gained

    def copy(self) -> Model:
        """A twin to change while this one answers. It is quick, as they share their numbers.

        Its `health` starts afresh, as after loading.

        >>> model = api.load("learnt-v1")
        >>> model.copy().learn("autumn/weed", "weed") > 0, model.classes
        (True, ['rose', 'tulp'])
        """
        with self._lock:
            self.state = replace(self.state, past=self.state.history)  # the store learns its files
            twin = copy.copy(self)
            twin._set_apart()  # noqa: SLF001
        return twin

    def is_saved_in(self, folder: str | PathLike[str]) -> bool:
        """Whether that folder holds this very model, since neither has changed.

        >>> api.load("learnt-v1").is_saved_in("learnt-v1")
        True
        """
        return self._saved_in == Path(folder).resolve() and self.store.has_seen_all_in(Path(folder))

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
        with self._lock:
            destination = Destination.claim(Path(out), "learn", force)
            self.end_step(source)
            run = self.store.run_record(self.extractor, self.state.head, self._options.seed)
            return self.write(destination, run)

    def unsave(self, folder: str | PathLike[str]) -> None:
        """Delete the folder that it was last saved in, unless another program has written there.

        >>> model = api.load("learnt-v1")
        >>> folder = model.save("learnt-briefly")
        >>> model.unsave(folder)
        >>> folder.exists()
        False
        """
        with self._lock:
            self.store.withdraw(Path(folder))
            self._saved_in = None

    # The rest is for the commands, and is no part of the API.

    def read(self, images: Images, skip_bad: bool = False) -> Inputs:
        if isinstance(images, Inputs):
            return images
        sources = arguments.as_sources(images)
        if isinstance(sources, Embeddings):
            return arguments.inputs_of(sources, self.extractor)
        if not sources:
            return arguments.no_inputs(self.extractor)
        return read_inputs(sources, self.extractor, self.name, skip_bad, self.cache)

    def photos(
        self,
        images: Images,
        labels: Labels,
        paths: Sequence[str] | None = None,
        also: Sequence[str] = (),
    ) -> Photos:
        """The images under the names that their classes have today. `also` pass for classes."""
        given = arguments.as_names(labels)
        if not isinstance(images, Inputs):  # a command has sorted these out
            spelt = lessons.as_spelt_before(
                self.state, [given] if isinstance(given, str) else given
            )
            arguments.check_are_classes(spelt, [*self.classes, *also])
            given = spelt[0] if isinstance(given, str) else spelt
        inputs = self.read(images)
        names = lessons.under_todays_names(self.state, arguments.one_name_each(given, len(inputs)))
        ids = inputs.ids()
        sources = [inputs.images[row] for row in inputs.rows] if inputs.ready is None else []
        regions = {i: own for i, own in zip(ids, sources, strict=False) if isinstance(own, Region)}
        return Photos(
            list(map(Photo, ids, names)),
            paths or inputs.paths,
            lambda positions: self.features_to_learn(inputs.at(positions)),
            inputs.clips,
            regions=regions,
        )

    def features_to_learn(self, inputs: Inputs) -> Embedded:
        learning = self._pass(with_views=self.state.head.judge is not None)
        return learning.whole(inputs, "Learning", self.checkpoint)

    def check_can_find(self) -> None:
        if not self.can_find:
            raise InputError(
                f"{self.name} cannot find objects, which takes a model that learn started on "
                "--backbone best or fast. It can name another detector's boxes, with --boxes FILE."
            )

    def describer(self) -> Describer:
        """It is kept, since opening its network takes a while."""
        constants = self.state.history.scenes.constants
        if self._describer is None or self._describer.constants != constants:
            self._describer = Describer(self.extractor, constants)
        return self._describer

    def findings(
        self,
        images: Images,
        min_confidence: float | None,
        skip_bad: bool,
        question: Question,
    ) -> Iterator[Findings]:
        """Yield what `find` returns, as it comes."""
        self.check_can_find()
        state = self._settled()
        if not state.classes:
            raise InputError("The model knows no class yet. Let it learn some scenes first.")
        threshold = question.threshold_for(state.head.confidence, self.name)
        if state.pledge and not state.promise:
            log.warning(LAPSED)
        search = finding.Search(state, self.describer(), min_confidence, threshold)
        return search.through(photos_in(images, self, skip_bad))

    def embed_words(self, descriptions: Descriptions) -> dict[str, np.ndarray]:
        if not descriptions:
            return {}
        self.state.head.check_takes_words(self.name)
        shown = [f"{name} ({text})" for name, text in descriptions.items()]
        log.info("From words, read as English: %s.", listing(shown))
        rows = unit(self.extractor.embed_words(list(descriptions.values()))).astype(np.float32)
        return dict(zip(descriptions, rows, strict=True))

    def learn_words(self, words: Mapping[str, np.ndarray]) -> None:
        with self._lock:
            if names := lessons.under_todays_names(self.state, list(words), "words"):
                renamed = dict(zip(names, words.values(), strict=True))
                self._become(lessons.describe(self.state, renamed))

    def predictions(
        self, images: Images, question: Question, skip_bad: bool = False
    ) -> Iterator[tuple[Prediction, np.ndarray]]:
        """Yield each image's prediction as it comes, with its features."""
        state = self._settled()
        if not state.classes:
            raise InputError("The model knows no class yet. Let it learn some photos first.")
        threshold = question.threshold_for(state.head.confidence, self.name)
        if self._must_warn:
            self._must_warn = False
            if threshold == -np.inf:
                warn_of_single_class(state.classes)
            if state.head.confidence is None:
                log.warning("%s is not calibrated: do not trust its confidence.", self.name)
            if state.pledge and not state.promise:
                log.warning(LAPSED)
        inputs = self.read(images, skip_bad)
        ranks.agree(([step.record.marks for step in state.steps], len(inputs)), "images or models")
        for batch, features, answer in self.answers(inputs, "Predicting", state):
            asked = (question.top, threshold, state.promise)
            found = predictions_of(answer, batch.paths, state.classes, *asked)
            yield from zip(found, features, strict=True)

    def answers(
        self, inputs: Inputs, description: str, state: State | None = None
    ) -> Iterator[tuple[Inputs, np.ndarray, Answer]]:
        """Yield the inputs a batch at a time, with their features and the head's answer."""
        state = state or self._settled()
        most = max(4, _MOST_SCORES // len(state.classes))
        for batch, embedded in self._pass().batches(inputs, description, most):
            yield batch, embedded.features, state.head.answer(embedded.features)

    def explanation(
        self,
        image: Source | np.ndarray,
        path: str | int,
        features: np.ndarray,
        label: str | None,
        side: int = SIDE,
    ) -> Explanation:
        self._explainer = self._explainer or Explainer(self.extractor)
        return self._explainer.explain(self.state, image, path, features, label, side)

    def check_up(self, classes: Iterable[str] | None = None) -> Health:
        with self._lock:
            state = self.state = calibrated(self.state)
        wanted = set(state.classes if classes is None else classes)
        among = (state.classes, wanted, self._old_classes)
        if not state.classes:
            return Health()
        if judge := state.head.judge:
            found = health.check_up(judge, state.held_out, *among, state.extra_frames)
        else:
            found = health.check_up_other_head(state.head.statistics, photos_at_hand(state), *among)
        return replace(found, new_looks=health.new_looks(state))

    def group_features(self, features: np.ndarray, distance: float | None = None) -> list[int]:
        width = features.shape[1] - peak_width(self.extractor.spec)
        statistics = self.state.head.statistics
        plain = statistics and statistics.of_first(width)
        return look_alikes.group(plain, features[:, :width], distance)

    def check_takes(self, catalog: Catalog) -> None:
        own_width = None if self.extractor.preprocessing else self.extractor.spec["width"]
        check_input_width(self.name, own_width, catalog.vector_width)

    def check_can_learn(self) -> None:
        if not self.state.head.can_learn:
            raise InputError(
                "This model learns by training its network, so it cannot learn live. Add photos "
                "to it with api.learn or cilkit learn."
            )
        if self._mixes_precisions:
            raise mixing_refusal(self.name)

    def weigh(self, unlabelled: Inputs | None, balance: float | None) -> None:
        """For an imported head: the unlabelled photos become part of its last step."""
        with self._lock:
            head = self.state.head.copy()
            if balance is not None:
                head.set_balance(balance)
            if unlabelled is not None:
                features = self._pass().whole(unlabelled, "Labelling").features
                head.take_unlabelled(features, self.state.steps[-1].record.id)
            self._become(replace(self.state, head=head))

    def take_guesses(self, state: State) -> None:
        """Become this state, which has learnt unlabelled photos through its extractor."""
        with self._lock:
            self._become(state)
            self._has_embedded = True

    def make_promise(self, promise: Promise) -> None:
        """One that was measured on the model as it is now."""
        self.state = replace(self.state, pledge=Pledge.of(promise, self.state))
        self._saved_in = None

    def keep_history(self, wanted: bool) -> None:
        """Whether this save and later ones keep it."""
        self.state = replace(self.state, data=replace(self.state.data, keeps_history=wanted))
        self._saved_in = None

    def write(self, destination: Destination, run: RunRecord, is_sealed: bool = False) -> Path:
        with self._lock:
            self.end_step()
            if not self.state.classes:
                raise InputError("The model knows no class, so there is nothing to save.")
            is_removal = self._has_removed or is_sealed
            self.store.write(
                self.state,
                self.extractor,
                destination,
                run,
                has_embedded=self._has_embedded,
                is_sealed=is_sealed,
                is_removal=is_removal,
            )
            self._has_removed = False
            self._saved_in = None if is_sealed else destination.path.resolve()
        if is_removal:
            prepared.tidy()
        return destination.path

    def _rule_out(self, images: Images, label: str | None) -> int:
        self.check_can_learn()
        with self._lock:
            rejections.check_can_rule_out(self.state, label, self.name)
            photos = self.photos(images, UNKNOWN, also=[UNKNOWN])
            state, count = rejections.rule_out(self.state, photos, label)
            if count:
                self._become(state)
        return count

    def _set_apart(self) -> None:
        """From the model of which this is a shallow copy."""
        self.store = self.store.copy()
        self._lock = threading.RLock()
        self._old_classes = set(self.classes)
        self._redos = list(self._redos)
        nameless = replace(self.state.recent, names=np.full(len(self.state.recent), None))
        self.state = replace(self.state, recent=nameless, held_out=None)

    def _make_room(self, is_burst: bool = False) -> None:
        """End the open step if it is full. A burst is a step of its own."""
        if self.state.has_open_step:
            is_apart = is_burst or self.state.steps[-1].record.is_burst
            if is_apart or len(self.state.recent) >= _MOST_OPEN_PHOTOS:
                self.end_step()

    def _regions_in(self, scenes: Sequence[Scene]) -> Photos:
        regions = [region for scene in scenes for region in scene.regions]
        return self.photos(regions, [label for scene in scenes for label in scene.labels])

    def _without(self, state: State, photos: Photos) -> State:
        gone = dict.fromkeys(photo.id for photo in photos.photos)
        state = scene_lessons.with_regions_changed(state, gone, photos, self.describer)
        return corrections.forget(state, photos)

    def _pass(self, with_views: bool = False) -> Pass:
        return Pass(self.extractor, self.cache, with_views)

    def _become(self, state: State, *merged: State) -> None:
        self.state = carried_over(state, self.state, *merged)
        self._redos = []
        self._saved_in = None

    def _correct(self, corrected: State) -> None:
        self._redos = [*self._redos, self.state][-_MOST_REDOS:]
        self.state = carried_over(corrected, self.state)
        self._saved_in = None
        self._has_removed = True

    def _settled(self) -> State:
        """The state to answer from. Calibrating takes several solves, so it lags a little."""
        state = self.state
        is_stale = state.uncalibrated > _STALE_SHARE * len(state.recent)
        if is_stale and self._lock.acquire(blocking=state.head.confidence is None):
            try:
                state = self.state = calibrated(self.state)
            finally:
                self._lock.release()
        return state


def load(artifact: Artifact, options: RunOptions) -> Model:
    """The model in an artifact that has been opened."""
    store = Store()
    state = store.load(artifact)
    return Model(stored_extractor(artifact, options), state, store, options)


def start(
    extractor: Extractor, options: RunOptions, head: Head | None = None, steps: Sequence[Step] = ()
) -> Model:
    """A model that has never been saved. By default it has the cosine head, and no class."""
    spec = extractor.spec
    # The first readout is the network's own output.
    coarse_width = spec["width"] // len(spec.get("readouts", [None]))
    constants = Constants(peak_width=peak_width(spec))
    head = head or Cosine(Statistics.empty(spec["width"]), coarse_width, constants)
    return Model(extractor, new_state(head, spec["width"], DataRecord(), steps), Store(), options)
