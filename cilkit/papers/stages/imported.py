"""An imported model, as the stages that train or label see it."""

from pathlib import Path

from cilkit.networks.imported.head import Imported
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import Confidence
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner
from cilkit.papers.store import load_backbone, load_learner
from cilkit.storage.artifact import MODEL_KINDS, Artifact


def is_imported(model: Artifact) -> bool:
    return model.kind in MODEL_KINDS and model.model.head_name == Imported.name


def open_classifier(path: Path) -> Artifact:
    """A model with an output layer to train or to label with: a trained or an imported one."""
    return Artifact.open(path, "stream" if is_imported(Artifact.read(path)) else "classifier")


def load_classifier(model: Artifact, runtime: Runtime) -> Learner:
    """With an imported model's scores as a plain output layer."""
    if not is_imported(model):
        return load_learner(model, runtime)
    backbone = load_backbone(model)
    head = Linear(backbone.width)
    head.adopt(*Imported.load(model).layer(), added=0)
    learner = Learner(backbone, head, model.model.steps)
    learner.confidence = Confidence.from_json(model.model.confidence or {})
    return learner.to(runtime.device)
