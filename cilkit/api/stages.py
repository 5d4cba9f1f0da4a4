"""The API's functions that need torch, which each imports when it is called."""

from collections.abc import Callable, Iterable, Mapping, Set
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import ParamSpec, Unpack, cast

from cilkit import plugins
from cilkit.api.options import (
    ImportingOptions,
    LearningOptions,
    RunningOptions,
    Where,
    data_choice,
    data_name,
    job_of,
    many,
    path_of,
    paths_of,
)
from cilkit.errors import InputError
from cilkit.settings.importing import Source, as_outputs

Arguments = ParamSpec("Arguments")


def _in_torch(function: Callable[Arguments, Path]) -> Callable[Arguments, Path]:
    """The call leaves torch's settings for a GPU as they were."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Path:
        name = "cilkit.networks.runtime.gpu_settings:restored"
        with plugins.with_torch(name, function.__name__)():
            return function(*arguments, **keywords)

    return call


@_in_torch
def import_classifier(
    source: str,
    *,
    weights: Where | None = None,
    names: Where | Iterable[str] | None = None,
    outputs: str | Iterable[int] | None = None,
    transform_input: bool | None = None,
    data: Where | None = None,
    feature_cache: Where | None = None,
    **options: Unpack[ImportingOptions],
) -> Path:
    """Take in a transformers, timm or torchvision classifier, so that `learn` can add to it.

    Args:
        source: "hf:" or "timm:" with a hub name or a folder, or "timm:ARCH" or "torchvision:ARCH".
        weights: For an architecture: a safetensors or torch file.
        names: The classes in output order, or a file with one a line. By default, the source's.
        outputs: The outputs that are classes, in the names' order. By default, all.
        transform_input: As torchvision's googlenet or inception_v3 was built.
        data: Any labelled photos that remain of its own classes.
        feature_cache: A file that keeps each image's features, for quicker later runs.
        options: Data options, running options but `preset`, and `settings` of the preprocessing.

    Returns:
        The model's folder.

    >>> theirs = api.import_classifier("timm:their-classifier", names=["cat", "dog", "fox"])
    >>> api.load(api.learn("autumn", model=theirs)).classes
    ['cat', 'dog', 'fox', 'aster', 'weed']
    """
    from cilkit.networks.importing import import_classifier as stage

    job = job_of(options, ImportingOptions, feature_cache)
    if isinstance(names, Mapping | Set):
        raise InputError("A dict or a set does not give the outputs' order. Give names as a list.")
    is_file = names is None or isinstance(names, str | PathLike)
    given = path_of(cast(Where | None, names)) if is_file else tuple(many(names))
    choice = None if data is None else data_choice(data, options)
    classifier = Source(source, path_of(weights), given, as_outputs(outputs), transform_input)
    return stage(classifier, choice, job)


@_in_torch
def slda_stream(
    data: Where,
    *,
    model: Where | None = None,
    head: str | None = None,
    eval_data: Where | None = None,
    feature_cache: Where | None = None,
    **options: Unpack[LearningOptions],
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
    from cilkit.papers.stages.slda_stream import slda_stream as stage

    job = job_of(options, LearningOptions, feature_cache)
    scored = None if eval_data is None else data_name(eval_data)
    return stage(data_choice(data, options), job, path_of(model), head, scored)


@_in_torch
def train_base(data: Where, **options: Unpack[LearningOptions]) -> Path:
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
    from cilkit.papers.stages.train_base import train_base as stage

    job = job_of(options, LearningOptions)
    return stage(data_choice(data, options), job)


@_in_torch
def keep_exemplars(model: Where, data: Where, **options: Unpack[LearningOptions]) -> Path:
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
    from cilkit.papers.stages.keep_exemplars import keep_exemplars as stage

    job = job_of(options, LearningOptions)
    return stage(Path(model), data_choice(data, options), job)


@_in_torch
def train_gan(
    data: Where, *, guide: Where | None = None, **options: Unpack[LearningOptions]
) -> Path:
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
    from cilkit.papers.stages.train_gan import train_gan as stage

    job = job_of(options, LearningOptions)
    return stage(data_choice(data, options), job, path_of(guide))


@_in_torch
def sample(model: Where, gan: Where | Iterable[Where], **options: Unpack[RunningOptions]) -> Path:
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
    from cilkit.papers.stages.sample import sample as stage

    generators = paths_of(gan)
    if not generators:
        raise InputError("sample needs a generator. Give the folder that train_gan wrote.")
    return stage(generators, Path(model), job_of(options, RunningOptions))


@_in_torch
def increment(
    model: Where,
    data: Where,
    *,
    method: str | None = None,
    replay: Where | Iterable[Where] = (),
    **options: Unpack[LearningOptions],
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
    from cilkit.papers.stages.increment import increment as stage

    job = job_of(options, LearningOptions)
    return stage(Path(model), data_choice(data, options), job, method, paths_of(replay))


@_in_torch
def calibrate_beta(
    model: Where, *, beta: float | None = None, out: Where | None = None, force: bool = False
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
    from cilkit.papers.stages.calibrate_beta import calibrate_beta as stage

    return stage(Path(model), path_of(out), force, beta)
