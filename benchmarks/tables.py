"""Rewrite the marked tables in docs/benchmarks.md from the files in benchmarks/results/.

A marker names results files and a kind of table, such as <!-- cifar100-5,cifar100-20 comparison -->
and the table runs up to <!-- end -->. The kind `measured` is what a speed or size benchmark
recorded. The others, in KINDS, are made from the results.json of `cilkit run`.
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


def records_of(table: Table) -> list[Record]:
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def accuracy(results: Results) -> list[Record]:
    """The comparison without its seconds, for a run on a machine too busy to be timed."""
    records = records_of(tables.comparison(results))
    for record in records:
        del record["Seconds"]
    return records


def orderings(results: Results) -> list[Record]:
    """A sweep over orderings: a row for each head, and a column for each ordering."""
    by_head: dict[str, Record] = {}
    for entry in records_of(tables.comparison(results)):
        head, ordering = entry["Method"].split(" ordering=")
        record = by_head.setdefault(head, {"Head": head, "MB kept": entry["MB kept"]})
        record[ordering] = f"{entry['Final top-1']} ({entry['Ω_all']})"
    return list(by_head.values())


def beta_loss(results: Results) -> list[Record]:
    """For each run that chooses β: what the last step loses to the test set's best β."""
    records = []
    for name, method in results["methods"].items():
        for run in method["runs"]:
            if not run["beta_curve"]:
                continue
            best = max(run["beta_curve"], key=lambda point: point["test"])
            records.append(
                {
                    "Method": name,
                    "Order": run["class_order"],
                    "β used": str(run["steps"][-1]["beta"]),
                    "Top-1": f"{100 * run['final']:.1f}",
                    "Best β": str(best["beta"]),
                    "Its top-1": f"{100 * best['test']:.1f}",
                    "Points lost": f"{100 * (best['test'] - run['final']):.1f}",
                }
            )
    return records


KINDS = {
    "comparison": lambda results: records_of(tables.comparison(results)),
    "budgets": lambda results: records_of(tables.budgets(results)),
    "by_step": lambda results: records_of(tables.by_step(results)),
    "by_beta": lambda results: records_of(tables.by_beta(results)),
    "beta_loss": beta_loss,
    "accuracy": accuracy,
    "orderings": orderings,
}


def experiments_table(experiments: list[Results], kind: str) -> str:
    """One table of these experiments. With several, its first column tells them apart."""
    records = []
    for results in experiments:
        which = {"Experiment": results["protocol"]["name"]} if len(experiments) > 1 else {}
        records += [which | record for record in KINDS[kind](results)]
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
        else:
            text = experiments_table(contents, kind)
        return f"<!-- {names} {kind} -->\n{text}<!-- end -->"

    return re.sub(r"<!-- (\S+) (\S+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


def rewrite(page: Path = PAGE, results: Path = RESULTS) -> None:
    page.write_text(filled(page.read_text("utf-8"), results), "utf-8")


if __name__ == "__main__":
    rewrite()
