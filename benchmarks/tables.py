"""Rewrite the marked tables in docs/benchmarks.md from the files in benchmarks/results/.

A marker names results files and a kind of table, such as <!-- cifar100-5,cifar100-20 comparison -->
and the table runs up to <!-- end -->. The kinds `measured` and `by_classifier` show what a
script recorded. The others, in KINDS, are made from the results.json of `cilkit run`.
"""

import json
import re
from pathlib import Path

from cilkit.papers.experiments import tables
from cilkit.papers.experiments.table_forms import markdown_rows
from cilkit.papers.experiments.tables import Record, Results, Table

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def measured(table: dict) -> str:
    """A recorded table in Markdown, above its hardware and its time."""
    rows = [table["header"], ["---"] * len(table["header"]), *table["rows"]]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{lines}\n{table['hardware']}; {table['seconds']} s in all.\n"


def by_classifier(table: dict) -> dict:
    """A table of imported classifiers, with a column for each. A cell is "all (old, new)"."""
    header = ["Model"]
    cells_by_model: dict[str, list[str]] = {}
    for classifier, model, overall, old, new, _rejected in table["rows"]:
        if classifier:
            header.append(classifier)
        cell = f"{overall} ({old}, {new})" if overall else old or new
        cells_by_model.setdefault(model, []).append(cell)
    rows = [[model, *cells] for model, cells in cells_by_model.items()]
    return table | {"header": header, "rows": rows}


def records_of(table: Table) -> list[Record]:
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def comparison(results: Results) -> list[Record]:
    """The main columns of the report's comparison. Only the final top-1 keeps its deviation."""
    return [
        {
            column: cell if column == "Final top-1" else cell.partition(" ± ")[0]
            for column, cell in record.items()
            if column in ("Method", "Final top-1", "Paper's top-1", "Old", "New", "Seconds")
        }
        for record in records_of(tables.comparison(results))
    ]


def orderings(results: Results) -> list[Record]:
    """A sweep over orderings: a row for each head, and a column for each ordering."""
    by_head: dict[str, Record] = {}
    for entry in records_of(tables.comparison(results)):
        head, ordering = entry["Method"].split(" ordering=")
        record = by_head.setdefault(head, {"Head": head})
        record[ordering] = f"{entry['Final top-1']} ({entry['Ω_all']})"
    return list(by_head.values())


KINDS = {"comparison": comparison, "orderings": orderings}


def experiments_table(experiments: list[Results], kind: str) -> str:
    """One table of these experiments. With several, its first column tells them apart."""
    records = []
    for results in experiments:
        for number, record in enumerate(KINDS[kind](results)):
            name = "" if number else results["protocol"]["name"]
            records.append({"Experiment": name} | record if len(experiments) > 1 else record)
    widest = max(records, key=len)
    header = list(dict.fromkeys(column for record in (widest, *records) for column in record))
    return markdown_rows(header, [[record.get(name, "") for name in header] for record in records])


def filled(page: str, results: Path = RESULTS) -> str:
    """The page with every marked table written anew."""

    def table(marker: re.Match[str]) -> str:
        names, kind = marker.groups()
        files = [results / f"{name}.json" for name in names.split(",")]
        contents = [json.loads(file.read_bytes()) for file in files if file.exists()]
        if not contents:
            text = "Unmeasured.\n"
        elif kind == "measured":
            text = measured(contents[0])
        elif kind == "by_classifier":
            text = measured(by_classifier(contents[0]))
        else:
            text = experiments_table(contents, kind)
        return f"<!-- {names} {kind} -->\n{text}<!-- end -->"

    return re.sub(r"<!-- (\S+) (\S+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


def rewrite(page: Path = PAGE, results: Path = RESULTS) -> None:
    page.write_text(filled(page.read_text("utf-8"), results), "utf-8")


if __name__ == "__main__":
    rewrite()
