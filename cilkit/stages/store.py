"""Models to and from artifacts. docs/artifacts.md describes the files."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from torch import Tensor

from cilkit import backbones
from cilkit.artifact import Artifact
from cilkit.config import Values, as_values, build
from cilkit.data.catalog import Catalog
from cilkit.data.images import ImageSet
from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.heads import HEADS, StreamingHead
from cilkit.learner import Learner, Step
from cilkit.runtime import Runtime
from cilkit.stages.request import Work


def load_learner(artifact: Artifact, runtime: Runtime) -> Learner:
    manifest = artifact.manifest
    stored = manifest["preprocessing"]
    preprocessing = Preprocessing.from_json(stored) if stored else None
    backbone = backbones.restore(manifest["backbone"], preprocessing, artifact.tensors("backbone"))
    kind = HEADS[manifest["head"]["name"]]
    head = kind(backbone.width, build(kind.Settings, manifest["head"]))
    head.restore(artifact.tensors("head"))
    steps = [Step(**step) for step in manifest["steps"]]
    return Learner(backbone, head, steps).to(runtime.device)


def load_exemplars(artifact: Artifact) -> ImageSet | None:
    return ImageSet.of(**artifact.tensors("exemplars")) if artifact.has("exemplars") else None


def save_learner(
    work: Work,
    learner: Learner,
    record: Values,
    extras: Mapping[str, Mapping[str, Tensor]],
    parents: Iterable[Artifact],
) -> Path:
    preprocessing = learner.backbone.preprocessing
    manifest = {
        "kind": "stream" if isinstance(learner.head, StreamingHead) else "classifier",
        "classes": learner.classes,
        "steps": [asdict(step) for step in learner.steps],
        "holds_real_images": "exemplars" in extras and preprocessing is not None,
        "backbone": learner.backbone.spec,
        "head": {"name": learner.head.name, **as_values(learner.head.options)},
        "preprocessing": asdict(preprocessing) if preprocessing else None,
        **record,
    }
    tensors = {"backbone": learner.backbone.weights(), "head": learner.head.tensors(), **extras}
    return work.destination.write(manifest, tensors, parents=parents)


def check_input(model: Artifact, vector_width: int | None) -> None:
    """A model takes images or vectors of one width, never both."""
    width = None if model.manifest["preprocessing"] else model.manifest["backbone"]["width"]
    if width != vector_width:
        wanted, given = (f"{w}-wide vectors" if w else "images" for w in (width, vector_width))
        raise InputError(f"{model.path} takes {wanted}, and the data has {given}. Give {wanted}.")


def check_data(model: Artifact, catalog: Catalog) -> None:
    check_input(model, catalog.vector_width)
    catalog.check_files()
