"""The API's functions that need no torch on `best` and `fast`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from cilkit.api.options import (
    DeviceOptions,
    EverydayOptions,
    ScoringOptions,
    StartingOptions,
    UndoingOptions,
    Where,
    boxes_of,
    data_choice,
    job_of,
    many,
    path_of,
    paths_of,
)
from cilkit.data.descriptions import Described, as_descriptions
from cilkit.jobs import editing
from cilkit.jobs.calibrate import calibrate as _calibrate
from cilkit.jobs.evaluate import evaluate as _evaluate
from cilkit.jobs.learn import Request, new_model
from cilkit.jobs.learn import learn as _learn
from cilkit.jobs.scenes.choice import SceneChoice
from cilkit.jobs.scenes.evaluate import evaluate_scenes
from cilkit.jobs.undo import Mistake
from cilkit.jobs.undo import undo as _undo
from cilkit.jobs.upgrade import upgrade as _upgrade
from cilkit.model.history.damage import steps_of
from cilkit.model.model import Model
from cilkit.model.model import load as _load
from cilkit.settings.backbones import DEFAULT_ALIAS
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.steps import listed


def learn(
    data: Where | None = None,
    *,
    boxes: Where | bool = False,
    model: Where | None = None,
    describe: Described = (),
    backbone: str | None = None,
    history: bool | None = None,
    relearn: bool = False,
    unlabelled: Where | None = None,
    balance: float | None = None,
    feature_cache: Where | None = None,
    **options: Unpack[EverydayOptions],
) -> Path:
    """Start a model, or add to any model by the best way that it allows, keeping no photo.

    What the health check finds goes to the logger `cilkit`, as warnings.

    Args:
        data: Class folders, a table, an .npz file, or a named set. It may be left out for words.
        boxes: The file of the photos' boxes, or True if they lie beside the photos.
        model: The model to add to, or "hf:..." or "timm:..." to import. By default, a new one.
        describe: Classes from words: a text for each name, or names, or "NAME=TEXT".
        backbone: For a new model: "best", which is the default, "fast", or any pretrained one.
        history: Keep what `undo` needs, and a hash of each photo. By default, as `model` does.
        relearn: Take back photos that were picked out and undone.
        unlabelled: A folder of everyday photos of the model's classes, with no labels.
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
    job = job_of(options, EverydayOptions, feature_cache)
    if backbone is not None:
        job = replace(job, overrides={**job.overrides, "backbone": backbone})
    choice = None if data is None else data_choice(data, options)
    words = as_descriptions(describe)
    asked = (choice, path_of(model), words, history, relearn, path_of(unlabelled), balance)
    request = Request(*asked, skip_bad=options.get("skip_bad", False), boxes=boxes_of(boxes))
    return _learn(request, job).path


def upgrade(
    model: Where,
    unlabelled: Where,
    *,
    backbone: str = DEFAULT_ALIAS,
    data: Where | None = None,
    feature_cache: Where | None = None,
    **options: Unpack[EverydayOptions],
) -> Path:
    """Move any model to a better backbone, with photos that have no labels.

    The classes that the photos lack go to the logger `cilkit`, as a warning.

    Args:
        model: The model to start from. It stays as it is.
        unlabelled: A folder of everyday photos of its classes.
        backbone: The one to move to: "best", "fast", or any pretrained one.
        data: Any labelled photos that remain, or that it asked for.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: Data options, running options but `preset`, and `settings` of the backbone.

    Returns:
        The new model's folder.

    Raises:
        NoGainError: It cannot show that the result would be better. Nothing is written.

    >>> try:
    ...     api.upgrade("learnt-v1", "spring", backbone="fast", out="upgraded")
    ... except api.NoGainError as error:
    ...     print(error.cause)
    The old model's answers suit them about as well as any guess does.
    """
    job = job_of(options, EverydayOptions, feature_cache)
    job = replace(job, overrides={**job.overrides, "backbone": backbone})
    choice = None if data is None else data_choice(data, options)
    return _upgrade(Path(model), Path(unlabelled), choice, job, options.get("skip_bad", False)).path


def load(
    model: Where, *, feature_cache: Where | None = None, **options: Unpack[DeviceOptions]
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
    return _load(
        Artifact.open(Path(model), *MODEL_KINDS), job_of(options, DeviceOptions, feature_cache)
    )


def new(
    backbone: str = DEFAULT_ALIAS,
    *,
    history: bool = True,
    feature_cache: Where | None = None,
    **options: Unpack[StartingOptions],
) -> Model:
    """Start a model in memory, as `learn` would, which knows no class yet.

    Args:
        backbone: "best", "fast", or any pretrained one. Only `upgrade` changes it.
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
    job = job_of(options, StartingOptions, feature_cache)
    model = new_model(replace(job, overrides={**job.overrides, "backbone": backbone}))
    model.keep_history(history)
    return model


def history(model: Where) -> list[dict[str, Any]]:
    """List what a model learnt at each step.

    Args:
        model: The model's folder.

    Returns:
        The `steps` that `cilkit history --json` prints.

    >>> [(step["step"], step["new_classes"]) for step in api.history("learnt-v2")]
    [(1, ['rose', 'tulp']), (2, ['aster', 'weed'])]
    """
    return listed(steps_of(Artifact.open(Path(model), *MODEL_KINDS)))


def undo(
    model: Where,
    *,
    step: int | None = None,
    relabel_as: str | None = None,
    data: Where | None = None,
    boxes: Where | bool = False,
    feature_cache: Where | None = None,
    **options: Unpack[UndoingOptions],
) -> Path:
    """Take back a step, a wrong label or some photos, as if they had never been learnt.

    Args:
        model: The model's folder.
        step: The step's number. With `names`, only its photos of those classes.
        relabel_as: Move the photos of `names` to this class, instead of taking them out.
        data: Instead of a step, the very photos, under the labels that they were learnt with.
        boxes: As `learn` was given it.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: `names`, the data options that say how to read `data`, `out`, `force`, `device`
            and `precision`.

    Returns:
        The corrected model's folder.

    >>> moved = api.undo("learnt-v2", step=2, names="weed", relabel_as="aster")
    >>> api.load(moved).classes
    ['rose', 'tulp', 'aster']
    """
    job = job_of(options, UndoingOptions, feature_cache)
    choice = None if data is None else data_choice(data, options)
    names = many(options.get("names", ()))
    return _undo(Path(model), job, Mistake(step, names, relabel_as, choice, boxes_of(boxes)))


def seal(model: Where, *, out: Where | None = None, force: bool = False) -> Path:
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
    return editing.seal(Path(model), RunOptions(out=path_of(out), force=force))


def evaluate(
    model: Where,
    data: Where,
    *,
    boxes: Where | bool = False,
    split: str | None = None,
    baseline: Where | None = None,
    report: Where | None = None,
    force: bool = False,
    feature_cache: Where | None = None,
    **options: Unpack[ScoringOptions],
) -> dict[str, Any]:
    """Score a model on labelled images.

    Args:
        model: The model's folder.
        data: The images, as `slda_stream` takes them.
        boxes: Score the objects that it finds against these, as `learn` takes them.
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
    job = replace(job_of(options, ScoringOptions, feature_cache), force=force)
    choice = data_choice(data, options)
    if boxed := SceneChoice.asked(choice, boxes_of(boxes)):
        return evaluate_scenes(Path(model), boxed, job, split, path_of(baseline), path_of(report))
    scored = _evaluate(
        Path(model), choice, job, split, baseline=path_of(baseline), report=path_of(report)
    )
    return scored.summary


def calibrate(
    model: Where,
    data: Where,
    *,
    max_error: float | None = None,
    max_pass: Mapping[str, float] | None = None,
    boxes: Where | bool = False,
    split: str | None = None,
    out: Where | None = None,
    force: bool = False,
    feature_cache: Where | None = None,
    **options: Unpack[ScoringOptions],
) -> Path:
    """Write a copy whose predictions say whether they are `sure`, under a promised error rate.

    Args:
        model: The model's folder.
        data: Labelled photos that it has not learnt, like those that it will get.
        max_error: At most this share of the sure answers is wrong.
        max_pass: By class: at most this share of the other photos is surely called so.
        boxes: Check the regions in these boxes, as `learn` takes them.
        split: As for `evaluate`.
        out: The copy's folder. The default is a new one under runs/.
        force: Replace an existing result.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: Data options, `device` and `precision`.

    Returns:
        The copy's folder. Once loaded, its `promise` has the figures.

    Raises:
        InputError: The photos cannot support the promise. It says how many more would.

    >>> checked = api.load(api.calibrate("shop-v2", "checks", max_error=0.8))
    >>> checked.promise["bound"] <= 0.8, checked.predict("photo.jpg")[0].sure
    (True, True)
    """
    job = replace(job_of(options, ScoringOptions, feature_cache), out=path_of(out), force=force)
    choice = data_choice(data, options)
    asked = (max_error, max_pass or {}, split, boxes_of(boxes))
    return _calibrate(Path(model), choice, job, *asked).path


def edit_classes(
    model: Where,
    *,
    rename: Mapping[str, str] | None = None,
    remove: str | Iterable[str] = (),
    join: Mapping[str, str] | None = None,
    out: Where | None = None,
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
    job = RunOptions(out=path_of(out), force=force)
    return editing.edit_classes(Path(model), job, rename or {}, many(remove), join or {})


def merge(models: Iterable[Where], *, out: Where | None = None, force: bool = False) -> Path:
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
    return editing.merge(paths_of(models), RunOptions(out=path_of(out), force=force))


def export(
    model: Where,
    *,
    out: Where | None = None,
    force: bool = False,
    format: str = "onnx",
    precision: str = "fp32",
    resize_inside: bool = False,
    data: Where | None = None,
    find: bool = False,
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
        find: For ONNX: let the graph find objects, as `Model.find` does.

    Returns:
        The path of the file or the folder.

    Raises:
        ExportError: The graph could not be made, or does not answer as the model does.

    >>> api.export("shop-v2").name
    'shop-v2.onnx'
    """
    from cilkit.jobs.exporting.export import export as _export  # onnx takes a while to load
    from cilkit.jobs.exporting.onnx_file import OnnxOptions

    options = OnnxOptions(precision, resize_inside, path_of(data), find)
    return _export(Path(model), path_of(out), force, format, options).path
