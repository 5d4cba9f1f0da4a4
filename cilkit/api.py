"""cilkit's Python API, which docs/api.md describes. Every other module is internal.

Each function does what its command does. Its `options` are that command's flags, as keywords:

- data options, such as `classes="0-4"`, `names=["rose"]` or `per_class=20`, say which images count;
- running options, such as `out`, `force`, `preset` or `seed`, say how it runs;
- `settings={"epochs": 3}` holds what a `--config` file would.

Wrong input raises `InputError` before any long work, and an unknown keyword raises `TypeError`.

The examples follow on from each other. They start with `from cilkit import api`, the class folders
`spring/{rose,tulp}` and `autumn/{aster,weed}`, all four in `checks/`, a rose in `photo.jpg`,
and a timm checkpoint in `their-classifier/`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, cast

from cilkit.data.descriptions import checked_descriptions, parse
from cilkit.errors import DivergedError, ExportError, InputError
from cilkit.jobs.classes import edit_classes as _edit_classes
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.evaluate import evaluate as _evaluate
from cilkit.jobs.exporting.export import export as _export
from cilkit.jobs.exporting.onnx_file import OnnxOptions
from cilkit.jobs.history import seal as _seal
from cilkit.jobs.job import Job
from cilkit.jobs.learn import learn as _learn
from cilkit.jobs.merge import merge as _merge
from cilkit.jobs.predict import Predictor
from cilkit.jobs.undo import Mistake
from cilkit.jobs.undo import undo as _undo
from cilkit.live.embeddings import Embeddings
from cilkit.live.model import Model
from cilkit.model.predictions import Candidate, Prediction
from cilkit.networks.importing import import_classifier as _import_classifier
from cilkit.networks.runtime import gpu_settings
from cilkit.papers.stages.backbone_choice import network_to_learn_on, new_cosine_learner
from cilkit.papers.stages.calibrate_beta import calibrate_beta as _calibrate_beta
from cilkit.papers.stages.imported import Protection
from cilkit.papers.stages.increment import increment as _increment
from cilkit.papers.stages.keep_exemplars import keep_exemplars as _keep_exemplars
from cilkit.papers.stages.sample import sample as _sample
from cilkit.papers.stages.slda_stream import slda_stream as _slda_stream
from cilkit.papers.stages.train_base import train_base as _train_base
from cilkit.papers.stages.train_gan import train_gan as _train_gan
from cilkit.settings.backbones import DEFAULT_ALIAS
from cilkit.settings.data_options import DataOptions
from cilkit.settings.flags import declared
from cilkit.settings.importing import Source
from cilkit.settings.run_options import RunOptions
from cilkit.settings.yaml_files import as_mapping
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.steps import listed

__all__ = [
    "Candidate",
    "DivergedError",
    "Embeddings",
    "ExportError",
    "InputError",
    "Model",
    "Prediction",
    "calibrate_beta",
    "edit_classes",
    "evaluate",
    "export",
    "history",
    "import_classifier",
    "increment",
    "keep_exemplars",
    "learn",
    "load",
    "merge",
    "new",
    "sample",
    "seal",
    "slda_stream",
    "train_base",
    "train_gan",
    "undo",
]

_Where = str | PathLike[str]


# Type checkers and editors cannot read keywords from a dataclass, so the fields of `DataOptions`
# and `RunOptions` are named again here. tests/contract/test_flags.py keeps the two in step.
class _DataButNames(TypedDict, total=False):
    classes: str
    class_order: str | int
    label_from: Literal["top", "leaf"]
    path_column: str
    label_column: str
    real_classes: str | Iterable[str]
    per_class: int
    holdout: float
    data_root: _Where
    skip_bad: bool


class _Data(_DataButNames, total=False):
    names: str | Iterable[str]


class _Device(TypedDict, total=False):
    device: str
    precision: str


class _Saving(_Device, total=False):
    out: _Where
    force: bool
    settings: Mapping[str, Any]
    seed: int
    resume: bool
    checkpoint_every: float


class _Running(_Saving, total=False):
    preset: str


class _Starting(_Device, total=False):
    settings: Mapping[str, Any]


class _Undoing(_Device, total=False):
    names: str | Iterable[str]
    label_from: Literal["top", "leaf"]
    path_column: str
    label_column: str
    real_classes: str | Iterable[str]
    per_class: int
    data_root: _Where
    out: _Where
    force: bool


class _Everyday(_Data, _Saving, total=False): ...


class _Importing(_DataButNames, _Saving, total=False): ...


class _Learning(_Data, _Running, total=False): ...


class _Scoring(_Data, _Device, total=False): ...


@gpu_settings.restored()
def learn(
    data: _Where | None = None,
    *,
    model: _Where | None = None,
    describe: Mapping[str, str] | str | Iterable[str] = (),
    backbone: str | None = None,
    history: bool | None = None,
    unlabelled: _Where | None = None,
    balance: float | None = None,
    feature_cache: _Where | None = None,
    **options: Unpack[_Everyday],
) -> Path:
    """Start a model, or add to any model by the best way that it allows, keeping no photo.

    What the health check finds goes to the logger `cilkit`, as warnings.

    Args:
        data: Class folders, a table, an .npz file, or a named set. It may be left out for words.
        model: The model to add to, or "hf:..." or "timm:..." to import. By default, a new one.
        describe: Classes from words: a text for each name, or names, or "NAME=TEXT".
        backbone: For a new model: "best", which is the default, "fast", or any pretrained one.
        history: Keep what `undo` needs, and a hash of each photo. By default, as `model` does.
        unlabelled: For an imported model: a folder of everyday photos, of any of its classes.
        balance: For an imported model: from -1, for its own classes, to 1, for added ones.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: Data options, running options but `preset`, and `settings` of the backbone.

    Returns:
        The new model's folder.

    >>> first = api.learn("spring", out="learnt-v1")
    >>> second = api.learn("autumn", model=first, out="learnt-v2")
    >>> api.load(second).classes
    ['rose', 'tulp', 'aster', 'weed']
    """
    job = _job(options, _Everyday, feature_cache)
    if backbone is not None:
        job = replace(job, overrides={**job.overrides, "backbone": backbone})
    pairs = describe.items() if isinstance(describe, Mapping) else parse(_many(describe))
    choice = None if data is None else _data_choice(data, options)
    protection = Protection(_path(unlabelled), balance)
    return _learn(choice, job, _path(model), checked_descriptions(pairs), history, protection).path


@gpu_settings.restored()
def import_classifier(
    source: str,
    *,
    weights: _Where | None = None,
    names: _Where | Iterable[str] | None = None,
    data: _Where | None = None,
    feature_cache: _Where | None = None,
    **options: Unpack[_Importing],
) -> Path:
    """Take in a transformers, timm or torchvision classifier, so that `learn` can add to it.

    Args:
        source: "hf:" or "timm:" with a hub name or a folder, or "timm:ARCH" or "torchvision:ARCH".
        weights: For an architecture: a safetensors or torch file.
        names: The classes in output order, or a file with one a line. By default, the source's.
        data: Any labelled photos that remain of its own classes.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: Data options, running options but `preset`, and `settings` of the preprocessing.

    Returns:
        The model's folder.

    >>> theirs = api.import_classifier("timm:their-classifier", names=["cat", "dog", "fox"])
    >>> api.load(api.learn("autumn", model=theirs)).classes
    ['cat', 'dog', 'fox', 'aster', 'weed']
    """
    job = _job(options, _Importing, feature_cache)
    if isinstance(names, Mapping | Set):
        raise InputError("A dict or a set does not give the outputs' order. Give names as a list.")
    is_file = names is None or isinstance(names, str | PathLike)
    given = _path(cast(_Where | None, names)) if is_file else tuple(_many(names))
    choice = None if data is None else _data_choice(data, options)
    return _import_classifier(Source(source, _path(weights), given), choice, job)


@gpu_settings.restored()
def slda_stream(
    data: _Where,
    *,
    model: _Where | None = None,
    head: str | None = None,
    eval_data: _Where | None = None,
    feature_cache: _Where | None = None,
    **options: Unpack[_Learning],
) -> Path:
    """Learn classes in one pass on a frozen backbone, keeping no image.

    Args:
        data: Class folders, a table, an .npz file, or a named set such as "digits".
        model: A streaming model to add to, or a classifier whose backbone to freeze.
        head: What turns features into classes. The default is that of `model`, else "slda".
        eval_data: The images for the setting `eval_every`. The default is the test split.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: Data options, running options and `settings`.

    Returns:
        The new model's folder.

    >>> first = api.slda_stream("spring", out="shop-v1")
    >>> second = api.slda_stream("autumn", model=first, out="shop-v2")
    >>> api.load(second).classes
    ['rose', 'tulp', 'aster', 'weed']
    """
    job = _job(options, _Learning, feature_cache)
    scored = None if eval_data is None else _data_name(eval_data)
    return _slda_stream(_data_choice(data, options), job, _path(model), head, scored)


@gpu_settings.restored()
def load(
    model: _Where, *, feature_cache: _Where | None = None, **options: Unpack[_Device]
) -> Model:
    """Open a model and check its files.

    Args:
        model: The folder of a classifier or a streaming model.
        feature_cache: A file that keeps each image's features, for quicker later predictions.
        options: `device` and `precision`.

    Returns:
        The model, ready to predict and to learn.

    >>> api.load("shop-v1", device="cpu").classes
    ['rose', 'tulp']
    """
    return Model(Predictor.open(Path(model), _job(options, _Device, feature_cache)))


@gpu_settings.restored()
def new(
    backbone: str = DEFAULT_ALIAS,
    *,
    history: bool = True,
    feature_cache: _Where | None = None,
    **options: Unpack[_Starting],
) -> Model:
    """Start a model in memory, as `learn` would, which knows no class yet.

    Args:
        backbone: "best", "fast", or any pretrained one. The model keeps it for good.
        history: Whether its saves keep what `undo` needs, and a hash of each photo.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: `device`, `precision`, and `settings` of the backbone.

    Returns:
        The model, ready to learn.

    >>> model = api.new(backbone="fast")
    >>> model.learn(["spring/rose/0.png", "autumn/weed/0.png"], ["rose", "weed"])
    2
    >>> model.predict("photo.jpg")[0].label
    'rose'
    """
    job = _job(options, _Starting, feature_cache)
    overrides = {**job.overrides, "backbone": backbone}
    runtime = job.runtime(reseed=False)
    learner = new_cosine_learner(
        network_to_learn_on(job.preset, overrides), None, overrides, runtime
    )
    predictor = Predictor(learner, runtime, None)
    return Model(predictor, history)


def history(model: _Where) -> list[dict[str, Any]]:
    """List what a model learnt at each step.

    Args:
        model: The model's folder.

    Returns:
        The `steps` that `cilkit history --json` prints.

    >>> [(step["step"], step["new_classes"]) for step in api.history("learnt-v2")]
    [(1, ['rose', 'tulp']), (2, ['aster', 'weed'])]
    """
    return listed(Artifact.open(Path(model), *MODEL_KINDS).manifest.steps)


@gpu_settings.restored()
def undo(
    model: _Where,
    *,
    step: int | None = None,
    relabel_as: str | None = None,
    data: _Where | None = None,
    feature_cache: _Where | None = None,
    **options: Unpack[_Undoing],
) -> Path:
    """Take back a step, a wrong label or some photos, as if they had never been learnt.

    Args:
        model: The model's folder.
        step: The step's number. With `names`, only its photos of those classes.
        relabel_as: Move the photos of `names` to this class, instead of taking them out.
        data: Instead of a step, the very photos, under the labels that they were learnt with.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: `names`, the data options that say how to read `data`, `out`, `force`, `device`
            and `precision`.

    Returns:
        The corrected model's folder.

    >>> moved = api.undo("learnt-v2", step=2, names="weed", relabel_as="aster")
    >>> api.load(moved).classes
    ['rose', 'tulp', 'aster']
    """
    job = _job(options, _Undoing, feature_cache)
    choice = None if data is None else _data_choice(data, options)
    return _undo(
        Path(model), job, Mistake(step, _many(options.get("names", ())), relabel_as, choice)
    )


def seal(model: _Where, *, out: _Where | None = None, force: bool = False) -> Path:
    """Write a copy without the history, as `cilkit history --seal` does.

    Args:
        model: The model's folder.
        out: The copy's folder. The default is a new one under runs/.
        force: Replace an existing result.

    Returns:
        The folder of a copy that answers alike, and of which no step can be undone.

    >>> [step["undoable"] for step in api.history(api.seal("learnt-v2"))]
    [False, False]
    """
    return _seal(Path(model), Job(out=_path(out), force=force))


@gpu_settings.restored()
def evaluate(
    model: _Where,
    data: _Where,
    *,
    split: str | None = None,
    baseline: _Where | None = None,
    report: _Where | None = None,
    force: bool = False,
    feature_cache: _Where | None = None,
    **options: Unpack[_Scoring],
) -> dict[str, Any]:
    """Score a model on labelled images.

    Args:
        model: The model's folder.
        data: The images, as `slda_stream` takes them.
        split: "test", "val", "holdout" or "train". The default is the first that exists.
        baseline: An earlier model, to see what the update gained and broke.
        report: An .html file to write, which shows the mistakes.
        force: Replace that file if it exists.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: Data options, `device` and `precision`.

    Returns:
        The object that `cilkit eval --json` prints.

    >>> scores = api.evaluate("shop-v2", "checks", baseline="shop-v1")
    >>> scores["top1"], scores["baseline"]["broken"]
    (1.0, 0)
    """
    job = replace(_job(options, _Scoring, feature_cache), force=force)
    choice = _data_choice(data, options)
    scored = _evaluate(
        Path(model), choice, job, split, baseline=_path(baseline), report=_path(report)
    )
    return scored.summary


def edit_classes(
    model: _Where,
    *,
    rename: Mapping[str, str] | None = None,
    remove: str | Iterable[str] = (),
    join: Mapping[str, str] | None = None,
    out: _Where | None = None,
    force: bool = False,
) -> Path:
    """Write a copy of a model with some classes renamed, removed or joined.

    Args:
        model: The model's folder.
        rename: The new name for each old one.
        remove: The class or classes to drop.
        join: For each class that is to become part of another, that other class.
        out: The copy's folder. The default is a new one under runs/.
        force: Replace an existing result.

    Returns:
        The copy's folder.

    >>> edited = api.edit_classes("shop-v2", rename={"tulp": "tulip"}, remove="weed")
    >>> api.load(edited).classes
    ['rose', 'tulip', 'aster']
    """
    job = Job(out=_path(out), force=force)
    return _edit_classes(Path(model), job, rename or {}, _many(remove), join)


def merge(models: Iterable[_Where], *, out: _Where | None = None, force: bool = False) -> Path:
    """Join streaming models that were learnt apart, as if one had seen all their images.

    Args:
        models: The folders of two or more streaming models with the same backbone.
        out: The result's folder. The default is a new one under runs/.
        force: Replace an existing result.

    Returns:
        The joint model's folder.

    >>> south = api.slda_stream("autumn", out="south")
    >>> api.load(api.merge(["shop-v1", south])).classes
    ['rose', 'tulp', 'aster', 'weed']
    """
    return _merge(_paths(models), Job(out=_path(out), force=force))


def export(
    model: _Where,
    *,
    out: _Where | None = None,
    force: bool = False,
    format: str = "onnx",
    precision: str = "fp32",
    resize_inside: bool = False,
    data: _Where | None = None,
) -> Path:
    """Write a model for ONNX, transformers or timm, and check it by loading it there.

    Args:
        model: The model's folder.
        out: The .onnx file, or the folder. The default is the model's name, in the current folder.
        force: Replace an existing result.
        format: "onnx", or for one network with a linear head "transformers" or "timm".
        precision: For ONNX: "fp32", or "int8" for a quarter of the size, which needs `data`.
        resize_inside: For ONNX: let the graph take photos of any size.
        data: For ONNX: photos on which to compare the file with the model. The result is logged.

    Returns:
        The path of the file or the folder.

    Raises:
        ExportError: The graph could not be made, or does not answer as the model does.

    >>> api.export("shop-v2").name
    'shop-v2.onnx'
    """
    options = OnnxOptions(precision, resize_inside, _path(data))
    return _export(Path(model), _path(out), force, format, options).path


@gpu_settings.restored()
def train_base(data: _Where, **options: Unpack[_Learning]) -> Path:
    """Train a classifier on the first classes.

    Args:
        data: The images, as `slda_stream` takes them.
        options: Data options, running options and `settings`.

    Returns:
        The classifier's folder.

    Raises:
        DivergedError: Training gave numbers that are not finite.

    >>> trial = {"per_class": 8, "preset": "smoke"}  # a moment's training, to try things out
    >>> base = api.train_base("digits", classes="0-2", out="base", **trial)
    >>> api.load(base).classes
    ['0', '1', '2']
    """
    job = _job(options, _Learning)
    return _train_base(_data_choice(data, options), job)


@gpu_settings.restored()
def keep_exemplars(model: _Where, data: _Where, **options: Unpack[_Learning]) -> Path:
    """Choose a classifier's exemplars anew, without training it again.

    Args:
        model: The classifier's folder.
        data: Images of its classes.
        options: Data options, running options and `settings`, whose `memory` says how many to keep.

    Returns:
        The folder of a copy that holds the exemplars.

    >>> import json
    >>> kept = api.keep_exemplars("base", "digits", per_class=8, settings={"memory": 21})
    >>> json.loads((kept / "manifest.json").read_bytes())["holds_real_images"]
    True
    """
    job = _job(options, _Learning)
    return _keep_exemplars(Path(model), _data_choice(data, options), job)


@gpu_settings.restored()
def train_gan(data: _Where, *, guide: _Where | None = None, **options: Unpack[_Learning]) -> Path:
    """Train a generator that stands in for these classes' images later.

    Args:
        data: The images, as `slda_stream` takes them.
        guide: A classifier of these classes. It steers a class-conditional generator.
        options: Data options, running options and `settings`.

    Returns:
        The generator's folder. Its samples.png shows what it draws.

    >>> gan = api.train_gan("digits", classes="0-2", per_class=8, preset="smoke", out="gan")
    >>> [picture.name for picture in gan.glob("*.png")]
    ['samples.png']
    """
    job = _job(options, _Learning)
    return _train_gan(_data_choice(data, options), job, _path(guide))


@gpu_settings.restored()
def sample(model: _Where, gan: _Where | Iterable[_Where], **options: Unpack[_Running]) -> Path:
    """Label generated images with a classifier, and keep the surest as replay.

    Args:
        model: The classifier's folder.
        gan: The folder of a generator, or of several.
        options: Running options and `settings`.

    Returns:
        The replay set's folder, for `increment`.

    >>> import json
    >>> replay = api.sample("base", "gan", settings={"top_k": 8, "draws": 200}, out="replay")
    >>> json.loads((replay / "manifest.json").read_bytes())["classes"]
    ['0', '1', '2']
    """
    generators = _paths(gan)
    if not generators:
        raise InputError("sample needs a generator. Give the folder that train_gan wrote.")
    return _sample(generators, Path(model), _job(options, _Running))


@gpu_settings.restored()
def increment(
    model: _Where,
    data: _Where,
    *,
    method: str | None = None,
    replay: _Where | Iterable[_Where] = (),
    **options: Unpack[_Learning],
) -> Path:
    """Add classes to a trained classifier.

    Args:
        model: The classifier's folder.
        data: Images of the new classes, as `slda_stream` takes them.
        method: One of docs/methods.md. The default is the best that the inputs allow.
        replay: The folder of a replay set from `sample`, or of several.
        options: Data options, running options and `settings`.

    Returns:
        The new classifier's folder.

    Raises:
        DivergedError: Training gave numbers that are not finite.

    >>> trial = {"per_class": 16, "preset": "smoke"}
    >>> five = api.increment("base", "digits", classes="3-4", replay="replay", out="five", **trial)
    >>> api.load(five).classes
    ['0', '1', '2', '3', '4']
    """
    job = _job(options, _Learning)
    return _increment(Path(model), _data_choice(data, options), job, method, _paths(replay))


def calibrate_beta(
    model: _Where, *, beta: float | None = None, out: _Where | None = None, force: bool = False
) -> Path:
    """Remove the bias towards new classes that the method `wu` leaves.

    Args:
        model: The folder that `increment` wrote.
        beta: What the new classes' outputs are scaled by. The default is the best on validation.
        out: The result's folder. The default is a new one under runs/.
        force: Replace an existing result.

    Returns:
        The folder of a copy with β set.

    >>> import json
    >>> final = api.calibrate_beta("five", beta=0.7)
    >>> [step["beta"] for step in json.loads((final / "manifest.json").read_bytes())["steps"]]
    [1.0, 0.7]
    """
    return _calibrate_beta(Path(model), _path(out), force, beta)


def _many(value: Any) -> list[Any]:
    """One path or name, or several, as a list."""
    return [value] if isinstance(value, str | PathLike) else list(value)


def _path(where: _Where | None) -> Path | None:
    return None if where is None else Path(where)


def _paths(where: _Where | Iterable[_Where]) -> list[Path]:
    return [Path(one) for one in _many(where)]


def _data_name(data: _Where) -> str:
    """Only text can name a set: a `Path("digits")` is a folder."""
    return data if isinstance(data, str) else str(Path(data).expanduser().absolute())


def _fields_of(kind: type[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those keywords that are fields of `kind`."""
    return {field.name: options[field.name] for field in declared(kind) if field.name in options}


def _data_choice(data: _Where, options: Mapping[str, Any]) -> DataChoice:
    values = _fields_of(DataOptions, options)
    values["names"] = tuple(_many(options.get("names", ())))
    values["real_classes"] = tuple(_many(options.get("real_classes", ())))
    values["data_root"] = _path(options.get("data_root"))
    if options.get("class_order") is not None:
        values["class_order"] = str(options["class_order"])
    return DataChoice(data=_data_name(data), **values)


def _job(options: Mapping[str, Any], allowed: Any, feature_cache: _Where | None = None) -> Job:
    """The job that these keywords ask for. `allowed` is the function's TypedDict of keywords."""
    unexpected = [name for name in options if name not in allowed.__optional_keys__]
    if unexpected:
        raise TypeError(
            f"Unexpected keyword argument {unexpected[0]!r}. A setting goes in settings={{...}}."
        )
    values = _fields_of(RunOptions, options)
    values["out"] = _path(options.get("out"))
    values["feature_cache"] = _path(feature_cache)
    values["overrides"] = as_mapping(options.get("settings"), "settings")
    return Job(**values)
