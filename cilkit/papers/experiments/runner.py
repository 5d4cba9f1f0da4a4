"""Carries out a plan, and keeps `results.json` up to date."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from cilkit.data.catalog import Catalog, Splits
from cilkit.data.checking import checked, warn_of_leaks, without_faults
from cilkit.errors import InputError
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.evaluate import evaluate
from cilkit.jobs.holdouts import Earlier
from cilkit.networks import backbones
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.experiments import results
from cilkit.papers.experiments.plan import Call, Trial
from cilkit.papers.experiments.report import export
from cilkit.papers.experiments.spec import Entry, Experiment
from cilkit.papers.training.extractors import SharedFeatures
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network, build
from cilkit.storage.artifact import MANIFEST, Artifact
from cilkit.storage.feature_cache import FeatureCache
from cilkit.storage.files import digest, write_file

log = logging.getLogger(__name__)


class _ExperimentData(DataChoice):
    """Steps are counted in classes, so a class that `--skip-bad` leaves out has no position."""

    def splits(self, model: Earlier | None = None) -> Splits:
        splits = super().splits(model)
        return splits | {"train": partial(self._without_skipped_classes, splits["train"])}

    def _without_skipped_classes(self, read: Callable[[], Catalog]) -> Catalog:
        catalog = read()
        with_faults = {fault.label for fault in catalog.faults if fault.label}
        skipped = with_faults.difference(catalog.present())
        return without_faults(catalog, self.skip_bad).without_classes(skipped)


class Run:
    """Making one checks the whole experiment, so that a mistake costs no training."""

    def __init__(
        self,
        experiment: Experiment,
        folder: Path,
        root: Path | None,
        device: str,
        precision: str,
        skip_bad: bool,
    ) -> None:
        _check_folder(folder)
        protocol = experiment.protocol
        self.experiment = experiment
        self.folder = folder
        # With force, a stage whose checkpoint is of another device starts anew.
        self.job = RunOptions(
            preset=protocol.preset, device=device, precision=precision, resume=True, force=True
        )
        used_precision = Runtime.of(self.job).precision
        self.shared = SharedFeatures()
        self.test_features = FeatureCache(None)

        data = _ExperimentData(
            protocol.data,
            per_class=protocol.per_class,
            holdout=protocol.holdout,
            data_root=root,
            skip_bad=skip_bad,
            label_from=protocol.label_from,
            path_column=protocol.path_column,
            label_column=protocol.label_column,
        )
        catalog = data.splits()["train"]()
        self.tests = replace(data, data=protocol.test_data or protocol.data)
        if protocol.split in ("test", "val") or protocol.test_data:
            self.tests = replace(self.tests, holdout=0)
        test = self.tests.testing(None, catalog.classes, protocol.split)
        if test.split == "train" and not protocol.test_data:
            raise InputError(f"{protocol.data} has no test split. Add `test_data` or `holdout`.")
        scored = checked(test.catalog, skip_bad)
        learnt = checked(catalog.only(catalog.classes, protocol.per_class), skip_bad)
        if test.split != "holdout":
            warn_of_leaks(scored, learnt)
        self.split = "test" if test.split == "train" else test.split
        self.test_digest = digest(scored.fingerprint(), test.split)
        self.sizes = protocol.step_sizes(len(catalog.classes))

        data_digest = learnt.fingerprint()
        self.trials = []
        for order, seed in product(protocol.class_order, protocol.seeds):
            catalog.ordered(order)  # refuses an order that is none
            ordered = replace(data, class_order=order)
            self.trials.append(
                Trial(protocol, catalog, data_digest, ordered, seed, used_precision, self.shared)
            )
        # By entry, then by trial, then by step.
        self.plans = {
            entry.name: [trial.models(entry) for trial in self.trials]
            for entry in experiment.entries
        }

    def preview(self) -> list[tuple[str, str, str]]:
        """A row for each call: whether it is finished, its folder, and the entries that use it."""
        users: dict[str, list[str]] = {}
        for name, plans in self.plans.items():
            if name in self.experiment.wanted:
                folders = [call.folder for models in plans for call in models[-1].lineage()]
                for folder in dict.fromkeys(folders):
                    users.setdefault(folder, []).append(name)
        return [
            ("finished" if self._is_finished(folder) else "to run", folder, ", ".join(names))
            for folder, names in users.items()
        ]

    def execute(self) -> dict[str, Any]:
        """Run the wanted entries. The results also cover entries that finished earlier."""
        entries = self.experiment.entries
        finished = [entry for entry in entries if self._is_complete(entry)]
        waiting = [e for e in entries if e.name in self.experiment.wanted and e not in finished]
        for network in {build(Network, entry.blocks["base"]) for entry in waiting}:
            backbones.create(network, 32)  # a name that will not load fails now, not hours in
        (self.folder / "artifacts").mkdir(parents=True, exist_ok=True)

        measured: dict[str, list[results.Measured]] = {}
        for entry in finished + waiting:
            measured[entry.name] = self._measure(entry)
            so_far = [(known, measured[known.name]) for known in entries if known.name in measured]
            summary = results.summarise(self.experiment.protocol, self.sizes, self.split, so_far)
            text = json.dumps(summary, indent=1, ensure_ascii=False)
            write_file(self.folder / "results.json", text.encode())
        export(self.folder, None, force=True)
        return summary

    def _path(self, call: Call) -> Path:
        return self.folder / "artifacts" / call.folder

    def _is_finished(self, call_folder: str) -> bool:
        return (self.folder / "artifacts" / call_folder / MANIFEST).exists()

    def _is_complete(self, entry: Entry) -> bool:
        return all(self._is_finished(models[-1].folder) for models in self.plans[entry.name])

    def _measure(self, entry: Entry) -> list[results.Measured]:
        """Make whatever the entry still lacks, and score each of its models."""
        runs = []
        for trial, models in zip(self.trials, self.plans[entry.name], strict=True):
            steps = []
            of_earlier_steps: set[str] = set()
            for number, model in enumerate(models, 1):
                calls = [call for call in model.lineage() if call.folder not in of_earlier_steps]
                of_earlier_steps.update(call.folder for call in calls)
                made = [self._make(call, trial.seed, entry.name) for call in calls]
                scores_file = self._evaluate(model)
                scores = json.loads((self.folder / scores_file).read_bytes())
                steps.append(results.MeasuredStep(made, scores, scores_file))
                top1 = 100 * scores["summary"]["top1"]
                log.info("%s, step %d: top-1 %.1f%%.", entry.name, number, top1)
            runs.append(results.Measured(trial.seed, trial.data.order(None), steps))
        return runs

    def _make(self, call: Call, seed: int, entry_name: str) -> Artifact:
        if not self._is_finished(call.folder):
            log.info("== %s: %s", entry_name, call.folder)
            job = replace(self.job, out=self._path(call), overrides=call.overrides, seed=seed)
            call.run(job, *map(self._path, call.inputs))
        return Artifact.open(self._path(call))

    def _evaluate(self, model: Call) -> str:
        """The name of the file that holds the model's scores."""
        name = f"evaluations/{model.folder}-{self.test_digest}.json"
        if not (self.folder / name).exists():
            split = self.experiment.protocol.split
            scored = evaluate(self._path(model), self.tests, self.job, split, self.test_features)
            write_file(self.folder / name, json.dumps(asdict(scored)).encode())
        return name


def _check_folder(folder: Path) -> None:
    if not folder.exists() or (folder / "artifacts").is_dir():
        return
    if folder.is_file() or any(folder.iterdir()):
        raise InputError(f"{folder} exists and is not a run's folder. Choose another --out.")
