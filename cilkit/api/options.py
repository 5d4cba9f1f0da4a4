"""The keywords that the API's functions share, and the requests that they make."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict

from cilkit.jobs.data_choice import DataChoice
from cilkit.settings.data_options import DataOptions
from cilkit.settings.flags import declared
from cilkit.settings.run_options import RunOptions
from cilkit.settings.yaml_files import as_mapping

Where = str | PathLike[str]


# Type checkers and editors cannot read keywords from a dataclass, so the fields of `DataOptions`
# and `RunOptions` are named again here. tests/contract/test_flags.py keeps the two in step.
class DataButNamesOptions(TypedDict, total=False):
    classes: str
    class_order: str | int
    label_from: Literal["top", "leaf"]
    path_column: str
    label_column: str
    per_class: int
    holdout: float
    data_root: Where
    real_classes: str | Iterable[str]
    skip_bad: bool


class AllDataOptions(DataButNamesOptions, total=False):
    names: str | Iterable[str]


class DeviceOptions(TypedDict, total=False):
    device: str
    precision: str


class SavingOptions(DeviceOptions, total=False):
    out: Where
    force: bool
    settings: Mapping[str, Any]
    seed: int
    resume: bool
    checkpoint_every: float


class RunningOptions(SavingOptions, total=False):
    preset: str


class StartingOptions(DeviceOptions, total=False):
    settings: Mapping[str, Any]


class UndoingOptions(DeviceOptions, total=False):
    names: str | Iterable[str]
    label_from: Literal["top", "leaf"]
    path_column: str
    label_column: str
    per_class: int
    data_root: Where
    real_classes: str | Iterable[str]
    out: Where
    force: bool


class EverydayOptions(AllDataOptions, SavingOptions, total=False): ...


class ImportingOptions(DataButNamesOptions, SavingOptions, total=False): ...


class LearningOptions(AllDataOptions, RunningOptions, total=False): ...


class ScoringOptions(AllDataOptions, DeviceOptions, total=False): ...


def many(value: Any) -> list[Any]:
    """One path or name, or several, as a list."""
    return [value] if isinstance(value, str | PathLike) else list(value)


def path_of(where: Where | None) -> Path | None:
    return None if where is None else Path(where)


def boxes_of(boxes: Where | bool) -> Path | bool:
    return boxes if isinstance(boxes, bool) else Path(boxes)


def paths_of(where: Where | Iterable[Where]) -> list[Path]:
    return [Path(one) for one in many(where)]


def data_name(data: Where) -> str:
    """Only text can name a set: a `Path("digits")` is a folder."""
    return data if isinstance(data, str) else str(Path(data).expanduser().absolute())


def _fields_of(kind: type[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those keywords that are fields of `kind`."""
    return {field.name: options[field.name] for field in declared(kind) if field.name in options}


def data_choice(data: Where, options: Mapping[str, Any]) -> DataChoice:
    values = _fields_of(DataOptions, options)
    values["names"] = tuple(many(options.get("names", ())))
    values["real_classes"] = tuple(many(options.get("real_classes", ())))
    values["data_root"] = path_of(options.get("data_root"))
    if options.get("class_order") is not None:
        values["class_order"] = str(options["class_order"])
    return DataChoice(data=data_name(data), **values)


def job_of(
    options: Mapping[str, Any], allowed: Any, feature_cache: Where | None = None
) -> RunOptions:
    """The job that these keywords ask for. `allowed` is the function's TypedDict of keywords."""
    unexpected = [name for name in options if name not in allowed.__optional_keys__]
    if unexpected:
        raise TypeError(
            f"Unexpected keyword argument {unexpected[0]!r}. A setting goes in settings={{...}}."
        )
    values = _fields_of(RunOptions, options)
    values["out"] = path_of(options.get("out"))
    values["feature_cache"] = path_of(feature_cache)
    values["overrides"] = as_mapping(options.get("settings"), "settings")
    return RunOptions(**values)
