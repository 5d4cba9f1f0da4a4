"""From an entry to the stage calls that it needs.

A call is named by a hash of all that decides its result. So entries share every call that they
have in common, and a finished call is found again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from cilkit import __version__
from cilkit.data.catalog import Catalog
from cilkit.errors import InputError
from cilkit.jobs.data_choice import DataChoice
from cilkit.papers import resolve
from cilkit.papers.experiments.spec import Entry, Protocol, pick
from cilkit.papers.methods import METHODS
from cilkit.papers.methods.lesson import Schedule
from cilkit.papers.stages.calibrate_beta import calibrate_beta
from cilkit.papers.stages.increment import increment
from cilkit.papers.stages.keep_exemplars import keep_exemplars
from cilkit.papers.stages.sample import sample
from cilkit.papers.stages.slda_stream import slda_stream
from cilkit.papers.stages.stream_start import check_base
from cilkit.papers.stages.train_base import train_base
from cilkit.papers.stages.train_gan import train_gan
from cilkit.papers.training.exemplars import check_memory
from cilkit.papers.training.extractors import SharedFeatures
from cilkit.papers.training.orderings import check_ordering
from cilkit.settings.backbones import family_of
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Memory, Network, Sampling, Values, as_values, build, keys
from cilkit.storage.files import digest

_NO_CALIBRATION = {"calibration": 0}  # a comparison trains on every image, and needs no confidence


@dataclass(frozen=True)
class Call:
    """One run of a stage."""

    stage: str
    folder: str
    inputs: tuple[Call, ...]
    run: Callable[..., Path] = field(compare=False)  # takes the job, then each input's path
    overrides: Values = field(compare=False)

    def lineage(self) -> list[Call]:
        """This call and all that it rests on, each once, inputs first."""
        found: dict[str, Call] = {}

        def visit(call: Call) -> None:
            if call.folder not in found:
                for source in call.inputs:
                    visit(source)
                found[call.folder] = call

        visit(self)
        return list(found.values())


@dataclass(frozen=True)
class Trial:
    """One seed and one class order, on the experiment's data.

    Here, `classes` is always a range of positions, such as "0-49".
    """

    protocol: Protocol
    catalog: Catalog
    data_digest: str
    data: DataChoice
    seed: int
    precision: str
    shared: SharedFeatures

    def models(self, entry: Entry) -> list[Call]:
        """The call that gives the model after each step."""
        sizes = self.protocol.step_sizes(len(self.catalog.classes))
        ends = accumulate(sizes)
        ranges = [f"{end - size}-{end - 1}" for size, end in zip(sizes, ends, strict=True)]
        try:
            if entry.choice.head:
                return list(self._streams(entry, entry.choice.head, ranges))
            return list(self._increments(entry, entry.choice.method or "", ranges, sizes))
        except InputError as error:
            raise InputError(f"In {entry.name!r}: {error}") from None

    def _increments(
        self, entry: Entry, name: str, ranges: list[str], sizes: list[int]
    ) -> Iterator[Call]:
        base_overrides = {**METHODS[name].first_step, **entry.blocks["base"]}
        backbone = self._base_settings(base_overrides).network.backbone
        overrides = _NO_CALIBRATION | _without(entry.values, keys(Network))
        settings = resolve.for_increment(
            self.protocol.preset, self.protocol.data, backbone, name, overrides
        )
        self._check_increments(entry, settings, sizes)

        model = self._train_base(base_overrides, ranges[0])
        if settings.memory.memory:
            model = self._keep_exemplars(model, pick(overrides, Memory), ranges[0])
        yield model

        generators: list[Call] = []
        for earlier_classes, classes in pairwise(ranges):
            inputs = [model]
            if entry.choice.replay:
                guide = [model] if entry.choice.replay == "guided" else []
                generators.append(self._train_gan(entry.blocks["gan"], earlier_classes, guide))
                rule = entry.blocks["sample"]
                inputs.append(self._sample(rule, backbone, model, generators, earlier_classes))
            model = self._increment(settings, overrides, inputs, classes)
            if settings.method.chooses_beta:
                model = self._calibrate_beta(model, entry.choice.beta, classes)
            yield model

    def _check_increments(
        self, entry: Entry, settings: resolve.IncrementSettings, sizes: list[int]
    ) -> None:
        """Refuse now what a stage would refuse only after the steps before it have trained."""
        has_replay = entry.choice.replay is not None
        if len(sizes) < 2:
            raise InputError("A method needs at least two steps. Add `parts` or `steps`.")
        check_memory(settings.memory, sum(sizes))
        if has_replay and self.catalog.vector_width:
            raise InputError("A GAN needs images, and the data holds vectors. Use `memory: N`.")
        if has_replay and not build(Sampling, entry.blocks["sample"]).validation:
            raise InputError("β needs generated validation images. Raise `validation` above 0.")
        schedule = Schedule(settings.method_name, sizes, settings.memory, has_replay)
        settings.method.check_schedule(schedule)

    def _streams(self, entry: Entry, head: str, ranges: list[str]) -> Iterator[Call]:
        overrides = _NO_CALIBRATION | dict(entry.values)
        later_overrides = _without(overrides, [*keys(Network), "base_classes"])
        settings = resolve.for_stream(self.protocol.preset, head, overrides)
        check_ordering(settings.stream.ordering, self.catalog)

        inputs = []
        if not family_of(settings.network.backbone).pretrained:
            # The paper's protocol: the first classes train the backbone, and then start the head.
            inputs = [self._train_base(entry.blocks["base"], ranges[0])]
            overrides = {**later_overrides, "base_classes": ranges[0]}
        check_base(settings, has_base=bool(overrides.get("base_classes")))
        for classes in ranges:
            model = self._slda_stream(head, overrides, inputs, classes)
            yield model
            inputs = [model]
            overrides = later_overrides

    # A function for each stage makes its call.

    def _base_settings(self, overrides: Values) -> resolve.BaseSettings:
        vectors = bool(self.catalog.vector_width)
        return resolve.for_base(self.protocol.preset, self.protocol.data, overrides, vectors)

    def _train_base(self, overrides: Values, classes: str) -> Call:
        overrides = {**_NO_CALIBRATION, **overrides}

        def run(job: RunOptions) -> Path:
            return train_base(self._data(classes), job)

        settings = self._base_settings(overrides).values()
        return self._call("train-base", classes, run, overrides, settings)

    def _keep_exemplars(self, model: Call, overrides: Values, classes: str) -> Call:
        def run(job: RunOptions, base: Path) -> Path:
            return keep_exemplars(base, self._data(classes), job)

        settings = as_values(resolve.for_memory(overrides))
        return self._call("keep-exemplars", classes, run, overrides, settings, [model])

    def _train_gan(self, overrides: Values, classes: str, guide: list[Call]) -> Call:
        def run(job: RunOptions, classifier: Path | None = None) -> Path:
            return train_gan(self._data(classes), job, classifier)

        recipe = resolve.for_gan(self.protocol.preset, self.protocol.data, overrides, bool(guide))
        return self._call("train-gan", classes, run, overrides, as_values(recipe), guide)

    def _sample(
        self, overrides: Values, backbone: str, model: Call, generators: list[Call], classes: str
    ) -> Call:
        def run(job: RunOptions, labeller: Path, *gans: Path) -> Path:
            return sample(gans, labeller, job)

        settings = as_values(resolve.for_sample(self.protocol.preset, backbone, overrides))
        return self._call("sample", classes, run, overrides, settings, [model, *generators])

    def _increment(
        self,
        settings: resolve.IncrementSettings,
        overrides: Values,
        inputs: list[Call],
        classes: str,
    ) -> Call:
        def run(job: RunOptions, previous: Path, *replay: Path) -> Path:
            return increment(previous, self._data(classes), job, settings.method_name, replay)

        # Without `flip` it is inherited, which may differ from the preset's value.
        decisive = [settings.values(), "flip" in overrides]
        return self._call("increment", classes, run, overrides, decisive, inputs)

    def _calibrate_beta(self, model: Call, beta: float | None, classes: str) -> Call:
        def run(job: RunOptions, source: Path) -> Path:
            return calibrate_beta(source, job.out, beta=beta)

        return self._call("calibrate-beta", classes, run, {}, beta, [model])

    def _slda_stream(self, head: str, overrides: Values, inputs: list[Call], classes: str) -> Call:
        settings = resolve.for_stream(self.protocol.preset, head, overrides)
        test_data, split = None, None
        if settings.stream.eval_every:
            test_data, split = self.protocol.test_data, self.protocol.split

        def run(job: RunOptions, previous: Path | None = None) -> Path:
            data = self._data(classes)
            return slda_stream(data, job, previous, head, test_data, split, self.shared)

        decisive = [settings.values(), as_values(settings.network), test_data, split]
        return self._call("slda-stream", classes, run, overrides, decisive, inputs)

    def _call(
        self,
        stage: str,
        classes: str,
        run: Callable[..., Path],
        overrides: Values,
        settings: Any,
        inputs: Sequence[Call] = (),
    ) -> Call:
        """`settings` is all that decides the result, beside the trial and the inputs."""
        data = self.data
        images = [self.data_digest, data.class_order, data.per_class, data.holdout, classes]
        software = [__version__, self.precision]
        name = digest(
            stage, settings, images, self.seed, software, [call.folder for call in inputs]
        )
        return Call(stage, f"{stage}-{classes}-{name}", tuple(inputs), run, overrides)

    def _data(self, classes: str) -> DataChoice:
        return replace(self.data, classes=classes)


def _without(values: Values, unwanted: list[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in unwanted}
