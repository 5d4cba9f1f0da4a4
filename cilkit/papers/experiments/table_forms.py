"""A table as Markdown, CSV or LaTeX. In each, a user's name stays mere text."""

import csv
import io
import re

from cilkit.papers.experiments.tables import Table


def _markdown_row(cells: list[str]) -> str:
    on_one_line = [" ".join(cell.split()) for cell in cells]
    escaped = [re.sub(r"([\\`*|<>\[\]&~]|\b_|_\b)", r"\\\1", cell) for cell in on_one_line]
    return f"| {' | '.join(escaped)} |\n"


def markdown_rows(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table of these cells, with no title."""
    rule = ["---"] * len(header)
    return "".join(_markdown_row(row) for row in (header, rule, *rows))


def as_markdown(table: Table) -> str:
    """The title in bold, then the table."""
    return f"**{table.title}**\n\n{markdown_rows(table.header, table.rows)}"


def _spreadsheet_cell(cell: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    is_negative_number = re.fullmatch(r"-[\d. ±]+", cell)
    if cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not is_negative_number:
        return f"'{cell}"
    return cell


def as_csv(table: Table) -> str:
    """The header and the rows, with no title."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    for row in (table.header, *table.rows):
        writer.writerow([_spreadsheet_cell(cell) for cell in row])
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


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package, under a comment with the title."""
    alignment = "l" + "r" * (len(table.header) - 1)
    lines = [
        f"% {table.title}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        _latex_row(table.header),
        r"\hline",
        *(_latex_row(row) for row in table.rows),
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
