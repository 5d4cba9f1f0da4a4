"""Rewrite the marked tables in docs/benchmarks.md from the files in benchmarks/results/.

A marker names a results file and a table: <!-- cifar100-2 comparison -->, up to <!-- end -->.
"""

import json
import re
from pathlib import Path

from cilkit.protocol import tables

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"


def filled(page: str) -> str:
    def table(marker: re.Match[str]) -> str:
        results = json.loads((HERE / "results" / f"{marker[1]}.json").read_bytes())
        text = tables.as_markdown(getattr(tables, marker[2])(results))
        return f"<!-- {marker[1]} {marker[2]} -->\n{text}<!-- end -->"

    return re.sub(r"<!-- (\S+) (\S+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text("utf-8")), "utf-8")
