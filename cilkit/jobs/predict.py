"""`cilkit predict`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from torch import Tensor

from cilkit.data.decoding import Source
from cilkit.data.names import warn_of_single_class
from cilkit.errors import InputError
from cilkit.features.inputs import Inputs, read_inputs
from cilkit.jobs.job import Job
from cilkit.model import look_alikes
from cilkit.model import predictions as answering
from cilkit.model.predictions import Candidate, Prediction
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.store import load_learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.passes import extract
from cilkit.runtime import ranks
from cilkit.storage.artifact import MODEL_KINDS, Artifact


class Predictor:
    """A model that is loaded once, and answers many times."""

    def __init__(self, learner: Learner, runtime: Runtime, artifact: Artifact | None) -> None:
        self.learner = learner
        self.runtime = runtime
        self.artifact = artifact  # None for a model that has never been saved
        self.extractor = extractor_for(learner, runtime)
        self._name = str(artifact.path) if artifact else "The model"
        self._must_warn = artifact is not None and learner.confidence is None

    @classmethod
    def open(cls, model: Path, job: Job) -> "Predictor":
        artifact = Artifact.open(model, *MODEL_KINDS)
        runtime = job.runtime(reseed=False)
        warn_of_single_class(artifact.classes)
        return cls(load_learner(artifact, runtime), runtime, artifact)

    def predict(
        self,
        inputs: Sequence[Source],
        top: int = 5,
        reject: bool = False,
        threshold: float | None = None,
        skip_bad: bool = False,
    ) -> Iterator[Prediction]:
        """Yield a prediction for each image, in order. A folder stands for the images in it."""
        for prediction, _ in self.with_features(inputs, top, reject, threshold, skip_bad):
            yield prediction

    def group(self, features: Tensor) -> list[int]:
        """Each row's group of look-alikes. They count from 0, and the largest comes first."""
        return look_alikes.group(self.learner.head.exact_statistics, features)

    def with_features(
        self,
        inputs: Sequence[Source],
        top: int,
        reject: bool,
        threshold: float | None,
        skip_bad: bool,
    ) -> Iterator[tuple[Prediction, Tensor]]:
        """As `predict`, with each image's features beside its prediction."""
        line = self.line_for(top, reject, threshold)
        if not inputs:
            return
        read = self.read(inputs, skip_bad)
        ranks.agree((self.artifact and self.artifact.digest, len(read.images)), "images or models")
        for batch in extract(self.extractor, read.images, "Predicting"):
            predictions = self.answers(batch.features, read.names[batch.positions], top, line)
            yield from zip(predictions, batch.features, strict=True)

    def read(self, inputs: Sequence[Source], skip_bad: bool) -> Inputs:
        cache = self.runtime.feature_cache
        return read_inputs(inputs, self.learner.backbone, self._name, skip_bad, cache)

    def line_for(self, top: int, reject: bool, threshold: float | None) -> float | None:
        """Check a request. Returns the familiarity below which it rejects an image, if any."""
        confidence = self.learner.confidence
        if not self.learner.steps:
            raise InputError("The model knows no class yet. Let it learn some photos first.")
        own_line = confidence.threshold if confidence else None
        line = answering.line_for(self._name, own_line, top, reject, threshold)
        if self._must_warn and confidence is None:
            answering.warn_of_no_calibration(self._name)
            self._must_warn = False
        return line

    def answers(
        self, features: Tensor, names: Sequence[str | int], top: int, line: float | None
    ) -> list[Prediction]:
        """A prediction for each row of features, which goes by that name."""
        classes = self.learner.classes
        answer = self.learner.answer(features)
        best = answer.logits.softmax(1).topk(min(top, len(classes)))
        predictions = []
        for name, labels, confidences, familiarity in zip(
            names,
            best.indices.tolist(),
            best.values.tolist(),
            answer.familiarity.tolist(),
            strict=True,
        ):
            ranked = list(map(Candidate, [classes[label] for label in labels], confidences))
            predictions.append(answering.prediction_of(name, ranked, familiarity, line))
        return predictions
