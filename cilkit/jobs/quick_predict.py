"""`cilkit predict` without torch, whose import alone would take longer than the answer.

It serves the models that learnt in int8. Whether or not the cache held the graph and the
head's matrices, the same code then answers from the same numbers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cilkit.data.names import warn_of_single_class
from cilkit.data.preprocessing import Preprocessing
from cilkit.data.unlabelled import check_paths_exist, checked_photos, has_vectors
from cilkit.features.choosing import stored_extractor
from cilkit.features.engine import recorded_fingerprint
from cilkit.model import predictions as answering
from cilkit.model.predictions import Candidate, Prediction
from cilkit.papers.heads.cosine.scoring import USUAL_TEMPERATURE, Solution
from cilkit.progress import track
from cilkit.runtime import ranks
from cilkit.runtime.threads import thread_count
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact

_PHOTOS_A_THREAD = 8  # in a batch, whose answers are printed together


def applies(model: Path, inputs: Sequence[Path], options: RunOptions) -> bool:
    if (
        options.device not in ("auto", "cpu")
        or options.precision != "auto"
        or options.feature_cache
    ):
        return False
    if ranks.joined() or has_vectors(inputs):
        return False
    record = Artifact.read(model).manifest.model
    return record is not None and recorded_fingerprint(record) is not None


def predict(
    model: Path,
    inputs: Sequence[Path],
    top: int,
    reject: bool,
    threshold: float | None,
    skip_bad: bool,
) -> Iterator[Prediction]:
    """As `Predictor.predict`, for a request to which this `applies`."""
    artifact = Artifact.open(model, *MODEL_KINDS)
    record = artifact.model
    classes = artifact.classes
    confidence = record.confidence or {}
    warn_of_single_class(classes)
    line = answering.line_for(str(model), confidence.get("threshold"), top, reject, threshold)
    if not confidence:
        answering.warn_of_no_calibration(str(model))
    assert record.preprocessing is not None
    preprocessing = Preprocessing.from_json(record.preprocessing)
    check_paths_exist(inputs, skip_bad)
    photos = checked_photos(inputs, preprocessing, skip_bad)

    extractor = stored_extractor(artifact, RunOptions())
    solution = _solution(artifact)
    temperature = USUAL_TEMPERATURE * confidence.get("temperature", 1)
    positions = list(photos.good)
    size = _PHOTOS_A_THREAD * thread_count()
    with track("Predicting", len(positions)) as advance:
        for start in range(0, len(positions), size):
            batch = positions[start : start + size]
            frames = [extractor.frame(photos.sources[position]) for position in batch]
            features = extractor.embed(np.stack(frames))
            for position, row in zip(batch, features, strict=True):
                scores = solution.scores(row[None])
                familiarity = float(solution.familiarity(row[None], scores.max(1))[0])
                ranked = _ranked(scores[0] / temperature, classes, top)
                yield answering.prediction_of(photos.name_of(position), ranked, familiarity, line)
            advance(len(batch))


def _ranked(logits: np.ndarray, classes: list[str], top: int) -> list[Candidate]:
    odds = np.exp(logits - logits.max())
    probabilities = odds / odds.sum()
    best = np.argsort(-logits, kind="stable")[:top]
    return [Candidate(classes[label], float(probabilities[label])) for label in best]


def _solution(artifact: Artifact) -> Solution:
    import torch

    from cilkit.papers.heads.cosine.head import Cosine
    from cilkit.papers.store import load_head

    head = load_head(artifact)
    assert isinstance(head, Cosine)
    matrices = vars(head.solution(torch.float32))
    return Solution(**{name: part.numpy() for name, part in matrices.items()})
