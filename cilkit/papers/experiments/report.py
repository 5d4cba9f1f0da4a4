"""`cilkit report`: one self-contained HTML file, or the tables or the first plot alone."""

import base64
import json
from itertools import groupby
from pathlib import Path

import jinja2

from cilkit.errors import InputError
from cilkit.papers.experiments import figures, sections, table_forms, tables
from cilkit.papers.experiments.headline import headline
from cilkit.papers.experiments.tables import Results
from cilkit.storage.files import write_file

_TABLE_FORMS = {
    ".csv": table_forms.as_csv,
    ".tex": table_forms.as_latex,
    ".md": table_forms.as_markdown,
}


def export(
    source: Path,
    out: Path | None,
    force: bool = False,
    real_images: bool = False,
    data_root: Path | None = None,
) -> Path:
    """Write a run's report in the form that the suffix of `out` names, and return its path.

    `source` is the run's folder. For all but HTML, its results file alone will do. Without `out`,
    the run's own report.html is written again.
    """
    file = source if source.is_file() else source / "results.json"
    results = _read_results(file, source)
    own_report = file.with_name("report.html")
    out = out or own_report
    suffix = out.suffix.lower()
    if suffix not in (".html", ".png", *_TABLE_FORMS) or out.is_dir():
        raise InputError(f"Cannot write {out}. Name a .html, .csv, .tex, .md or .png file.")
    if out.exists() and not force and out.resolve() != own_report.resolve():
        raise InputError(f"{out} exists. Choose another --out, or add --force.")

    if suffix == ".html":
        content = _html(results, file.parent, real_images, data_root).encode()
    elif suffix == ".png":
        content = figures.accuracy_by_step(results)
    else:
        as_text = _TABLE_FORMS[suffix]
        text = "\n".join(as_text(table) for table in tables.all_tables(results))
        content = text.encode("utf-8-sig" if suffix == ".csv" else "utf-8")  # Excel needs the mark
    write_file(out, content)
    return out


def _read_results(file: Path, source: Path) -> Results:
    try:
        results = json.loads(file.read_bytes())
    except (OSError, ValueError):
        results = None
    if not isinstance(results, dict) or not (results.get("protocol") and results.get("methods")):
        raise InputError(f"{source} holds no results. Give a folder that cilkit run wrote.")
    return results


def _html(results: Results, folder: Path, real_images: bool, data_root: Path | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = _base64
    return environment.get_template("report.html").render(
        protocol=results["protocol"],
        hardware=results.get("hardware"),
        steps=steps_in_words(results["protocol"]["steps"]),
        headline=headline(results),
        opening=sections.opening_plot(results),
        tables=tables.all_tables(results),
        sections=sections.later_sections(results, folder, real_images, data_root),
    )


def _base64(png: bytes) -> str:
    return base64.b64encode(png).decode()


def steps_in_words(sizes: list[int]) -> str:
    """The classes in each step, such as "50 + 5 × 10 classes"."""
    terms = []
    for size, equal_steps in groupby(sizes):
        count = len(list(equal_steps))
        if count > 2:
            terms.append(f"{count} × {size}")
        else:
            terms.extend([str(size)] * count)
    return f"{' + '.join(terms)} classes"
