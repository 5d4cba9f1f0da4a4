"""The papers' figures, for the entries whose protocol is the paper's."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cilkit.papers.experiments.spec import Protocol


@cache
def _protocols() -> Any:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def figures(
    protocol: Protocol, sizes: list[int], split: str, setup: dict[str, Any]
) -> dict[str, Any] | None:
    """As fractions. `steps` is empty where the paper gives only the last."""
    if (
        protocol.per_class
        or protocol.holdout
        or split != ("val" if "imagenet" in protocol.data else "test")
    ):
        return None
    ours = {**setup["settings"], **setup}
    for theirs in _protocols():
        if (theirs["data"], theirs["steps"]) != (Path(protocol.data).name, sizes):
            continue
        for row in theirs["rows"]:
            if all(ours.get(key) == value for key, value in row["when"].items()):
                top1 = row.get("top1")
                steps = top1 if isinstance(top1, list) else []
                return {
                    "source": row["source"],
                    "network": theirs["network"],
                    "final": _fraction(steps[-1] if steps else top1),
                    "steps": list(map(_fraction, steps)),
                    "test_by_beta": list(map(_fraction, row.get("test_by_beta", ()))),
                    "omega_all_top5": _fraction(row.get("omega_all_top5")),
                }
    return None


def _fraction(percent: Any) -> float | None:
    return None if percent is None else round(percent / 100, 6)
