"""Generated replay against LwF, at one λ and at each one's best, and what the choice of β costs.

    python -m benchmarks.replay OUT [halves fifths flowers resnet32]

Each name is an experiment's file beside this one. Its sweeps of λ run in its first class order, and
are scored on validation images. Only the λs that are compared go on to the test images and the
other orders. A second call carries on, and each experiment replaces its own rows of the tables.
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import record
from benchmarks.replay.beta_rules import RULES, chosen_betas
from benchmarks.tables import RESULTS
from cilkit.papers.experiments.runner import Run
from cilkit.papers.experiments.spec import read

# Each experiment's table. The paper's own schedule takes as long as all the others.
TABLES = {"flowers": "replay", "halves": "replay", "fifths": "replay", "resnet32": "replay-paper"}
PAPERS_LAMBDA = " lambda=0.9"  # for generated replay
HEADER = ["Experiment", "Method", "λ", "Validation", "Test", "Old", "New", "Less LwF"]
BETA_HEADER = ["Experiment", "At the test's best β", *RULES]


def executed(file: Path, out: Path, flags: dict, only: list[str]) -> tuple[Run, dict]:
    run = Run(read(file, flags, only), out, None, "cpu", "auto", skip_bad=False)
    return run, run.execute()["methods"]


def validated(file: Path, out: Path) -> dict[str, float]:
    """Each entry's top-1 on validation images, if the data has any."""
    protocol = read(file, {}).protocol
    split = "holdout" if protocol.holdout else "val" if protocol.data == "flowers102" else None
    if split is None:
        return {}
    _, methods = executed(file, out, {"class_order": protocol.class_order[:1], "split": split}, [])
    return {name: method["final"] for name, method in methods.items()}


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def differences(method: dict, other: dict) -> str:
    """Paired: one for each class order."""
    pairs = zip(method["runs"], other["runs"], strict=True)
    return ", ".join(f"{100 * (one['final'] - rival['final']):+.1f}" for one, rival in pairs)


def comparison(names: list[str], validation: dict, best: dict, methods: dict) -> list[list[str]]:
    rows = []
    for name in names:
        method, _, lambda_ = name.partition(" lambda=")
        is_best = bool(validation) and best[method] == name
        was_swept = sum(other.startswith(f"{method} lambda=") for other in names) > 1
        mark = " (best)" if is_best and was_swept else ""
        rows.append([f"`{method}`", lambda_ + mark, percent(validation.get(name)), "", "", "", ""])
        if (result := methods.get(name)) is None:
            continue
        deviation = f" ± {percent(result['final_std'])}" if "final_std" in result else ""
        last = result["steps"][-1]
        scores = [
            percent(result["final"]) + deviation,
            *map(percent, (last["old_top1"], last["new_top1"])),
        ]
        rows[-1][3:6] = scores
        if method.startswith("wu-gan"):
            lwf = method.replace("wu-gan", "lwf")
            rivals = {f"{lwf} lambda={lambda_}": "same λ"}
            if is_best and best[lwf] not in rivals:
                rivals[best[lwf]] = "its best"
            told = (
                f"{how}: {differences(result, methods[n])}"
                for n, how in rivals.items()
                if n in methods
            )
            rows[-1][6] = "; ".join(told)
    return rows


def beta_costs(run: Run, result: dict) -> list[str]:
    """For the last step at the paper's λ: the test's best, and how far below it each rule lands."""
    best, costs = [], []
    plans = run.plans["wu-gan" + PAPERS_LAMBDA]
    for trial, models, scored in zip(run.trials, plans, result["runs"], strict=True):
        on_test = {point["beta"]: point["test"] for point in scored["beta_curve"]}
        betas = chosen_betas(run, trial, models[-1], scored["steps"][-2]["top1"])
        if result["setup"]["settings"]["beta_from"] == "statistics":  # the run's own choice
            betas[-1] = scored["steps"][-1]["beta"]
        best.append(max(on_test.values()))
        costs.append([percent(best[-1] - on_test[beta]) for beta in betas])
    return [percent(fmean(best)), *map(", ".join, zip(*costs, strict=True))]


def replace_rows(
    table: str, header: list[str], title: str, rows: list[list[str]], seconds: float
) -> None:
    file = RESULTS / f"{table}-cpu.json"
    earlier = json.loads(file.read_bytes())["rows"] if file.exists() else []
    blocks: dict[str, list[list[str]]] = {}
    for row in earlier:
        if row[0]:
            block = blocks[row[0]] = []
        block.append(row[1:])
    blocks[title] = rows
    every = [
        [name if number == 0 else "", *row]
        for name, block in sorted(blocks.items(), reverse=True)
        for number, row in enumerate(block)
    ]
    record(table, "cpu", header, every, seconds)


def seconds_in(out: Path, table: str) -> float:
    """Of every stage that has run there for this table. That of β repeats its parent's time."""
    names = [name for name in TABLES if TABLES[name] == table]
    files = (file for name in names for file in out.glob(f"{name}/artifacts/*/manifest.json"))
    stages = {file.parent.name: file for file in files}
    own = (file for name, file in stages.items() if not name.startswith("calibrate-beta"))
    return sum(json.loads(file.read_bytes())["metrics"]["seconds"] for file in own)


def measure(name: str, out: Path) -> None:
    file = Path(__file__).with_name(f"{name}.yaml")
    names = [entry.name for entry in read(file, {}).entries]
    validation = validated(file, out / name)
    ranked = sorted(names, key=lambda entry: validation.get(entry, 0))
    best = {entry.split()[0]: entry for entry in ranked}
    wanted = [entry for entry in names if entry in best.values() or entry.endswith(PAPERS_LAMBDA)]
    run, methods = executed(file, out / name, {}, wanted)

    table, title = TABLES[name], run.experiment.protocol.name
    seconds = seconds_in(out, table)
    replace_rows(table, HEADER, title, comparison(names, validation, best, methods), seconds)
    costs = beta_costs(run, methods["wu-gan" + PAPERS_LAMBDA])
    replace_rows(f"{table}-beta", BETA_HEADER, title, [costs], seconds)


if __name__ == "__main__":
    for experiment in sys.argv[2:] or TABLES:
        measure(experiment, Path(sys.argv[1]))
