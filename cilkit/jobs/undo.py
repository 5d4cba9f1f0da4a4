"""`cilkit undo`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cilkit.errors import InputError
from cilkit.features.inputs import Inputs
from cilkit.jobs.data_choice import DataChoice, Past
from cilkit.jobs.scenes.choice import SceneChoice
from cilkit.jobs.work import ModelWork
from cilkit.model.corrections import check_has_history
from cilkit.model.model import load
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact


@dataclass(frozen=True)
class Mistake:
    """What to take back: a step, some classes of a step, or the photos of `data`."""

    step: int | None = None
    names: Sequence[str] = ()
    new_name: str | None = None  # the classes' photos move there, and do not leave
    data: DataChoice | None = None
    boxes: Path | bool = False  # the file of its boxes, or whether it has any

    def __post_init__(self) -> None:
        if (self.step is None) == (self.data is None):
            raise InputError(
                "Say what to undo: either --step N, which cilkit history lists, or --data with the "
                "photos."
            )
        SceneChoice.asked(self.data, self.boxes)
        if self.new_name is not None and self.data:
            raise InputError("--as goes with --step. Undo the photos, and then learn them anew.")


def undo(path: Path, job: RunOptions, mistake: Mistake) -> Path:
    """Write the model that there would be without the mistake, and return its folder."""
    parent = Artifact.open(path, *MODEL_KINDS)
    work = ModelWork("undo", job)
    model = load(parent, _at_the_precision_of(parent, job))
    work.begin_with(model, [parent], mistake.step, mistake.names, mistake.new_name)
    if mistake.step is not None:
        model.undo(mistake.step, names=mistake.names, relabel_as=mistake.new_name)
    elif mistake.data:
        check_has_history(model.state)
        data = replace(mistake.data, names=tuple(mistake.names), holdout=0, is_for_learn=True)
        if boxed := SceneChoice.asked(data, mistake.boxes):
            model.forget_scenes(boxed.training(Past.of(model)).scenes)
        else:
            catalog, _ = data.training(Past.of(model), for_classifier=False)
            model.check_takes(catalog)
            model.forget(Inputs.of_catalog(catalog, model.extractor), catalog.names())
    if not model.classes:
        raise InputError("That is all that the model has learnt. To erase it, delete its folder.")
    return work.save_adjusted()


def _at_the_precision_of(parent: Artifact, job: RunOptions) -> RunOptions:
    """A photo must give the features that it gave when it was learnt."""
    precision = (parent.model.extractor or {}).get("precision")
    if job.precision == "auto" and precision in ("fp32", "bf16") and parent.model.preprocessing:
        return replace(job, precision=precision)
    return job
