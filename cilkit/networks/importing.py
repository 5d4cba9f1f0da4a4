"""`cilkit import`."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

from cilkit.data.catalog import Catalog
from cilkit.data.unnamed_outputs import check_not_numbered
from cilkit.errors import InputError, listing
from cilkit.features.inputs import Inputs, check_input_width
from cilkit.features.passes import Pass
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.work import ModelWork
from cilkit.model.model import Model, start
from cilkit.networks import classifiers
from cilkit.networks.extractor import TorchExtractor
from cilkit.networks.imported.head import Imported
from cilkit.networks.runtime import gpu_settings
from cilkit.networks.runtime.device import Runtime
from cilkit.settings.importing import Source, View
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Values, as_values, build, check_keys, keys
from cilkit.storage.feature_cache import cache_at
from cilkit.storage.steps import Step, next_record

log = logging.getLogger(__name__)

_LOW_ACCURACY = 0.5


def import_classifier(source: Source, data: DataChoice | None, job: RunOptions) -> Path:
    """Make a model of a classifier from elsewhere. `data` has photos of its own classes."""
    work = ModelWork("import", job)
    check_keys(job.overrides, keys(View), "import")
    view = build(View, job.overrides)
    catalog = None
    if data:
        data = replace(data, is_for_learn=True)
        catalog, _ = data.training(for_classifier=False)
        check_input_width(source.name, None, catalog.vector_width)
    classifier = classifiers.load(source, view)
    if data and catalog:
        _check_classes(source, classifier.classes, catalog)
        catalog = data.check(catalog, cache=cache_at(job.feature_cache))

    head = Imported.of_layer(classifier.weight.numpy(), classifier.bias.numpy())
    model = _model(source, classifier, head, catalog, job)
    if finished := work.begin_with(model, [], model.state.steps[0].record.id):
        return finished
    metrics: Values = {"images": 0}
    if data and catalog:
        metrics = _measure(model, head, catalog)
        model.state = replace(model.state, data=data.record(None, catalog))
    metrics = {**metrics, "logit_error": classifier.logit_error}
    return work.save(work.record(as_values(view), metrics))


def imported_model(source: Source, job: RunOptions) -> Model:
    """For a command whose `--model` is a classifier from elsewhere."""
    classifier = classifiers.load(source, build(View, job.overrides))
    head = Imported.of_layer(classifier.weight.numpy(), classifier.bias.numpy())
    return _model(source, classifier, head, None, job)


@gpu_settings.restored()
def _model(
    source: Source,
    classifier: classifiers.Classifier,
    head: Imported,
    catalog: Catalog | None,
    job: RunOptions,
) -> Model:
    classes = classifier.classes
    extractor = TorchExtractor(
        classifier.backbone, Runtime.choose(job.device, job.precision, job.seed)
    )
    layer = hashlib.sha256(head.weight.tobytes() + head.bias.tobytes()).hexdigest()
    content = [extractor.identity.backbone, layer, classes, catalog and catalog.fingerprint()]
    record = next_record([], {}, _short_name(source), content)
    record = record.with_counts(catalog.counts() if catalog else {})
    log.info("%s has %d classes: %s.", source.name, len(classes), listing(classes))
    return start(extractor, job, head, [Step(classes, "import", record=record)])


def _short_name(source: Source) -> str:
    """For the history, which names no folder of the user's."""
    if source.weights:
        return f"{source.name} ({source.weights.name})"
    folder = Path(source.model)
    return f"{source.library}:{folder.resolve().name}" if folder.is_dir() else source.name


def _check_classes(source: Source, classes: list[str], catalog: Catalog) -> None:
    check_not_numbered(classes, catalog.present())
    known = set(classes)
    if unknown := [name for name in catalog.present() if name not in known]:
        raise InputError(
            f"--data is for photos of the classifier's own classes, and {source.name} has no "
            f"{listing(unknown)}. It has {listing(classes)}. Make the names agree, choose among "
            "the folders with --class, or add new classes afterwards with learn."
        )


def _measure(model: Model, head: Imported, catalog: Catalog) -> Values:
    inputs = Inputs.of_catalog(catalog, model.extractor)
    features = (
        Pass(model.extractor, model.cache).whole(inputs, "Measuring", model.checkpoint).features
    )
    labels = model.state.labels(catalog.names())
    accuracy = float((head.answer(features).logits.argmax(1) == labels).mean())
    head.measure(features, labels)
    measured = f"{len(catalog.present())} of its {len(model.classes)} classes"
    log.info("Measured %s. It is right on %.1f%% of their photos.", measured, 100 * accuracy)
    if accuracy < _LOW_ACCURACY:
        log.warning(
            "The classifier gets most of these photos wrong. Check that the names are in the "
            "order of its outputs, and that the preprocessing is that of its training."
        )
    return {"images": len(labels), "top1": accuracy}
