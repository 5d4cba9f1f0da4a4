"""`cilkit import`."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cilkit.data.catalog import Catalog
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.job import Job
from cilkit.jobs.work import Work
from cilkit.networks import classifiers
from cilkit.networks.imported.head import Imported
from cilkit.networks.tensors import as_arrays
from cilkit.papers.calibration import own_confidence
from cilkit.papers.learner import Learner, Step
from cilkit.papers.store import BACKBONE, check_input_width, save_learner, stored_form
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract
from cilkit.settings.importing import Source, View
from cilkit.settings.schemas import Values, as_values, build, check_keys, keys
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Destination
from cilkit.storage.manifest import DataRecord
from cilkit.storage.steps import next_record

log = logging.getLogger(__name__)
_LOW_ACCURACY = 0.5


def import_classifier(source: Source, data: DataChoice | None, job: Job) -> Path:
    """Make a model of a classifier from elsewhere. `data` has photos of its own classes."""
    work = Work("import", job)
    check_keys(job.overrides, keys(View), "import")
    view = build(View, job.overrides)
    catalog = None
    if data:
        data = replace(data, refuse_doubts=True)
        catalog, _ = data.training(for_classifier=False)
        check_input_width(source.name, None, catalog.vector_width)
    classifier = classifiers.load(source, view)
    if data and catalog:
        _check_classes(source, classifier.classes, catalog)
        catalog = data.check(catalog, cache=work.runtime.feature_cache)

    learner = _learner(source, classifier, catalog).to(work.runtime.device)
    if finished := work.begin([], learner.steps[0].record.id):
        return finished
    metrics: Values = {"images": 0}
    record = DataRecord()
    if data and catalog:
        metrics = _measure(learner, catalog, work)
        record = data.record(None, catalog)
    run = work.record(as_values(view), {**metrics, "logit_error": classifier.logit_error})
    return save_learner(work, learner, record, run)


@contextmanager
def imported_on_the_way(source: Source, job: Job) -> Iterator[Artifact]:
    """For a stage whose `--model` is a classifier from elsewhere. The import is not kept."""
    work = Work("import", job)
    view = build(View, job.overrides)
    learner = _learner(source, classifiers.load(source, view), None)
    run = work.record(as_values(view), {})
    manifest, tensors = stored_form(learner, DataRecord(), run, None, {}, None)
    tensors[BACKBONE] = learner.backbone.weights()
    with TemporaryDirectory() as folder:
        arrays = {name: as_arrays(group) for name, group in tensors.items()}
        imported = Destination(Path(folder, "imported"), False).write(manifest.as_json(), arrays)
        # Its manifest has today's date, and --resume must know the same classifier tomorrow.
        lasting = hashlib.sha256(learner.steps[0].record.id.encode()).hexdigest()
        yield replace(imported, digest=lasting)


def _learner(
    source: Source, classifier: classifiers.Classifier, catalog: Catalog | None
) -> Learner:
    head = Imported.of_layer(classifier.weight, classifier.bias)
    layer = hashlib.sha256(classifier.weight.numpy().tobytes() + classifier.bias.numpy().tobytes())
    content = [
        classifier.backbone.fingerprint(),
        layer.hexdigest(),
        classifier.classes,
        catalog.fingerprint() if catalog else None,
    ]
    record = next_record([], {}, _short_name(source), content)
    record = record.with_counts(catalog.counts() if catalog else {})
    learner = Learner(
        classifier.backbone, head, [Step(classifier.classes, "import", record=record)]
    )
    learner.confidence = own_confidence(head)
    log.info("%s has %d classes: %s.", source.name, len(learner.classes), listing(learner.classes))
    return learner


def _short_name(source: Source) -> str:
    """For the history, which names no folder of the user's."""
    if source.weights:
        return f"{source.name} ({source.weights.name})"
    folder = Path(source.model)
    return f"{source.library}:{folder.resolve().name}" if folder.is_dir() else source.name


def _check_classes(source: Source, classes: list[str], catalog: Catalog) -> None:
    known = set(classes)
    if strangers := [name for name in catalog.present() if name not in known]:
        raise InputError(
            f"--data is for photos of the classifier's own classes, and {source.name} has no "
            f"{listing(strangers)}. It has {listing(classes)}. Make the names agree, choose among "
            "the folders with --class, or add new classes afterwards with learn."
        )


def _measure(learner: Learner, catalog: Catalog, work: Work) -> Values:
    head = learner.head
    assert isinstance(head, Imported)
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
    hits: list[int] = []
    for batch in extract(extractor_for(learner, work.runtime), images, "Measuring", [head, hits]):
        hits.append(int((head(batch.features).argmax(1) == batch.labels).sum()))
        head.measure(batch.features, batch.labels)
    learner.confidence = own_confidence(head)

    accuracy = sum(hits) / len(images)
    measured = f"{len(catalog.present())} of its {len(learner.classes)} classes"
    log.info("Measured %s. It is right on %.1f%% of their photos.", measured, 100 * accuracy)
    if accuracy < _LOW_ACCURACY:
        log.warning(
            "The classifier gets most of these photos wrong. Check that the names are in the "
            "order of its outputs, and that the preprocessing is that of its training."
        )
    return {"images": len(images), "top1": accuracy}
