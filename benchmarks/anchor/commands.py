"""Ten steps of ten by `train-base` and `increment`, beside the same steps of `cilkit run`.

python -m benchmarks.anchor.commands OUT, once benchmarks/results/anchor-tens.json is there.
"""

import json
import sys
import time
from pathlib import Path

from benchmarks.measuring import cilkit, record
from benchmarks.tables import RESULTS


def main(out: Path) -> None:
    began = time.perf_counter()
    experiment = json.loads((RESULTS / "anchor-tens.json").read_bytes())
    run = experiment["methods"]["anchor"]["runs"][0]
    data = f"--data cifar100 --class-order {run['class_order']} --resume"
    by_commands = []
    for step in range(10):
        command = f"increment --model {out / str(step - 1)}" if step else "train-base"
        model = out / str(step)
        cilkit(f"{command} {data} --classes {10 * step}-{10 * step + 9} --out {model}")
        scores = json.loads(cilkit(f"eval --model {model} --data cifar100 --json").out)
        by_commands.append(scores["top1"])

    accuracies = {
        "`cilkit run`": [step["top1"] for step in run["steps"]],
        "the commands": by_commands,
    }
    rows = [[name, *(f"{100 * top1:.1f}" for top1 in own)] for name, own in accuracies.items()]
    header = ["Classes", *map(str, range(10, 101, 10))]
    record("anchor-commands", "cpu", header, rows, time.perf_counter() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
