"""Check that two checkouts of cilkit store the same results, bit for bit.

    python benchmarks/same_tensors.py BEFORE AFTER [--keep FOLDER]

Each checkout runs one seeded pipeline on digits through its command line. Every stored tensor is
compared, and every manifest key by key. The exit code is 1 if anything differs; what AFTER only
adds is listed, and is no difference. With --keep, a later call reuses the results of BEFORE.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from safetensors import deserialize

# 24 images of five classes are enough for confidence to be calibrated.
OLD = "--data digits --classes 0-4 --per-class 24"
NEW = "--data digits --classes 5-9 --per-class 24"
TEN = "--data digits --per-class 8"
BRIEF = "--epochs 2 --batch-size 64"
FEW_SAMPLES = "--draws 300 --top-k 8 --validation 2"

PIPELINE = {
    "base": f"train-base {OLD} {BRIEF} --memory 40",
    "base-mirrored": f"train-base {OLD} {BRIEF} --config flip.yaml --seed 1",
    "base-sigmoid": f"train-base {OLD} {BRIEF} --loss sigmoid --memory 40 --selection random",
    "gan": f"train-gan {OLD} --preset smoke",
    "gan-guided": f"train-gan {OLD} --preset smoke --guide base",
    "replay": f"sample --gan gan --model base {FEW_SAMPLES}",
    "replay-guided": f"sample --gan gan-guided --model base {FEW_SAMPLES}",
    "finetune": f"increment --model base {NEW} {BRIEF} --method finetune",
    "lwf": f"increment --model base {NEW} {BRIEF} --method lwf",
    "icarl": f"increment --model base-sigmoid {NEW} {BRIEF} --method icarl",
    "end-to-end": f"increment --model base {NEW} --method end-to-end --config balanced.yaml",
    "gem": f"increment --model base {NEW} {BRIEF} --method gem",
    "offline": f"increment --model base {NEW} {BRIEF} --method offline",
    "wu": f"increment --model base {NEW} {BRIEF} --method wu --lambda 0.3,0.7",
    "wu-replay": f"increment --model base {NEW} {BRIEF} --replay replay --memory 0",
    "wu-guided": f"increment --model base {NEW} {BRIEF} --replay replay-guided --memory 0",
    "beta": "calibrate-beta --model wu",
    "beta-guided": "calibrate-beta --model wu-guided",
    "anchor-measured": f"increment --model base {NEW}",
    "anchor-mirrored": f"increment --model base-mirrored {NEW}",
    "anchor-trained": f"increment --model base {NEW} {BRIEF} --config train.yaml",
    "anchor-trained-again": f"increment --model anchor-trained {OLD} {BRIEF} --config train.yaml",
    "lwf-after-anchor": f"increment --model anchor-trained {NEW} {BRIEF} --method lwf",
    "new-memory": "keep-exemplars --model base --data digits --per-class 24 --memory 20",
    "slda": f"slda-stream --model base {NEW}",
    "slda-continued": f"slda-stream --model slda {TEN} --ordering iid --eval-every 50",
    "slda-plastic": f"slda-stream --model base {NEW} --covariance plastic --epsilon 1e-4",
    "slda-fixed": f"slda-stream --model base {NEW} --covariance fixed",
    "slda-on-anchor": f"slda-stream --model anchor-trained {TEN}",
    "ncm": f"slda-stream --model base {NEW} --head ncm",
    "sqda": f"slda-stream --model base {TEN} --head sqda",
    "exstream": f"slda-stream --model base {TEN} --head exstream --prototypes 4",
    "head-finetune": f"slda-stream --model base {TEN} --head finetune",
    "head-offline": f"slda-stream --model base {TEN} --head offline",
    "site": f"slda-stream --model base {OLD} --config backbone-only.yaml",
    "merged": "merge slda site",
    "edited-stream": "classes --model slda --remove 3 --rename 0=zero",
    "edited-classifier": "classes --model base --remove 3 --rename 0=zero",
    "edited-anchor": "classes --model anchor-trained --remove 3 --rename 0=zero",
}

CONFIGS = {
    "flip.yaml": "{flip: true}",
    "train.yaml": "{train_from: 2}",
    "balanced.yaml": "{epochs: 2, batch_size: 64, balanced_epochs: 1}",
    "backbone-only.yaml": "{inherit: false}",
}

# The time, the versions, and hashes that follow from them or from the tensors.
UNCOMPARED = re.compile(
    r"metrics\.seconds|format_version|versions\.|extractor\.version|step_records\.\d+\.date"
    r"|checksum|request|files\."
)

# All commands run in one process, because starting torch takes longer than any of them.
PROGRAM = """
import json, sys, traceback
import cilkit.cli
print("Running", cilkit.__path__[0], file=sys.stderr)
for name, command in json.loads(sys.argv[1]).items():
    print("==", name, file=sys.stderr)
    try:
        cilkit.cli.main([*command.split(), "--out", name])
    except SystemExit:
        pass
    except Exception:
        traceback.print_exc()
"""


def run_pipeline(checkout: Path, folder: Path) -> None:
    """A command that fails leaves no result, and its message in the folder's log.txt."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, text in CONFIGS.items():
        (folder / name).write_text(text)
    environment = {
        **os.environ,
        "PYTHONPATH": str(checkout.resolve()),
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = [sys.executable, "-c", PROGRAM, json.dumps(PIPELINE)]
    with (folder / "log.txt").open("w") as log:
        subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log, check=True)
    (folder / "finished.txt").write_text(description(checkout))


def description(checkout: Path) -> str:
    return json.dumps([str(checkout.resolve()), PIPELINE, CONFIGS])


def has_finished(checkout: Path, folder: Path) -> bool:
    mark = folder / "finished.txt"
    return mark.exists() and mark.read_text() == description(checkout)


def flattened(value: object, path: str = "") -> dict[str, object]:
    """A manifest's values by their dotted paths. A list of plain values counts as one."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    values = {}
    for key, child in value.items():
        values |= flattened(child, f"{path}.{key}" if path else key)
    return values


def manifest_values(artifact: Path) -> dict[str, object]:
    manifest = json.loads((artifact / "manifest.json").read_bytes())
    manifest["parents"] = [parent["kind"] for parent in manifest["parents"]]
    values = flattened(manifest)
    return {path: value for path, value in values.items() if not UNCOMPARED.match(path)}


def tensors(artifact: Path) -> dict[str, object]:
    """Each tensor's type, shape and bytes."""
    return {
        f"{file.stem}:{name}": tensor
        for file in sorted(artifact.glob("*.safetensors"))
        for name, tensor in deserialize(file.read_bytes())
    }


def compare(before: Path, after: Path) -> int:
    """Print what differs and what is new. Gives the number of results that differ."""
    differing = 0
    tensor_count = 0
    additions = defaultdict(list)
    for name in PIPELINE:
        failed = [side for side in (before, after) if not (side / name).exists()]
        if failed:
            print(f"{name}: not written. See {failed[0] / 'log.txt'}.")
            differing += 1
            continue

        old_tensors = tensors(before / name)
        new_tensors = tensors(after / name)
        old_values = manifest_values(before / name)
        new_values = manifest_values(after / name)
        tensor_count += len(old_tensors)
        for key in (new_tensors | new_values).keys() - (old_tensors | old_values).keys():
            additions[key].append(name)

        lines = []
        changed = [key for key in old_tensors if old_tensors[key] != new_tensors.get(key)]
        if changed:
            shown = ", ".join(sorted(changed)[:6])
            lines.append(
                f"{len(changed)} of {len(old_tensors)} tensors differ or are gone: {shown}"
            )
        for key, value in old_values.items():
            if key not in new_values:
                lines.append(f"{key} is gone")
            elif new_values[key] != value:
                lines.append(f"{key} was {value!r}, and is {new_values[key]!r}")
        for line in lines:
            print(f"{name}: {line}")
        if lines:
            differing += 1

    for key, names in sorted(additions.items()):
        print(f"New: {key}, in {len(names)} results such as {names[0]}")
    print(f"{differing} of {len(PIPELINE)} results differ. Compared {tensor_count:,} tensors.")
    return differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("before", type=Path, help="The folder of the earlier checkout.")
    parser.add_argument("after", type=Path, help="The folder of the later one.")
    parser.add_argument("--keep", type=Path, help="Write the results here, and keep them.")
    options = parser.parse_args()
    for checkout in (options.before, options.after):
        if not (checkout / "cilkit/__init__.py").exists():
            parser.error(f"{checkout} holds no cilkit/. Give the root of a checkout.")

    folder = options.keep or Path(tempfile.mkdtemp(prefix="same-tensors-"))
    before = folder / "results-before"
    after = folder / "results-after"
    if not has_finished(options.before, before):
        run_pipeline(options.before, before)
    run_pipeline(options.after, after)
    if compare(before, after):
        sys.exit(f"The results are in {folder}.")
    if not options.keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
