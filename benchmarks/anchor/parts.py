"""Top-1 of a finished anchor model without each part of its head. Nothing is trained again.

python benchmarks/anchor/parts.py RUN_FOLDER, for the entry `anchor` of that run's first order.

On halves.yaml and exemplars.yaml, in class order 1993, on one core of a Zen 5:

    Without                 50 + 50   10 steps of 10
    nothing                    66.4             60.5
    the earlier levels         65.0             52.9
    each class's own axes      63.4             54.6
    the plastic network        64.6             60.1
    plastic_limit              66.6             60.5
    all of these               54.2             43.3

plastic_limit is there for easy data, where the plastic network can overrule a right answer.
"""

import json
import sys
from pathlib import Path

from cilkit.jobs.data_choice import DataChoice
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.methods.anchor.head import Gaussians, GaussiansSettings
from cilkit.papers.store import load_learner
from cilkit.papers.training.extractors import TorchExtractor
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract_all
from cilkit.storage.artifact import Artifact


def main(run: Path) -> None:
    results = json.loads((run / "results.json").read_bytes())
    protocol = results["protocol"]
    model = Artifact.open(run / results["methods"]["anchor"]["runs"][0]["model"])
    runtime = Runtime.choose("cpu")
    learner = load_learner(model, runtime)
    test = DataChoice(data=protocol["data"]).testing(model, model.classes, protocol["split"])
    images = images_of(test.catalog, learner.classes, learner.backbone.preprocessing)
    features = extract_all(TorchExtractor(learner, runtime), images, "Extracting")

    # The features are the anchor's earlier levels, then its last, then the plastic network's.
    plastic_start = learner.backbone.anchor_width
    last_level_start = plastic_start - learner.backbone.anchor.width
    every_column = slice(0, None)
    parts = {
        "nothing": (every_column, {}),
        "the earlier levels": (slice(last_level_start, None), {}),
        "each class's own axes": (every_column, {"spread": 0}),
        "the plastic network": (slice(0, plastic_start), {}),
        "the limit on the plastic network": (every_column, {"plastic_limit": 1e9}),
        "all of these": (slice(last_level_start, plastic_start), {"spread": 0}),
    }
    print("| Without | Top-1 |\n| --- | --- |")
    for name, (columns, options) in parts.items():
        statistics = learner.head.statistics.columns(columns)
        axes = learner.head.axes[:, :, columns.start :]
        reduced = Gaussians.of(statistics, axes, GaussiansSettings(**options))
        hits = reduced(features[:, columns]).argmax(1) == images.labels
        print(f"| {name} | {100 * float(hits.float().mean()):.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
