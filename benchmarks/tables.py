"""Rewrite the marked tables in docs/benchmarks.md from the files in benchmarks/results/.

A marker names a results file and a table: <!-- cifar100-2 comparison -->, up to <!-- end -->.
The table `measured` is the one that a speed or size benchmark recorded.
"""

import json
import re
from pathlib import Path

from cilkit.protocol import tables

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"


def measured(table: dict) -> str:
    rows = [table["header"], ["---"] * len(table["header"]), *table["rows"]]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{lines}\n{table['hardware']}; {table['seconds']} s in all.\n"


def filled(page: str) -> str:
    def table(marker: re.Match[str]) -> str:
        file = HERE / "results" / f"{marker[1]}.json"
        if marker[2] == "measured":
            text = measured(json.loads(file.read_bytes())) if file.exists() else "Unmeasured.\n"
        else:
            text = tables.as_markdown(getattr(tables, marker[2])(json.loads(file.read_bytes())))
        return f"<!-- {marker[1]} {marker[2]} -->\n{text}<!-- end -->"

    return re.sub(r"<!-- (\S+) (\S+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


def rewrite() -> None:
    PAGE.write_text(filled(PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    rewrite()
