"""The report's plots. Each public function returns a PNG."""

import io
import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cilkit.papers.experiments.tables import Results

matplotlib.rcParams["text.parse_math"] = False  # a name with $ in it is not a formula

# A confusion matrix's cells that are not zero, each as the true class, the predicted and a count.
Confusion = list[list[int]]

_DOTS_PER_INCH = 160
_WIDE = (10.5, 4.4)  # inches
_HALF_WIDE = (6.2, 3.8)
_COLOURS = 10  # in matplotlib's cycle
_MARKERS = "os^Dv<>"  # with the colours, enough for 70 entries that all look different
_LONGEST_LEGEND = 17  # a longer one gets small type
_INCHES_A_SMALL_LINE = 0.135
_MOST_TICKS = 10
_MOST_CELLS = 128  # a larger confusion matrix is summed into this many rows and columns
_MOST_LABELLED_CELLS = 5
_PANELS_IN_A_ROW = 5


def _png(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=_DOTS_PER_INCH)
    return stream.getvalue()


def _empty_plot(inches: tuple[float, float], x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(inches, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _style(index: int) -> dict[str, Any]:
    """The same entry has the same colour and marker in every plot."""
    marker = _MARKERS[index % len(_MARKERS)]
    return {"color": f"C{index % _COLOURS}", "marker": marker, "markersize": 5}


def _add_legend(figure: Figure, lines: list[Line2D], title: str | None = None) -> None:
    # The leading space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [f" {line.get_label()}" for line in lines]
    size = 9 if len(lines) <= _LONGEST_LEGEND else 6
    figure.set_figheight(max(figure.get_figheight(), _INCHES_A_SMALL_LINE * (len(lines) + 2)))
    figure.legend(
        lines,
        labels,
        loc="outside right upper",
        frameon=False,
        fontsize=size,
        title=title,
        title_fontsize=size,
        alignment="left",
    )


def _percentages(records: list[dict[str, Any]], key: str) -> np.ndarray:
    return 100 * np.array([record.get(key, 0) for record in records])


def _is_one_stream(results: Results) -> bool:
    """Whether the points of the curves lie within a single step, and so count images."""
    first_points = [method["steps"][0] for method in results["methods"].values()]
    one_step = len(results["protocol"]["steps"]) == 1
    return one_step and all(point["samples"] for point in first_points)


def accuracy_by_step(results: Results, titled: bool = True) -> bytes:
    """A line for each method, and a dotted one for its paper. The legend ranks them."""
    in_stream = _is_one_stream(results)
    x_label = "Images streamed" if in_stream else "Classes learnt"
    figure, axes = _empty_plot(_WIDE, x_label, "Top-1 (%)")
    if titled:
        axes.set_title(results["protocol"]["name"], loc="left")
    step_sizes = results["protocol"]["steps"]
    if 1 < len(step_sizes) <= _MOST_TICKS:
        axes.set_xticks(np.cumsum(step_sizes))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    for index, (name, method) in enumerate(results["methods"].items()):
        style = _style(index)
        x = [step["samples" if in_stream else "classes"] for step in method["steps"]]
        top1 = _percentages(method["steps"], "top1")
        deviation = _percentages(method["steps"], "top1_std")
        axes.plot(x, top1, label=f"{top1[-1]:.1f}  {name}", **style)
        axes.fill_between(
            x, top1 - deviation, top1 + deviation, color=style["color"], alpha=0.15, linewidth=0
        )
        paper = method["paper"]
        if paper and paper["final"]:
            theirs = 100 * np.array(paper["steps"] or [paper["final"]])
            label = f"{theirs[-1]:.1f}  {name}, paper's"
            axes.plot(x[-len(theirs) :], theirs, ":", label=label, fillstyle="none", **style)
    ranked = sorted(axes.get_lines(), key=lambda line: -np.asarray(line.get_ydata())[-1])
    _add_legend(figure, ranked, title="Final top-1")
    return _png(figure)


def accuracy_against(results: Results, key: str, scale: float, label: str) -> bytes:
    """A point for each method: its final top-1 against `scale` times its figure under `key`."""
    methods = results["methods"]
    inches = _HALF_WIDE if len(methods) <= _LONGEST_LEGEND else _WIDE
    figure, axes = _empty_plot(inches, label, "Final top-1 (%)")
    for index, (name, method) in enumerate(methods.items()):
        style = {**_style(index), "markersize": 8, "linestyle": "none"}
        axes.plot(scale * method[key], 100 * method["final"], label=name, **style)
    largest = max(scale * method[key] for method in methods.values())
    axes.set_xlim(0, 1.05 * largest or 1)
    _add_legend(figure, axes.get_lines())
    return _png(figure)


def beta_curve(method: dict[str, Any]) -> bytes:
    """Top-1 at each β for a method's first run, on validation and on test images."""
    figure, axes = _empty_plot(_HALF_WIDE, "β", "Top-1 (%)")
    run = method["runs"][0]
    betas = [point["beta"] for point in run["beta_curve"]]
    for index, images in enumerate(("validation", "test")):
        axes.plot(betas, _percentages(run["beta_curve"], images), label=images, **_style(index))
    paper = method["paper"]
    if paper and paper.get("test_by_beta"):
        theirs = 100 * np.array(paper["test_by_beta"])
        axes.plot(betas, theirs, ":", label="test, paper's", color="C1")
    axes.axvline(run["steps"][-1]["beta"], color="grey", linewidth=1, label="β used")
    _add_legend(figure, axes.get_lines())
    return _png(figure)


def _shares(confusion: Confusion, row_of_class: np.ndarray) -> np.ndarray:
    """The confusion between groups of classes. Each row sums to one."""
    size = row_of_class.max() + 1
    truth, predicted, counts = np.array(confusion).T
    matrix = np.zeros((size, size))
    np.add.at(matrix, (row_of_class[truth], row_of_class[predicted]), counts)
    shares: np.ndarray = matrix / matrix.sum(1, keepdims=True).clip(min=1)
    return shares


def _draw_confusion(axes: Axes, shares: np.ndarray) -> None:
    # The root keeps rare mistakes visible.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.spines[:].set_color("lightgrey")
    if len(shares) <= _MOST_LABELLED_CELLS:
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.35 else "black"
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour, size=9)


def confusions(panels: dict[str, Confusion], group_of_class: np.ndarray, unit: str) -> bytes:
    """A matrix under each title. The classes of one group, which `unit` names, share a row."""
    groups = group_of_class.max() + 1
    row_of_class = group_of_class * min(_MOST_CELLS, groups) // groups
    columns = min(_PANELS_IN_A_ROW, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure((2.0 * columns + 0.4, 2.15 * rows + 0.3), layout="constrained")
    for position, (title, confusion) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, position, xticks=[], yticks=[])
        axes.set_title(title.replace(" ", "\n", 1) if len(title) > 24 else title, fontsize=9)
        _draw_confusion(axes, _shares(confusion, row_of_class))
    figure.supxlabel(f"Predicted {unit}", fontsize=10)
    figure.supylabel(f"True {unit}", fontsize=10)
    return _png(figure)
