"""The tables of a run, each with the meaning of its columns. table_forms.py exports them."""

import re
from dataclasses import dataclass
from typing import Any

Results = dict[str, Any]  # the content of results.json
Record = dict[str, str]  # one row's cells, by column

_PERCENT = 100
MILLIONS = 1e-6


@dataclass(frozen=True)
class Table:
    title: str
    introduction: str
    header: list[str]
    rows: list[list[str]]
    meanings: dict[str, str]  # by column, or by a range of columns

    def holds_numbers(self, column: int) -> bool:
        """Whether every cell of this column is a figure, and so is aligned to the right."""
        return all(re.fullmatch(r"[-\d. ±]*", row[column]) for row in self.rows)


def _table(title: str, introduction: str, records: list[Record], meanings: dict[str, str]) -> Table:
    """Columns that no row fills are left out, and so are their meanings."""
    names = dict.fromkeys(name for record in records for name in record)
    header = [name for name in names if any(record.get(name) for record in records)]
    rows = [[record.get(name, "") for name in header] for record in records]
    empty = names.keys() - header
    shown = {name: meaning for name, meaning in meanings.items() if name not in empty}
    return Table(title, introduction, header, rows, shown)


def _cell(record: dict[str, Any] | None, key: str, scale: float = _PERCENT, digits: int = 1) -> str:
    """A figure, with its deviation where there were several runs. Empty if it does not apply."""
    if not record or record.get(key) is None:
        return ""
    numbers = [record[name] for name in (key, f"{key}_std") if name in record]
    return " ± ".join(f"{scale * number:.{digits}f}" for number in numbers)


def _percent_cells(columns: list[str], fractions: list[float]) -> Record:
    cells = [f"{_PERCENT * fraction:.1f}" for fraction in fractions]
    return dict(zip(columns, cells, strict=True))


_COMPARISON_MEANINGS = {
    "Final top-1": "The share of test images that the last model names rightly, over all classes.",
    "Paper's top-1": (
        "The paper's own figure. It comes from another network and budget: see “Networks and "
        "budgets” before you compare."
    ),
    "Top-5": "The share whose class is among the last model's five best guesses.",
    "Old": "Final top-1 on the classes from before the last step.",
    "New": "Final top-1 on the classes that the last step added.",
    "With task label": (
        "Final top-1 when the model chooses only among the classes of the image's own step."
    ),
    "Average": "The mean top-1 over all steps, the first included.",
    "Forgetting": (
        "For each earlier step's classes, their best past top-1 less their final one, averaged. "
        "Lower is better."
    ),
    "Ω_all": (
        "Top-1 divided by the offline learner's, averaged over all steps. At 1, learning in steps "
        "costs nothing."
    ),
    "Ω_all, top-5": "Top-5 divided by the offline learner's, averaged over all steps.",
    "Paper's Ω_all": "The paper's own figure, which is on top-5.",
    "Seconds": "All the stages that the method needs, shared ones included, without scoring.",
    "MB kept": (
        "What is kept between steps: weights or statistics, exemplars and generators. For the "
        "offline method, all its images too."
    ),
}


def comparison(results: Results) -> Table:
    """A row for each method: its final scores and what they cost."""
    methods = results["methods"]
    in_steps = len(results["protocol"]["steps"]) > 1
    papers = [method["paper"] for method in methods.values() if method["paper"]]
    paper_uses_top5 = any(paper.get("omega_all_top5") for paper in papers)
    records = []
    for name, method in methods.items():
        last = method["steps"][-1]
        omega_top5 = _cell(method, "omega_all_top5", scale=1, digits=3)
        records.append(
            {
                "Method": name,
                "Final top-1": _cell(method, "final"),
                "Paper's top-1": _cell(method["paper"], "final"),
                "Top-5": _cell(last, "top5"),
                "Old": _cell(last, "old_top1"),
                "New": _cell(last, "new_top1"),
                "With task label": _cell(last, "task_top1") if in_steps else "",
                "Average": _cell(method, "average"),
                "Forgetting": _cell(method, "forgetting"),
                "Ω_all": _cell(method, "omega_all", scale=1, digits=3),
                "Ω_all, top-5": omega_top5 if paper_uses_top5 else "",
                "Paper's Ω_all": _cell(method["paper"], "omega_all_top5", scale=1, digits=3),
                "Seconds": _cell(method, "seconds", scale=1, digits=0),
                "MB kept": _cell(method, "bytes", scale=MILLIONS),
            }
        )
    introduction = "Accuracies are in percent."
    if has_several_runs(results):
        introduction += " After ± is the deviation over the seeds and class orders."
    return _table("Comparison", introduction, records, _COMPARISON_MEANINGS)


def has_several_runs(results: Results) -> bool:
    """Whether the figures are means, over more than one seed or class order."""
    return any(len(method["runs"]) > 1 for method in results["methods"].values())


def _step_columns(steps: list[dict[str, Any]]) -> list[str]:
    columns = [str(round(step["samples"] or step["classes"])) for step in steps]
    if len(set(columns)) < len(columns):  # each step of a stream counts its images anew
        return [f"#{number}" for number in range(1, len(steps) + 1)]
    return columns


def by_step(results: Results) -> Table:
    """A row for each method, and for its paper: top-1 each time that it was scored."""
    records = []
    for name, method in results["methods"].items():
        columns = _step_columns(method["steps"])
        cells = [_cell(step, "top1") for step in method["steps"]]
        records.append({"Method": name, **dict(zip(columns, cells, strict=True))})
        if method["paper"] and method["paper"]["steps"]:
            theirs = _percent_cells(columns, method["paper"]["steps"])
            records.append({"Method": f"Paper's {name}", **theirs})
    meanings = {
        "The numbered columns": (
            "How many classes the model knew when it was scored, or in a stream how many images "
            "it had seen. With #, the scorings are only counted."
        )
    }
    introduction = "Top-1 in percent, on the test images of the classes learnt so far."
    title = "Top-1 by classes learnt, or by images streamed"
    return _table(title, introduction, records, meanings)


_BETA_MEANINGS = {
    "Images": "β is chosen on the validation images. The test row only shows how well that worked.",
    "β used": "The value behind this method's figures in the other tables.",
    "0.0 to 1.0": "Top-1 in percent at that β. At 1 the scores are as they were trained.",
}


def by_beta(results: Results) -> Table:
    """For each method that chooses β: top-1 at every β, on each set of images."""
    records = []
    for name, method in results["methods"].items():
        run = method["runs"][0]
        curve = run["beta_curve"]
        if not curve:
            continue
        columns = [str(point["beta"]) for point in curve]
        curves = {
            "validation": [point["validation"] for point in curve],
            "test": [point["test"] for point in curve],
        }
        if method["paper"] and method["paper"].get("test_by_beta"):
            curves["paper's test"] = method["paper"]["test_by_beta"]
        for images, accuracies in curves.items():
            used = str(run["steps"][-1]["beta"]) if images == "validation" else ""
            cells = _percent_cells(columns, accuracies)
            records.append({"Method": name, "Images": images, "β used": used, **cells})
    introduction = "β multiplies the new classes' scores, so that they do not crowd out the old."
    title = "Top-1 by β at the last step, first seed"
    return _table(title, introduction, records, _BETA_MEANINGS)


_BUDGET_MEANINGS = {
    "Network": "The backbone, and the side of the images that it is given.",
    "Million parameters": "The size of the last model's backbone, with all its networks.",
    "Test-time augmentation": "With “mirror”, a prediction also looks at the mirror image.",
    "Epochs, first and last step": (
        "Passes over a step's images. “None” is a step that only measured its classes, and “one "
        "pass” is a streaming head."
    ),
    "Optimiser and rate": "The settings of the last step, which apply only if it trained.",
    "Exemplars": "How many real images of old classes are kept, in all.",
    "Precision": "The number format that the network ran in.",
    "Paper's network and budget": "What the paper's own figure was measured with.",
    "Source": "Where the paper gives that figure.",
}


def _network(setup: dict[str, Any]) -> str:
    name = str(setup["backbone"])
    return f"{name} at {setup['image_size']} px" if setup["image_size"] else name


def _epochs(setup: dict[str, Any]) -> str:
    counts = [str(setup[key]) for key in ("first_epochs", "later_epochs") if setup[key]]
    if setup["head"]:
        counts.append("one pass")
    elif not setup["later_epochs"]:
        counts.append("none")
    return ", ".join(counts)


def _optimiser(settings: dict[str, Any]) -> str:
    if "lr" not in settings:
        return ""
    return f"{settings.get('optimizer', 'sgd')} {settings['lr']}"


def budgets(results: Results) -> Table:
    """A row for each method: what it was given, beside what its paper had."""
    records = []
    for name, method in results["methods"].items():
        setup = method["setup"]
        paper = method["paper"] or {}
        records.append(
            {
                "Method": name,
                "Network": _network(setup),
                "Million parameters": _cell(setup, "parameters", scale=MILLIONS, digits=2),
                "Test-time augmentation": "mirror" if setup.get("mirror") else "",
                "Epochs, first and last step": _epochs(setup),
                "Optimiser and rate": _optimiser(setup["settings"]),
                "Exemplars": str(setup["settings"].get("memory") or ""),
                "Precision": setup["precision"],
                "Paper's network and budget": paper.get("network", ""),
                "Source": paper.get("source", ""),
            }
        )
    introduction = "A comparison is fair only as far as these agree."
    return _table("Networks and budgets", introduction, records, _BUDGET_MEANINGS)


def all_tables(results: Results) -> list[Table]:
    """Every table that has a row, the comparison first."""
    tables = [make(results) for make in (comparison, by_step, by_beta, budgets)]
    return [table for table in tables if table.rows]


def as_text(table: Table) -> str:
    """Columns padded with spaces, for a terminal."""
    rows = [table.header, *table.rows]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
