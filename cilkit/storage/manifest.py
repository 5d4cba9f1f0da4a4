"""The manifest as typed records. docs/artifacts.md describes each key.

On disk the records' fields lie side by side in one JSON object.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from cilkit.storage.migration import upgraded_manifest
from cilkit.storage.steps import Step, StepRecord

FORMAT_VERSION = 4

Kind = Literal["classifier", "stream", "gan", "replay"]
KINDS: dict[str, str] = {
    "classifier": "a trained classifier (from train-base or increment)",
    "stream": "a streaming model (from learn or slda-stream)",
    "gan": "a generator (from train-gan)",
    "replay": "a replay set (from sample)",
}
MODEL_KINDS: tuple[Kind, ...] = ("classifier", "stream")


@dataclass(frozen=True)
class ModelRecord:
    """What is needed, beside the tensors, to build a model again.

    The backbone, the head, the preprocessing and the confidence each read their own dictionary.
    """

    steps: list[Step]
    backbone: dict[str, Any]
    head: dict[str, Any]
    preprocessing: dict[str, Any] | None  # None for a model of ready vectors
    confidence: dict[str, Any] | None
    parameters: int | None = None
    extractor: dict[str, Any] | None = None  # what computed the features that it last learnt
    constants: dict[str, Any] | None = None  # the head's tuned numbers, if it has any
    promise: dict[str, Any] | None = None  # from `calibrate`
    promise_lapsed: bool = False  # an ancestor had one

    @property
    def backbone_name(self) -> str:
        return str(self.backbone["name"])

    @property
    def width(self) -> int:
        """The number of features."""
        return int(self.backbone["width"])

    @property
    def mirror(self) -> bool:
        return bool(self.backbone.get("mirror", False))

    @property
    def image_size(self) -> list[int] | None:
        """The height and the width at which it takes images."""
        return self.preprocessing["size"] if self.preprocessing else None

    @property
    def head_name(self) -> str:
        return str(self.head["name"])


@dataclass(frozen=True)
class DataRecord:
    """What is known of the images behind an artifact. The defaults describe no images."""

    data: str = ""  # the name of the last step's data
    sources: list[str] = field(default_factory=list)  # those of all steps
    fingerprints: list[str] = field(default_factory=list)  # a hash of each step's set of images
    counted: list[str] = field(default_factory=list)  # the sets that the statistics hold
    class_order: str = "natural"
    holdout: float = 0.0
    holdouts: dict[str, float] = field(default_factory=dict)  # by class, if above 0
    held_by_clip: list[str] = field(default_factory=list)
    # For each class that is held by burst, the draws of its held-out images, by short hashes.
    held_images: dict[str, dict[str, float]] = field(default_factory=dict)
    # By class: the smaller share that left a step at least one of its images to learn.
    lowered_holdouts: dict[str, float] = field(default_factory=dict)
    label_from: str | None = None  # these three are the flags, as they were last given
    path_column: str | None = None
    label_column: str | None = None
    split_columns_read: bool = True  # by every step: formats 1 and 2 learnt a table's test rows
    edited: bool = False  # by `cilkit classes`
    skipped: list[dict[str, str]] = field(default_factory=list)
    sound_scatter: bool = True  # a removal in format 1 left the scatter of too many images
    keeps_history: bool = True  # whether `learn` adds its steps to a history
    undone: dict[str, int] = field(default_factory=dict)  # the numbers of such steps, by their ids
    # Today's name of each class that was renamed or joined, by a digest of the name that it had.
    former_names: dict[str, str] = field(default_factory=dict)

    @property
    def held_by_frame(self) -> set[str]:
        """The classes whose holdout is by image. For one of words alone, that is still open."""
        with_images = {name for name, share in self.holdouts.items() if share < 1}
        return with_images.difference(self.held_by_clip, self.held_images)


@dataclass(frozen=True)
class RunRecord:
    """How a command made the artifact."""

    stage: str
    preset: str
    settings: dict[str, Any]
    metrics: dict[str, Any]
    seed: int
    device: str
    precision: str
    request: str | None  # a hash by which `--resume` knows a finished run


@dataclass(frozen=True)
class Manifest:
    kind: Kind
    classes: list[str]
    run: RunRecord
    data: DataRecord | None = None  # a replay set has none
    model: ModelRecord | None = None
    holds_real_images: bool = False
    guided: bool = False  # a generator that a classifier steered, or replay drawn from one

    @property
    def steps(self) -> list[Step]:
        return self.model.steps if self.model else []

    def as_json(self) -> dict[str, Any]:
        """The keys to store. Writing adds those of the format, the files and the parents."""
        content: dict[str, Any] = {
            "kind": self.kind,
            "classes": self.classes,
            "holds_real_images": self.holds_real_images,
        }
        content |= vars(self.model) if self.model else {"guided": self.guided}
        if self.model:
            steps = self.model.steps
            content["steps"] = [
                {"classes": step.classes, "method": step.method, "beta": step.beta}
                for step in steps
            ]
            content["step_records"] = [vars(step.record) for step in steps]
        return content | (vars(self.data) if self.data else {}) | vars(self.run)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], digest: str) -> Manifest:
        """Read a manifest of any format so far. `digest` is the hash of its file."""
        stored = upgraded_manifest(stored, digest)
        model = None
        if stored["kind"] in MODEL_KINDS:
            steps = [
                Step(**step, record=StepRecord(**record))
                for step, record in zip(stored["steps"], stored["step_records"], strict=True)
            ]
            model = ModelRecord(**_fields_of(ModelRecord, {**stored, "steps": steps}))
        return cls(
            kind=stored["kind"],
            classes=stored["classes"],
            run=RunRecord(**_fields_of(RunRecord, stored)),
            data=DataRecord(**_fields_of(DataRecord, stored)) if "data" in stored else None,
            model=model,
            holds_real_images=stored["holds_real_images"],
            guided=stored.get("guided", False),
        )


def _fields_of(record: type[Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    return {entry.name: stored[entry.name] for entry in fields(record) if entry.name in stored}
