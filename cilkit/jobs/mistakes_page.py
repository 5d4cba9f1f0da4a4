"""`eval --report`: one HTML file that shows the wrongly answered images."""

import base64
import io
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from cilkit.data.catalog import Catalog
from cilkit.data.decoding import PixelRange, decode
from cilkit.model.metrics import Answers
from cilkit.model.model import Model
from cilkit.progress import track

_THUMBNAIL_SIDE = 200
_MOST_IN_A_GROUP = 24
_MOST_GROUPS = 100
_MOST_POINTS = 200
_PLOT_TOPS = (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1)


@dataclass(frozen=True)
class Mistake:
    """One image that the model got wrong."""

    row: int  # in its catalog
    path: str | int  # the row, for an image or a vector that has no file of its own
    label: str
    predicted: str
    confidence: float
    was_right: bool = False  # with the baseline


@dataclass(frozen=True)
class _Confusion:
    label: str
    predicted: str
    count: int
    shown: list[Mistake]


def mistakes_page(
    names: dict[str, str | None],
    summary: dict[str, Any],
    mistakes: list[Mistake],
    catalog: Catalog,
    model: Model,
    answers: Answers,
) -> bytes:
    """The page. `names` has the `model`, `baseline` and `data` to head it with."""
    confusions = _confusions(mistakes)
    shown = [mistake for confusion in confusions[:_MOST_GROUPS] for mistake in confusion.shown]
    preprocessing = model.extractor.preprocessing
    pixel_range = preprocessing.pixel_range if preprocessing else None
    thumbnails, heat_maps = {}, {}
    with track("Drawing the report", len(shown)) as advance:
        for mistake in shown:
            thumbnails[mistake.row] = _thumbnail(catalog.samples[mistake.row], pixel_range)
            if model.can_explain:
                heat_maps[mistake.row] = _heat_map(model, catalog.samples[mistake.row], mistake)
            advance(1)

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    environment.filters["file_name"] = _file_name
    page = environment.get_template("mistakes_page.html").render(
        names=names,
        summary=summary,
        changes=_changes(summary),
        confusions=confusions[:_MOST_GROUPS],
        rare_confusions=confusions[_MOST_GROUPS:],
        thumbnails=thumbnails,
        plot=_plot(answers, summary["sure"]),
        heat_maps=heat_maps,
    )
    return page.encode(errors="backslashreplace")  # a file's name need not be UTF-8


def error_curve(confidences: np.ndarray, hits: np.ndarray) -> list[tuple[float, float]]:
    """At each line of confidence, the share of the images above it, and the error among those."""
    _, level_of = np.unique(-confidences, return_inverse=True)
    counts = np.bincount(level_of).cumsum()
    errors = np.bincount(level_of, ~hits).cumsum() / counts
    shown = np.unique(np.linspace(0, len(counts) - 1, _MOST_POINTS).round().astype(int))
    return list(zip((counts[shown] / len(hits)).tolist(), errors[shown].tolist(), strict=True))


def _plot(answers: Answers, sure: dict[str, Any] | None) -> dict[str, Any]:
    """The curve, and the top of its axis, which the first few answers do not decide."""
    curve = error_curve(answers.confidences, answers.hits)
    errors = [error for answered, error in curve if answered >= 0.1]
    if sure:
        limits = [term["limit"] for term in sure["terms"] if term["passed_as"] is None]
        errors += [sure["error"] or 0, *limits]
    top = next(top for top in _PLOT_TOPS if top >= max(errors))
    return {"curve": [(answered, min(error, top)) for answered, error in curve], "top": top}


def _confusions(mistakes: list[Mistake]) -> list[_Confusion]:
    """The commonest first. Within each, what the update broke comes first, then the surest."""
    groups: dict[tuple[str, str], list[Mistake]] = defaultdict(list)
    for mistake in sorted(mistakes, key=lambda one: (not one.was_right, -one.confidence)):
        groups[mistake.label, mistake.predicted].append(mistake)
    confusions = [
        _Confusion(label, predicted, len(group), group[:_MOST_IN_A_GROUP])
        for (label, predicted), group in groups.items()
    ]
    return sorted(confusions, key=lambda confusion: -confusion.count)


def _changes(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """The classes that differ from the baseline's, with the largest fall first."""
    per_class = summary["baseline"]["per_class"] if "baseline" in summary else {}
    changed = [
        {"label": name, **change}
        for name, change in per_class.items()
        if change["before"] is None or change["gained"] or change["broken"]
    ]
    return sorted(changed, key=lambda change: change["after"] - (change["before"] or 0))


def _file_name(path: str | int) -> str:
    """Without its folders, which would tell the page's readers about the user's machine."""
    return f"row {path}" if isinstance(path, int) else Path(path).name


def _thumbnail(sample: Path | np.ndarray, pixel_range: PixelRange | None) -> str | None:
    """The whole image as base64 JPEG, or None for a vector."""
    if isinstance(sample, Path):
        image = decode(sample, _THUMBNAIL_SIDE, pixel_range, "contrast")
    elif sample.ndim == 3:
        image = Image.fromarray(sample.transpose(1, 2, 0))
    else:
        return None
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.info.clear()  # no comment or location from the original
    return _as_text(image)


def _heat_map(model: Model, sample: Path | np.ndarray, mistake: Mistake) -> str:
    """What spoke for the wrong answer."""
    image = sample if isinstance(sample, Path) else sample.transpose(1, 2, 0)
    [features] = model.extractor.embed(model.extractor.frame(image)[None])
    why = model.explanation(image, mistake.path, features, mistake.predicted, _THUMBNAIL_SIDE)
    return _as_text(why.overlay())


def _as_text(image: Image.Image) -> str:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=80)
    return base64.b64encode(stream.getvalue()).decode()
