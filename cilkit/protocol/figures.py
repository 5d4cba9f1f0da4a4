"""The report's plots. Each function returns a PNG."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cilkit.protocol.tables import Results

matplotlib.rcParams["text.parse_math"] = False  # a name with $ in it is not a formula
_MARKERS = "os^Dv"
_CELLS = 128  # a larger confusion matrix is summed into this many rows and columns


def _png(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=110)
    return stream.getvalue()


def _plot(x_label: str, y_label: str = "Top-1 (%)") -> tuple[Figure, Axes]:
    figure = Figure((8, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _style(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 10}", "marker": _MARKERS[index // 10 % 5], "markersize": 5}


def _with_legend(figure: Figure, axes: Axes) -> bytes:
    lines = axes.get_lines()
    # The leading space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [f" {line.get_label()}" for line in lines]
    size = 9 if len(lines) < 18 else 6
    figure.legend(lines, labels, loc="outside right upper", frameon=False, fontsize=size)
    return _png(figure)


def accuracy_by_step(results: Results) -> bytes:
    methods = results["methods"]
    in_stream = len(results["protocol"]["steps"]) == 1 and all(
        method["steps"][0]["samples"] for method in methods.values()
    )
    figure, axes = _plot("Images streamed" if in_stream else "Classes learnt")
    axes.set_title(results["protocol"]["name"], loc="left")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    for index, (name, method) in enumerate(methods.items()):
        x = [step["samples" if in_stream else "classes"] for step in method["steps"]]
        y, spread = (
            100 * np.array([s.get(k, 0) for s in method["steps"]]) for k in ("top1", "top1_std")
        )
        axes.plot(x, y, label=name, **_style(index))
        axes.fill_between(x, y - spread, y + spread, color=_style(index)["color"], alpha=0.15, lw=0)
        if method["paper"] and method["paper"]["final"]:
            theirs = 100 * np.array(method["paper"]["steps"] or [method["paper"]["final"]])
            label = f"{name}, paper's"
            axes.plot(
                x[-len(theirs) :], theirs, ":", label=label, fillstyle="none", **_style(index)
            )
    return _with_legend(figure, axes)


def accuracy_against(results: Results, key: str, scale: float, label: str) -> bytes:
    figure, axes = _plot(label, "Final top-1 (%)")
    for index, (name, method) in enumerate(results["methods"].items()):
        style = {**_style(index), "markersize": 8, "linestyle": "none"}
        axes.plot(scale * method[key], 100 * method["final"], label=name, **style)
    axes.set_xlim(left=0)
    return _with_legend(figure, axes)


def beta_curve(method: dict[str, Any]) -> bytes:
    figure, axes = _plot("β")
    run = method["runs"][0]
    betas = [point["beta"] for point in run["beta_curve"]]
    for index, part in enumerate(("validation", "test")):
        axes.plot(betas, [100 * p[part] for p in run["beta_curve"]], label=part, **_style(index))
    if theirs := (method["paper"] or {}).get("test_by_beta"):
        axes.plot(betas, 100 * np.array(theirs), ":", label="test, paper's", color="C1")
    axes.axvline(run["steps"][-1]["beta"], color="grey", linewidth=1, label="β used")
    return _with_legend(figure, axes)


def confusions(panels: dict[str, list[list[int]]], groups: np.ndarray, unit: str) -> bytes:
    """One matrix a panel. `groups` gives each class's row, and each row sums to one."""
    groups = groups * min(_CELLS, groups.max() + 1) // (groups.max() + 1)
    size, columns = groups.max() + 1, min(4, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure((2.6 * columns + 0.3, 2.7 * rows + 0.3), layout="constrained")
    for index, (title, triples) in enumerate(panels.items(), 1):
        truth, predicted, counts = np.array(triples).T
        matrix = np.zeros((size, size))
        np.add.at(matrix, (groups[truth], groups[predicted]), counts)
        matrix /= matrix.sum(1, keepdims=True).clip(min=1)
        axes = figure.add_subplot(rows, columns, index, xticks=[], yticks=[])
        axes.imshow(np.sqrt(matrix), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.set_title(title, fontsize=9)
        if size <= 5:
            for (y, x), share in np.ndenumerate(matrix):
                colour = "white" if share > 0.35 else "black"
                axes.text(x, y, f"{share:.0%}", ha="center", va="center", color=colour, size=9)
    figure.supxlabel(f"Predicted {unit}", fontsize=10)
    figure.supylabel(f"True {unit}", fontsize=10)
    return _png(figure)
