"""`eval --boxes --report`: one HTML file that draws the missed, false and misnamed objects."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from cilkit.data.boxes import Scene
from cilkit.jobs.scenes.drawing import Mark, as_jpeg, draw
from cilkit.model.model import Model
from cilkit.model.regions.outcomes import Outcome
from cilkit.progress import track

_SIDE = 640
_MOST_SHOWN = 60
_COLOURS = {
    "missed": (255, 214, 51),
    "false": (255, 120, 110),
    "misnamed": (110, 200, 255),
    "right": (255, 255, 255),
}


def report_page(
    names: dict[str, str | None],
    summary: dict[str, Any],
    scenes: Sequence[Scene],
    outcomes: Sequence[Sequence[Outcome]],
    model: Model,
) -> bytes:
    """The page. `names` has the `model`, `baseline` and `data` to head it with."""
    wrong = [[outcome for outcome in own if outcome.is_mistake] for own in outcomes]
    worst = sorted((at for at, own in enumerate(wrong) if own), key=lambda at: -len(wrong[at]))
    figures = []
    with track("Drawing the report", len(worst[:_MOST_SHOWN])) as advance:
        for at in worst[:_MOST_SHOWN]:
            photo = scenes[at].photo
            assert isinstance(photo, Path)
            picture = model.preview(photo.read_bytes(), _SIDE)
            in_order = sorted(outcomes[at], key=lambda outcome: outcome.is_mistake)
            marks = [_mark(outcome) for outcome in in_order if outcome.kind in _COLOURS]
            draw(picture, marks, picture.width / scenes[at].size[0])
            jpeg = base64.b64encode(as_jpeg(picture, 80)).decode()
            # Without its folders, which would tell the page's readers about the user's machine.
            figures.append({"name": photo.name, "jpeg": jpeg, "mistakes": wrong[at]})
            advance(1)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cilkit.jobs", "."), autoescape=True
    )
    environment.filters["score"] = lambda value: f"{value:.3f}"
    page = environment.get_template("scenes/report.html").render(
        names=names,
        summary=summary,
        figures=figures,
        more=len(worst) - len(figures),
        colours=_COLOURS,
    )
    return page.encode(errors="backslashreplace")  # a file's name need not be UTF-8


def _mark(outcome: Outcome) -> Mark:
    caption = {
        "missed": f"missed {outcome.label}",
        "false": f"false {outcome.predicted}",
        "misnamed": f"{outcome.label} as {outcome.predicted}",
    }
    return Mark(outcome.box, _COLOURS[outcome.kind], caption.get(outcome.kind, ""))
