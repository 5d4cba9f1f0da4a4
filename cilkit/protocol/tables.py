"""The tables of a run, and their plain-text, Markdown, CSV and LaTeX forms."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any

Results = dict[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def _table(title: str, records: list[dict[str, str]]) -> Table:
    """Columns that no row fills are left out."""
    names = dict.fromkeys(name for record in records for name in record)
    header = [name for name in names if any(record.get(name) for record in records)]
    return Table(title, header, [[record.get(name, "") for name in header] for record in records])


def _cell(record: dict[str, Any] | None, key: str, scale: float = 100, digits: int = 1) -> str:
    if not record or record.get(key) is None:
        return ""
    numbers = [record[name] for name in (key, f"{key}_std") if name in record]
    return " ± ".join(f"{scale * number:.{digits}f}" for number in numbers)


def comparison(results: Results) -> Table:
    stepped = len(results["protocol"]["steps"]) > 1
    wants_top5 = any((m["paper"] or {}).get("omega_all_top5") for m in results["methods"].values())
    records = []
    for name, method in results["methods"].items():
        last = method["steps"][-1]
        records.append(
            {
                "Method": name,
                "Final top-1": _cell(method, "final"),
                "Paper's top-1": _cell(method["paper"], "final"),
                "Top-5": _cell(last, "top5"),
                "Old": _cell(last, "old_top1"),
                "New": _cell(last, "new_top1"),
                "With task label": _cell(last, "task_top1") if stepped else "",
                "Average": _cell(method, "average"),
                "Forgetting": _cell(method, "forgetting"),
                "Ω_all": _cell(method, "omega_all", 1, 3),
                "Ω_all, top-5": _cell(method, "omega_all_top5", 1, 3) if wants_top5 else "",
                "Paper's Ω_all": _cell(method["paper"], "omega_all_top5", 1, 3),
                "Seconds": _cell(method, "seconds", 1, 0),
                "MB kept": _cell(method, "bytes", 1e-6),
            }
        )
    return _table("Comparison", records)


def by_step(results: Results) -> Table:
    records = []
    for name, method in results["methods"].items():
        steps = method["steps"]
        columns = [str(round(step["samples"] or step["classes"])) for step in steps]
        if len(set(columns)) < len(columns):  # each step of a stream counts its images anew
            columns = [f"#{number}" for number in range(1, len(steps) + 1)]
        cells = [_cell(step, "top1") for step in steps]
        records.append({"Method": name, **dict(zip(columns, cells, strict=True))})
        if method["paper"] and method["paper"]["steps"]:
            cells = [f"{100 * top1:.1f}" for top1 in method["paper"]["steps"]]
            records.append({"Method": f"Paper's {name}", **dict(zip(columns, cells, strict=True))})
    return _table("Top-1 by classes learnt, or by images streamed", records)


def by_beta(results: Results) -> Table:
    records = []
    for name, method in results["methods"].items():
        run = method["runs"][0]
        columns = [str(point["beta"]) for point in run["beta_curve"]]
        series = {part: [p[part] for p in run["beta_curve"]] for part in ("validation", "test")}
        series["paper's test"] = (method["paper"] or {}).get("test_by_beta", [])
        for part, values in series.items():
            if values and columns:
                chosen = str(run["steps"][-1]["beta"]) if part == "validation" else ""
                cells = dict(zip(columns, (f"{100 * v:.1f}" for v in values), strict=True))
                records.append({"Method": name, "Images": part, "β used": chosen, **cells})
    return _table("Top-1 by β at the last step, first seed", records)


def budgets(results: Results) -> Table:
    records = []
    for name, method in results["methods"].items():
        setup, paper = method["setup"], method["paper"] or {}
        used = setup["settings"]
        size = f" at {setup['image_size']} px" if setup["image_size"] else ""
        epochs = [str(setup[key]) for key in ("first_epochs", "later_epochs") if setup[key]]
        records.append(
            {
                "Method": name,
                "Network": setup["backbone"] + size,
                "Million parameters": _cell(setup, "parameters", 1e-6, 2),
                "Test-time augmentation": "mirror" if setup.get("mirror") else "",
                "Epochs, first and last step": ", ".join(
                    epochs + ["one pass"] * bool(setup["head"])
                ),
                "Optimiser and rate": f"{used.get('optimizer', 'sgd')} {used['lr']}"
                if "lr" in used
                else "",
                "Exemplars": str(used.get("memory") or ""),
                "Precision": setup["precision"],
                "Paper's network and budget": paper.get("network", ""),
                "Source": paper.get("source", ""),
            }
        )
    return _table("Networks and budgets", records)


def all_tables(results: Results) -> list[Table]:
    tables = [make(results) for make in (comparison, by_step, by_beta, budgets)]
    return [table for table in tables if table.rows]


def as_text(table: Table) -> str:
    lines = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = (
            re.sub(r"([\\`*|<>\[\]&~]|\b_|_\b)", r"\\\1", " ".join(c.split())) for c in cells
        )
        return f"| {' | '.join(escaped)} |\n"

    rule = ["---"] * len(table.header)
    return f"**{table.title}**\n\n" + "".join(map(line, [table.header, rule, *table.rows]))


def as_csv(table: Table) -> str:
    def inert(cell: str) -> str:
        """A spreadsheet would run a name that starts like a formula."""
        risky = cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"-[\d. ±]+", cell)
        return f"'{cell}" if risky else cell

    stream = io.StringIO()
    csv.writer(stream).writerows([map(inert, line) for line in (table.header, *table.rows)])
    return stream.getvalue()


_LATEX = str.maketrans(
    {
        **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
        **{symbol: f"{{{symbol}}}" for symbol in "[]*"},  # a row's \\ would take them as its own
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "β": r"$\beta$",
        "λ": r"$\lambda$",
        "Ω": r"$\Omega$",
    }
)


def as_latex(table: Table) -> str:
    head, *body = (
        " & ".join(cell.translate(_LATEX) for cell in line) + r" \\"
        for line in (table.header, *table.rows)
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    lines = [f"% {table.title}", begin, r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])
