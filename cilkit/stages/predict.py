"""`cilkit predict`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from cilkit.artifact import MODEL_KINDS, Artifact
from cilkit.data.folders import find_images
from cilkit.data.images import ImageSet, file_reader
from cilkit.data.preprocessing import check_images
from cilkit.data.tables import read_vectors
from cilkit.errors import InputError
from cilkit.stages.request import Job
from cilkit.stages.store import check_input, load_learner


def predict(
    model: Path, inputs: Sequence[Path], job: Job, top: int = 5
) -> Iterator[dict[str, Any]]:
    runtime, artifact = job.runtime(), Artifact.open(model, *MODEL_KINDS)
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give image files, folders or an .npz file.")
    names: Sequence[str | int]
    if any(path.suffix.lower() == ".npz" for path in inputs):
        if len(inputs) > 1:
            raise InputError("Rows of an .npz file are named by number, so give one file alone.")
        vectors = read_vectors(inputs[0])
        check_input(artifact, vectors.shape[1])
        learner = load_learner(artifact, runtime)
        names, images = range(len(vectors)), ImageSet.of(vectors, torch.arange(len(vectors)))
    else:
        check_input(artifact, None)
        files = [file for p in inputs for file in (find_images(p) if p.is_dir() else [p])]
        check_images(files)
        learner, rows = load_learner(artifact, runtime), torch.arange(len(files))
        assert learner.backbone.preprocessing is not None
        names = [str(file) for file in files]
        images = ImageSet(file_reader(files, learner.backbone.preprocessing), rows, rows)

    classes = learner.classes
    for features, rows in learner.embed(images, runtime, "Predicting"):
        best = learner.scores(features).softmax(1).topk(min(top, len(classes)))
        for row, shares, labels in zip(*(t.tolist() for t in (rows, *best)), strict=True):
            pairs = zip(labels, shares, strict=True)
            ranked = [{"label": classes[label], "confidence": share} for label, share in pairs]
            yield {"path": names[row], **ranked[0], "top": ranked}
