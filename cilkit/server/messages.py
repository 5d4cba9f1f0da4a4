"""What the routes take and give. FastAPI checks requests by these, and describes them at /docs."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, with_config

from cilkit import api

MOST_PHOTOS_AN_ANSWER = 1000
SheetKind = Literal["strangers", "unsure", "sure"]
Mark = Literal["discarded", "later", "none_of_these", "checked"]
_STRICT = ConfigDict(extra="forbid")  # a mistyped option must not be passed over
_PhotoIds = Annotated[list[str], Field(max_length=MOST_PHOTOS_AN_ANSWER)]


class PredictOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    top: int = Field(5, ge=1, description="How many of the likeliest classes to list.")
    reject: bool = Field(False, description="Answer unknown for what is of no known class.")
    threshold: float | None = Field(
        None, description="Reject below this familiarity, instead of the model's own threshold."
    )
    watch: bool = Field(True, description="Count the photos in /drift and /metrics.")


class LearnOptions(BaseModel):
    model_config = _STRICT
    relearn: bool = Field(False, description="Take back photos that were picked out and undone.")
    burst: bool = Field(
        False, description="They are frames of one recording, and count as one in every estimate."
    )


class UndoOptions(BaseModel):
    model_config = _STRICT
    step: int | None = Field(None, description="Default: the latest that a service taught.")


@with_config(_STRICT)
@dataclass(frozen=True)
class Answer:
    """One name for the ticked photos of a sheet. Photos are given by their ids.

    A photo that has another label or is set aside refuses it, with 409. To correct that answer,
    give its label or mark as `instead_of`.
    """

    label: str
    photos: _PhotoIds
    unticked: _PhotoIds = field(default_factory=list)
    instead_of: str | None = None


@with_config(_STRICT)
@dataclass(frozen=True)
class Marking:
    """A null `mark` puts the photos back. `checked` says that a suspect label is right."""

    mark: Mark | None
    photos: _PhotoIds


@with_config(_STRICT)
@dataclass(frozen=True)
class ClassEdit:
    """`rename` has each class's new name, and `join` the class that each becomes part of."""

    rename: dict[str, str] = field(default_factory=dict)
    join: dict[str, str] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)


@with_config(_STRICT)
@dataclass(frozen=True)
class Box:
    """`box` is left, top, right and bottom, in the upright photo's pixels."""

    label: str
    box: tuple[float, float, float, float]


@with_config(_STRICT)
@dataclass(frozen=True)
class Boxes:
    objects: Annotated[list[Box], Field(max_length=MOST_PHOTOS_AN_ANSWER)]


@dataclass(frozen=True)
class Error:
    """`detail` has the cause and the remedy.

    A stale answer about the inbox also lists the photos that are `gone`, or `answered` already.
    """

    detail: str
    gone: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Predictions:
    predictions: list[api.CalibratedPrediction | api.Prediction]


@dataclass(frozen=True)
class Taught:
    """Of the photos, `learnt` were new, `moved` had another label, and `skipped` had this one.

    `left_out` had been picked out and undone under it. `health` is that of `cilkit learn --json`.
    """

    label: str
    learnt: int = 0
    moved: int = 0
    skipped: int = 0
    left_out: int = 0
    step: int | None = None
    health: dict[str, Any] | None = None


@dataclass(frozen=True)
class Step:
    step: int


@dataclass(frozen=True)
class Action:
    id: str
    description: str


@dataclass(frozen=True)
class Actions:
    """What this tab can undo next, and redo next."""

    undo: Action | None
    redo: Action | None


@dataclass(frozen=True)
class Name:
    label: str
    is_new: bool


@dataclass(frozen=True)
class Classes:
    """`scenes` is how many photos it has learnt with boxes. The rest is as in `learn --json`."""

    classes: list[str]
    counts: dict[str, int | None]
    scenes: int
    weak_classes: list[dict[str, Any]]
    expected: dict[str, float] | None
    expected_reason: str | None
    advice: dict[str, Any] | None


@dataclass(frozen=True)
class History:
    steps: list[dict[str, Any]]


@dataclass(frozen=True)
class Limits:
    files: int
    bytes: int
    pixels: int


@dataclass(frozen=True)
class Status:
    """`out` is null if the service only predicts, and `inbox` if it has none.

    `revision` changes whenever the model does.
    """

    status: str
    version: str
    model: str
    out: str | None
    inbox: str | None
    model_can_learn: bool
    can_reject: bool
    can_learn_unknown: bool
    can_explain: bool
    can_find: bool
    revision: str
    limits: Limits


@dataclass(frozen=True)
class SheetPhoto:
    id: str
    name: str
    confidence: float | None
    sure: bool | None = None


@dataclass(frozen=True)
class Sheet:
    """Photos that seem to be of one class: `label`, or if that is null, one with no name yet."""

    kind: SheetKind
    label: str | None
    suggestions: list[str]
    photos: list[SheetPhoto]
    later: bool = False


@dataclass(frozen=True)
class Suspects:
    """Photos that were learnt as `label`, and look like `suggested`."""

    label: str
    suggested: str
    photos: list[SheetPhoto]


@dataclass(frozen=True)
class Photos:
    photos: list[SheetPhoto]


@dataclass(frozen=True)
class Unreadable:
    name: str
    cause: str


@dataclass(frozen=True)
class InboxState:
    """While `reading` or `sorting` is true, asking again will give newer sheets."""

    found: int
    read: int
    reading: bool
    sorting: bool
    labelled: int
    finds_strangers: bool
    unreadable: list[Unreadable]
    sheets: list[Sheet]
    suspects: list[Suspects]
    discarded: int
    none_of_these: int
