"""What a `Model` asks of its head. Nobody tests a head's type: each says what it can do."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from cilkit.errors import InputError
from cilkit.model.calibration import Confidence
from cilkit.model.exposures import Exposure
from cilkit.model.ruled_out import RuledOut
from cilkit.model.statistics import Statistics
from cilkit.storage.destination import Content
from cilkit.storage.manifest import Kind
from cilkit.storage.steps import Step

if TYPE_CHECKING:
    import onnx

    from cilkit.model.cosine.head import Cosine
    from cilkit.model.cosine.held_out import HeldOut
    from cilkit.model.history.history import History
    from cilkit.model.recent import Recent

HEAD = "head"  # the name of its file


class Answer(NamedTuple):
    logits: np.ndarray  # calibrated: their softmax is the confidence
    familiarity: np.ndarray  # higher for an image of a known class


@dataclass(frozen=True)
class Totals:
    """All that a history adds up to. A label is a position in `classes`."""

    classes: Sequence[str]
    places: np.ndarray  # each class's label until now, or −1 for a new one
    statistics: Statistics
    words: Mapping[int, np.ndarray]  # of the described classes
    views: Mapping[int, np.ndarray]  # of the classes whose only photo is a cut-out
    steps: Sequence[Step]
    history: History


@dataclass(frozen=True)
class StoredHead:
    confidence: dict[str, Any] | None  # these two go into the manifest
    constants: dict[str, Any] | None
    files: dict[str, Content]  # its own, and any that its method keeps
    kind: Kind = "stream"
    holds_real_images: bool = False


class Head:
    """Turns features into scores. A `Model` changes only a `copy`, so others can go on reading."""

    name: str
    ruled_out = RuledOut.none()

    # What it can do.

    @property
    def can_learn(self) -> bool:
        """Whether it learns on a frozen backbone, by `follow` if it can undo, and else by `add`."""
        return False

    @property
    def can_undo(self) -> bool:
        """Whether it is a function of its `statistics`, so that a history can correct it."""
        return False

    @property
    def can_join(self) -> bool:
        return False

    @property
    def takes_counterexamples(self) -> bool:
        """Whether it rejects images that are like those of `ruled_out`."""
        return False

    def check_can_merge(self, model: str) -> None:
        raise InputError(
            f"What the head of {model} learnt depends on the order of its images, so it cannot be "
            "merged. Use learn, or slda with the exact covariance, ncm, sqda or offline."
        )

    def check_takes_words(self, model: str) -> None:
        raise InputError(
            f"Only a model that cilkit learn started can learn from words, and {model} is not "
            "one. Give photos instead."
        )

    @property
    def takes_guesses(self) -> bool:
        """Whether unlabelled photos become a step of their own, and not `take_unlabelled`'s."""
        return False

    def check_takes_unlabelled(self) -> None:
        if not self.takes_guesses:
            raise InputError(
                "--unlabelled is for a --model from cilkit import or cilkit learn. Give the photos "
                "to cilkit upgrade, which makes such a model of this one."
            )

    def check_takes_balance(self) -> None:
        raise InputError("--balance is for a --model from cilkit import. Drop it.")

    def check_fits(self, classes: int, images: int) -> None:
        """Refuse to learn so many images, and then have so many classes, in too little memory."""

    # What it knows.

    @property
    def confidence(self) -> Confidence | None:
        raise NotImplementedError

    @property
    def statistics(self) -> Statistics | None:
        """Those of all that it learnt, if it keeps them exactly."""
        return None

    @property
    def counts(self) -> np.ndarray | None:
        """How many images each class has learnt from, if it knows."""
        return self.statistics.counts if self.statistics else None

    @property
    def words(self) -> Mapping[int, np.ndarray]:
        return {}

    @property
    def views(self) -> Mapping[int, np.ndarray]:
        return {}

    @property
    def judge(self) -> Cosine | None:
        """Its own scores on the scale of a cosine, for the health check, if it has such."""
        return None

    def settings(self) -> dict[str, Any]:
        """Those that the manifest records beside its name."""
        return {}

    def answer(self, features: np.ndarray) -> Answer:
        raise NotImplementedError

    def hits_by_beta(self, features: np.ndarray, labels: np.ndarray) -> dict[float, int]:
        """For a head whose β can be chosen, how many it gets right at each."""
        return {}

    def exposures(self) -> Iterator[Exposure]:
        raise NotImplementedError

    def stored(self, with_photo_ids: bool) -> StoredHead:
        raise NotImplementedError

    def onnx_graph(self) -> onnx.ModelProto:
        """From `features` to `probabilities`, `familiarity` and `logits`."""
        raise NotImplementedError

    def onnx_bytes(self) -> int:
        """The size of that graph's weights, found without making it."""
        raise NotImplementedError

    # Changing it.

    def copy(self) -> Self:
        """This will do for a head that replaces its arrays, and never writes into them."""
        return copy.copy(self)

    def add(self, features: np.ndarray, labels: np.ndarray) -> None:
        raise NotImplementedError

    def follow(self, totals: Totals) -> None:
        """Become the head that these totals give. `calibrate` comes later."""
        raise NotImplementedError

    def calibrate(self, recent: Recent, classes: Sequence[str]) -> HeldOut | None:
        """Bring the confidence up to date. Returns what the `judge` scored for it, if anything."""
        raise NotImplementedError

    def end_step(self, steps: Sequence[Step]) -> None:
        """The last of these steps is complete and calibrated, and has its id."""

    def warn_of_step(self, steps: Sequence[Step], classes: Sequence[str]) -> None:
        """Log what the user should know of the last step, beyond the health check."""

    def take_unlabelled(self, features: np.ndarray, step_id: str) -> None:
        raise NotImplementedError

    def set_balance(self, balance: float) -> None:
        raise NotImplementedError

    def keep(self, labels: np.ndarray) -> None:
        """Forget all other classes, as well as it can with no history."""
        raise NotImplementedError

    def join(self, source: int, target: int) -> None:
        """Give the source class's samples to the earlier target class, leaving it empty."""
        raise NotImplementedError

    def merge(self, other: Any, places: np.ndarray) -> None:
        """Take in a head of the same name, whose class i is our `places[i]`."""
        raise NotImplementedError
