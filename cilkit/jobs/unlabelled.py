"""Reading a pool of unlabelled photos and the classes' names, for `learn` and `upgrade`."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cilkit.data.folders import find_images
from cilkit.errors import InputError, NoGainError
from cilkit.features.inputs import Inputs
from cilkit.features.passes import Pass
from cilkit.features.words import check_has_words
from cilkit.model.guessing.gain import PHOTOS_ASKED
from cilkit.model.guessing.guesses import Photos
from cilkit.model.guessing.upgrading import MOST_PHOTOS, with_unlabelled, worth_reading
from cilkit.model.health import Health
from cilkit.model.model import Model
from cilkit.model.state import State
from cilkit.model.statistics import unit
from cilkit.runtime.memory import check_fits
from cilkit.storage.files import digest

log = logging.getLogger(__name__)

_MOST_JOINING = 3 * PHOTOS_ASKED
_LONGEST_NAME = 100


def check_is_pool(path: Path) -> None:
    if not (path.is_dir() or (path.is_file() and path.suffix.lower() == ".npz")):
        raise InputError(f"{path} is no folder. Give --unlabelled a folder of photos.")


@dataclass(frozen=True)
class Pool:
    """Checked, and not yet embedded."""

    name: str  # for the history
    inputs: Inputs

    @classmethod
    def read(cls, path: Path, model: Model, skip_bad: bool) -> "Pool":
        """The part of it that is worth the work."""
        files = find_images(path) if path.is_dir() else [path]
        if len(files) > MOST_PHOTOS:  # so that the others need not even be opened
            log.info("Taking %d of the %d unlabelled files, at random.", MOST_PHOTOS, len(files))
            files = sorted(files, key=lambda file: digest(file.relative_to(path)))[:MOST_PHOTOS]
        inputs = model.read(files, skip_bad)
        inputs = inputs.at(worth_reading(model.state, np.array(inputs.ids(), np.int64)).tolist())
        classes = len(model.classes)
        check_fits(
            f"Guessing among {classes:,} classes for {len(inputs):,} photos",
            12 * 4 * classes * len(inputs),  # some twelve arrays of scores
            "Give fewer unlabelled photos at a time.",
        )
        return cls(path.absolute().name, inputs)

    def embedded(self, old: Model, new: Model, labelled: Inputs | None) -> Photos:
        """With the labelled photos too, if they may be those asked for and moved out of it."""
        parts = {"unlabelled": self.inputs}
        others = np.flatnonzero(~np.isin(labelled.ids() if labelled else [], self.inputs.ids()))
        if labelled and 0 < len(others) <= _MOST_JOINING:
            parts["labelled"] = labelled.at(others.tolist())
        ids, rows = np.unique([i for p in parts.values() for i in p.ids()], return_index=True)
        paths = [path for part in parts.values() for path in part.paths]

        def features(model: Model, description: str) -> np.ndarray:
            blocks = []
            for kind, part in parts.items():
                saved = new.checkpoint and new.checkpoint.beside(f"{description}-{kind}")
                one_pass = Pass(model.extractor, model.cache)
                blocks.append(one_pass.whole(part, description, saved).features)
            return np.concatenate(blocks, dtype=np.float32)[rows]

        before = features(old, "Labelling")
        after = before if new is old else features(new, "Upgrading")
        joined = parts["labelled"].ids() if "labelled" in parts else []
        return Photos(ids, [paths[row] for row in rows], before, after, joined)


def names_as_words(model: Model, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """A vector for each name that the backbone can read. It may read none."""
    texts = {name: " ".join(re.sub(r"[-_]+", " ", name).lower().split()) for name in classes}
    texts = {
        name: text[:_LONGEST_NAME]
        for name, text in texts.items()
        if re.search("[a-z]{3}", text)
        and all(sign < "\N{GREEK CAPITAL LETTER HETA}" for sign in text)
    }
    with suppress(InputError):  # it has no text side
        check_has_words(model.extractor.spec)
        if len(texts) < 2 or len(model.state.head.words) == len(classes):
            return {}
        try:
            rows = unit(model.extractor.embed_words(list(texts.values()))).astype(np.float32)
            return dict(zip(texts, rows, strict=True))
        except InputError as error:
            log.warning("Going on without the class names as a second opinion. %s", error)
    return {}


def learn_pool(
    model: Model, before: State, pool: Pool, labelled: Inputs | None, needs_gain: bool
) -> list[str] | None:
    """Add a step of guesses, and return the missing classes. `before` lacks the `labelled`."""
    if len(model.classes) < 2:
        raise InputError("A model of one class has no label to guess. Add another class first.")
    words = names_as_words(model, model.classes)
    photos = pool.embedded(model, model, labelled)
    try:
        guessed = with_unlabelled(model.state, before, photos, words, pool.name)
    except NoGainError as error:
        if needs_gain:
            raise
        log.warning("Learning the rest, without the unlabelled photos. %s", error)
        return None
    if guessed.state is not model.state:
        model.take_guesses(guessed.state)
    if guessed.had_asked and labelled:
        discount_asked(model, labelled.ids())
    return guessed.missing


def health_after_guessing(model: Model, earlier: Health | None) -> Health:
    """Labels that came with the pool were checked `earlier`, as guesses could hide a fault."""
    found = model.check_up()
    if earlier is None:
        return found
    return replace(
        earlier,
        weak_classes=found.weak_classes,
        expected=found.expected,
        expected_reason=found.expected_reason,
        advice=found.advice,
    )


def discount_asked(model: Model, asked: Sequence[int]) -> None:
    """The photos that were asked for are the hardest, so their score is not that of new ones."""
    head = model.state.head.copy()
    assert head.judge is not None
    head.judge.outdate_probes(np.array(asked, np.int64))
    model.state = replace(model.state, head=head)
