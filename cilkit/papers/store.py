"""Learners to and from artifacts. docs/artifacts.md describes the files."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from weakref import WeakValueDictionary

from cilkit.data.catalog import Catalog
from cilkit.data.preprocessing import Preprocessing
from cilkit.features.choosing import stored_extractor
from cilkit.features.engine import recorded_fingerprint
from cilkit.model.backbone_rules import mixing_refusal
from cilkit.model.head import HEAD
from cilkit.model.history.files import is_history_file
from cilkit.model.promise import lapses_from
from cilkit.model.regions.storing import FINDER, is_finder_file
from cilkit.model.storing import BACKBONE
from cilkit.networks import backbones
from cilkit.networks.backbones import Backbone
from cilkit.networks.backbones.stored import Int8Backbone
from cilkit.networks.extractor import TorchExtractor
from cilkit.networks.runtime import gpu_settings
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import as_arrays, load_tensors
from cilkit.papers.calibration import Confidence
from cilkit.papers.heads import STREAMING_HEADS
from cilkit.papers.heads.base import Head
from cilkit.papers.learner import Learner
from cilkit.papers.methods import METHODS
from cilkit.papers.methods.kept_files import EXEMPLARS, Files, KeptFile
from cilkit.papers.stages.work import Work
from cilkit.papers.training.extractors import extractor_for
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import as_values, build
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content
from cilkit.storage.files import digest
from cilkit.storage.manifest import DataRecord, Manifest, ModelRecord, RunRecord
from cilkit.storage.steps import sealed

log = logging.getLogger(__name__)

# Looks at a model and at its last step's images just before saving, and gives its history's files.
Review = Callable[[Learner, Catalog, Runtime], Mapping[str, Content]]

_extractors: WeakValueDictionary[str, TorchExtractor] = WeakValueDictionary()


@gpu_settings.restored()
def torch_extractor(artifact: Artifact, options: RunOptions) -> TorchExtractor:
    """For a `Model`. Those that are loaded at once, and have one backbone, share it."""
    runtime = Runtime.choose(options.device, options.precision, options.seed)
    model = artifact.model
    file = artifact.file(BACKBONE)
    key = digest(
        file.sha256, model.backbone, model.preprocessing, runtime.device, runtime.precision
    )
    extractor = _extractors.get(key)
    if extractor is None:
        extractor = TorchExtractor(load_backbone(artifact), runtime, (model.backbone, file))
        _extractors[key] = extractor
    return extractor


def load_learner(artifact: Artifact, runtime: Runtime) -> Learner:
    model = artifact.model
    if runtime.may_quantise and recorded_fingerprint(model):
        backbone: Backbone = Int8Backbone(stored_extractor(artifact, RunOptions()))
    else:
        backbone = load_backbone(artifact)
    learner = Learner(backbone, load_head(artifact), model.steps)
    learner.confidence = Confidence.from_json(model.confidence) if model.confidence else None
    return learner.to(runtime.device)


def load_head(artifact: Artifact) -> Head:
    """The head alone, which needs no network to be built."""
    model = artifact.model
    kind: type[Head]
    if model.head_name in STREAMING_HEADS:
        kind = STREAMING_HEADS[model.head_name]
    else:
        kind = next(m.head for m in METHODS.values() if m.head.name == model.head_name)
    head = kind(model.width, build(kind.Settings, model.head))
    head.use_constants(model.constants)
    head.load_state_dict(load_tensors(artifact, HEAD))
    return head


def load_backbone(artifact: Artifact) -> Backbone:
    stored = artifact.model.preprocessing
    preprocessing = Preprocessing.from_json(stored) if stored else None
    weights = load_tensors(artifact, BACKBONE)
    # A stream can run on a backbone that a method made, so every method is asked.
    for method in METHODS.values():
        if backbone := method.restore_backbone(artifact.model, preprocessing, weights):
            return backbone
    return backbones.restore(artifact.model.backbone, preprocessing, weights)


def kept_in(artifact: Artifact) -> list[str]:
    """Every tensor file but those of the backbone, the head and the history."""
    names = [name for name in artifact.tensor_files if not is_finder_file(name)]
    return [name for name in names if name not in (BACKBONE, HEAD) and not is_history_file(name)]


def load_kept_files(artifact: Artifact) -> Files:
    return {name: load_tensors(artifact, name) for name in kept_in(artifact)}


def declared_kept_files() -> dict[str, KeptFile]:
    """By name, each file that some method keeps."""
    return {file.name: file for method in METHODS.values() for file in method.kept_files}


def warn_of_dropping_history(parent: Artifact, cause: str) -> None:
    if parent.has(FINDER):
        log.warning("The result lacks what %s has learnt of where objects are.", parent.path)
    if any(map(is_history_file, parent.tensor_files)):
        log.warning(
            "%s, so unlike %s, the result can undo no step and know no photo again.",
            cause,
            parent.path,
        )


def check_precision_is_kept(parent: Artifact, learner: Learner) -> None:
    if recorded_fingerprint(parent.model) and learner.backbone.engine is None:
        raise mixing_refusal(str(parent.path))


def save_learner(
    work: Work,
    learner: Learner,
    data: DataRecord,
    run: RunRecord,
    kept_files: Files | None = None,
    features_from: Artifact | None = None,
    history: Mapping[str, Content] | None = None,
) -> Path:
    """Write a model. A stage that learnt no image names the model that its `features_from`."""
    backbone, head = learner.backbone, learner.head
    kept_files = kept_files or {}
    if features_from:
        extractor = features_from.model.extractor
    else:
        extractor = asdict(extractor_for(learner, work.runtime).identity)
    model = ModelRecord(
        steps=list(map(sealed, learner.steps)),
        backbone=backbone.spec,
        head={"name": head.name, **as_values(head.options)},
        preprocessing=backbone.preprocessing.to_json() if backbone.preprocessing else None,
        confidence=learner.confidence.to_json() if learner.confidence else None,
        parameters=backbone.parameter_count(),
        extractor=extractor,
        constants=head.constants,
        promise_lapsed=lapses_from(parent.manifest.model for parent in work.parents),
    )
    manifest = Manifest(
        kind="stream" if head.is_streaming else "classifier",
        classes=learner.classes,
        run=run,
        data=data,
        model=model,
        holds_real_images=EXEMPLARS.name in kept_files and backbone.preprocessing is not None,
    )
    weights = backbone.engine.weights() if backbone.engine else as_arrays(backbone.weights())
    tensors = {name: as_arrays(own) for name, own in {HEAD: head.tensors(), **kept_files}.items()}
    return work.save(manifest, {BACKBONE: weights, **tensors, **(history or {})})
