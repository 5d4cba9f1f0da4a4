"""Models to and from artifacts. docs/artifacts.md describes the files."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from cilkit.data.catalog import Catalog
from cilkit.data.photo_ids import NO_ID
from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.features.engine import recorded_fingerprint
from cilkit.jobs.work import Work
from cilkit.model.history.files import from_files, is_history_file, to_files
from cilkit.model.history.following import steps_undoable_by
from cilkit.model.history.history import History
from cilkit.networks import backbones
from cilkit.networks.backbones import Backbone
from cilkit.networks.backbones.stored import StoredBackbone
from cilkit.networks.imported.head import Imported
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import as_arrays, load_tensors
from cilkit.papers.calibration import Confidence
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.heads.base import Head, StreamingHead
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods import METHODS
from cilkit.papers.methods.kept_files import EXEMPLARS, Files, KeptFile
from cilkit.papers.training.extractors import extractor_for
from cilkit.settings.schemas import Values, as_values, build
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content
from cilkit.storage.inheritance import data_with_imageless
from cilkit.storage.manifest import DataRecord, Manifest, ModelRecord, RunRecord

log = logging.getLogger(__name__)

# Looks at a model and at the images of its last step just before saving, and gives its history.
Review = Callable[[Learner, Catalog, Runtime], History | None]

BACKBONE = "backbone"
HEAD = "head"


def load_learner(artifact: Artifact, runtime: Runtime) -> Learner:
    model = artifact.model
    if runtime.may_quantise and (fingerprint := recorded_fingerprint(model)):
        backbone: Backbone = StoredBackbone(
            model.backbone,
            load_preprocessing(artifact),
            artifact.file(BACKBONE).read(),
            fingerprint,
            model.parameters or 0,
            backbones.restore,
        )
    else:
        backbone = load_backbone(artifact)
    learner = Learner(backbone, load_head(artifact), model.steps)
    learner.confidence = Confidence.from_json(model.confidence) if model.confidence else None
    return learner.to(runtime.device)


def head_class(artifact: Artifact) -> type[Head]:
    name = artifact.model.head_name
    if name == Imported.name:  # no --head, since only import can start it
        return Imported
    if name in STREAMING_HEADS:
        return STREAMING_HEADS[name]
    return next(method.head for method in METHODS.values() if method.head.name == name)


def load_head(artifact: Artifact) -> Head:
    """The head alone, which needs no network to be built."""
    model = artifact.model
    kind = head_class(artifact)
    head = kind(model.width, build(kind.Settings, model.head))
    head.load_state_dict(load_tensors(artifact, HEAD))
    return head


def load_preprocessing(artifact: Artifact) -> Preprocessing | None:
    stored = artifact.model.preprocessing
    return Preprocessing.from_json(stored) if stored else None


def load_backbone(artifact: Artifact) -> Backbone:
    preprocessing = load_preprocessing(artifact)
    weights = load_tensors(artifact, BACKBONE)
    # A stream can run on a backbone that a method made, so every method is asked.
    for method in METHODS.values():
        if backbone := method.restore_backbone(artifact.model, preprocessing, weights):
            return backbone
    return backbones.restore(artifact.model.backbone, preprocessing, weights)


def load_kept_files(artifact: Artifact) -> Files:
    """Every tensor file but those of the backbone, the head and the history."""
    return {
        name: load_tensors(artifact, name)
        for name in artifact.tensor_files
        if name not in (BACKBONE, HEAD) and not is_history_file(name)
    }


def has_history(artifact: Artifact) -> bool:
    return any(map(is_history_file, artifact.tensor_files))


def load_history(artifact: Artifact) -> History | None:
    artifact.check_history()
    if not has_history(artifact):
        return None
    files = {
        name: load_tensors(artifact, name)
        for name in artifact.tensor_files
        if is_history_file(name)
    }
    return from_files(files, artifact.classes, _undoable_ids(artifact.model.steps))


def warn_of_dropping_history(parent: Artifact, cause: str) -> None:
    if has_history(parent):
        log.warning(
            "%s, so unlike %s, the result can undo no step and know no photo again.",
            cause,
            parent.path,
        )


def _undoable_ids(steps: Sequence[Step]) -> list[str]:
    return [step.record.id for step in steps if step.record.undoable]


def declared_kept_files() -> dict[str, KeptFile]:
    """By name, each file that some method keeps."""
    return {file.name: file for method in METHODS.values() for file in method.kept_files}


def save_learner(
    work: Work,
    learner: Learner,
    data: DataRecord,
    run: RunRecord,
    kept_files: Files | None = None,
    features_from: Artifact | None = None,
    history: History | None = None,
) -> Path:
    """Write a model. A stage that learnt no image names the model that its `features_from`."""
    if features_from:
        extractor = features_from.model.extractor
    else:
        extractor = asdict(extractor_for(learner, work.runtime).identity)
    manifest, tensors = stored_form(learner, data, run, extractor, kept_files or {}, history)
    contents: dict[str, Content] = {name: as_arrays(group) for name, group in tensors.items()}
    if isinstance(learner.backbone, StoredBackbone):  # it is the first parent's
        return work.save(manifest, {BACKBONE: work.parents[0].file(BACKBONE), **contents})
    return work.save(manifest, {BACKBONE: as_arrays(learner.backbone.weights()), **contents})


def stored_form(
    learner: Learner,
    data: DataRecord,
    run: RunRecord,
    extractor: Values | None,
    kept_files: Files,
    history: History | None,
) -> tuple[Manifest, Files]:
    """A model's manifest and all but the backbone's tensors. Without a `history`, it is sealed."""
    backbone = learner.backbone
    head_tensors = learner.head.tensors()
    if isinstance(learner.head, Cosine):
        counts = zip(learner.classes, learner.head.statistics.counts.tolist(), strict=True)
        data = data_with_imageless(data, [name for name, count in counts if not count])
        if history is None:
            head_tensors["probes.photos"] = torch.full_like(learner.head.probes.photos, NO_ID)
    steps = steps_undoable_by(history, learner.steps)
    history_files = to_files(history, learner.classes, _undoable_ids(steps)) if history else {}
    model = ModelRecord(
        steps=steps,
        backbone=backbone.spec,
        head={"name": learner.head.name, **as_values(learner.head.options)},
        preprocessing=backbone.preprocessing.to_json() if backbone.preprocessing else None,
        confidence=learner.confidence.to_json() if learner.confidence else None,
        parameters=backbone.parameter_count(),
        extractor=dict(extractor) if extractor else None,
    )
    manifest = Manifest(
        kind="stream" if isinstance(learner.head, StreamingHead) else "classifier",
        classes=learner.classes,
        run=run,
        data=data,
        model=model,
        holds_real_images=EXEMPLARS.name in kept_files and backbone.preprocessing is not None,
    )
    return manifest, {HEAD: head_tensors, **kept_files, **history_files}


def check_input(model: Artifact, vector_width: int | None) -> None:
    """A model takes images, or vectors of one width. `vector_width` is None for images."""
    own_width = None if model.model.preprocessing else model.model.width
    check_input_width(str(model.path), own_width, vector_width)


def check_input_width(model_name: str, own_width: int | None, vector_width: int | None) -> None:
    if own_width != vector_width:
        wanted = _input_name(own_width)
        given = _input_name(vector_width)
        raise InputError(f"{model_name} takes {wanted}, and the data has {given}. Give {wanted}.")


def _input_name(vector_width: int | None) -> str:
    return f"{vector_width}-wide vectors" if vector_width else "images"
