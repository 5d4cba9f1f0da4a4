"""What a result inherits from the model that it was made from.

The rule: a result starts as a copy of its parent's records, and changes only what its own stage
changed. So a new field is inherited unless a line here says otherwise.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cilkit.storage.files import digest
from cilkit.storage.manifest import DataRecord, Manifest, RunRecord
from cilkit.storage.steps import Step

# These measure one command's work. Every other metric describes the model, and stays with it.
_METRICS_OF_ONE_RUN = ("seconds", "images", "losses", "curve", "models", "described")


@dataclass(frozen=True)
class StepData:
    """Where one step's images came from, and how they were chosen."""

    name: str
    fingerprint: str
    class_order: str
    holdout: float
    skipped: list[dict[str, str]]
    held_by_clip: Sequence[str] = ()
    lowered_holdouts: Mapping[str, float] = field(default_factory=dict)
    label_from: str | None = None
    path_column: str | None = None
    label_column: str | None = None
    held_images: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    @classmethod
    def of_lesson(cls, earlier: DataRecord, name: str, fingerprint: str) -> "StepData":
        """For photos that were given one by one, which changes none of the model's choices.

        Only a history lets `eval` tell such photos from those that are held out.
        """
        holdout = earlier.holdout if earlier.keeps_history else 0
        columns = (earlier.label_from, earlier.path_column, earlier.label_column)
        return cls(name, fingerprint, earlier.class_order, holdout, [], (), {}, *columns)


def lasting_settings(parent: Manifest) -> dict[str, Any]:
    """The settings that a further step takes over, unless the user gives others."""
    settings = parent.run.settings
    lasting: dict[str, Any] = {
        key: settings[key] for key in ("memory", "selection") if key in settings
    }
    if settings.get("flip") is False:  # a mirror image may be of another class, as with arrows
        lasting["flip"] = False
    return lasting


def data_with_step(
    earlier: DataRecord, known: Sequence[str], taught: Sequence[str], step: StepData
) -> DataRecord:
    """The record once a model of the `known` classes has learnt images of those `taught`."""
    # A class's holdout is the share that every step kept from the model.
    holdouts = dict.fromkeys(known, 0.0) | earlier.holdouts
    for name in taught:
        holdouts[name] = min(step.holdout, holdouts.get(name, step.holdout))
    has_rule = {*earlier.held_by_frame, *earlier.held_by_clip, *step.held_by_clip}
    by_burst = [name for name in taught if step.holdout and name not in has_rule]
    held_images = _united(
        [*earlier.held_images.items(), *((n, {}) for n in by_burst), *step.held_images.items()]
    )
    return replace(
        earlier,
        data=step.name,
        sources=list(dict.fromkeys([*earlier.sources, step.name])),
        fingerprints=[*earlier.fingerprints, step.fingerprint],
        counted=[*earlier.counted, step.fingerprint],
        class_order=step.class_order,
        holdout=step.holdout,
        holdouts={name: share for name, share in holdouts.items() if share},
        held_by_clip=list(dict.fromkeys([*earlier.held_by_clip, *step.held_by_clip])),
        held_images=held_images,
        lowered_holdouts=_lowest(earlier.lowered_holdouts, step.lowered_holdouts),
        label_from=step.label_from,
        path_column=step.path_column,
        label_column=step.label_column,
        skipped=step.skipped,
        sound_scatter=True,
    )


def data_with_imageless(record: DataRecord, classes: Sequence[str]) -> DataRecord:
    """These classes are only words so far, so all their images have been kept from the model."""
    return replace(record, holdouts=record.holdouts | dict.fromkeys(classes, 1.0))


def _lowest(*shares: Mapping[str, float]) -> dict[str, float]:
    lowest: dict[str, float] = {}
    for some in shares:
        for name, share in some.items():
            lowest[name] = min(share, lowest.get(name, share))
    return lowest


def _united(lists: Iterable[tuple[str, Mapping[str, float]]]) -> dict[str, dict[str, float]]:
    """By class, all the images in these lists of held-out ones."""
    united: dict[str, dict[str, float]] = {}
    for name, draws in lists:
        united[name] = {**draws, **united.get(name, {})}
    return united


def _of_mixed_rules(*rules: Iterable[str]) -> list[str]:
    """The classes that are under several of these ways of holding out."""
    counts = Counter(name for names in rules for name in set(names))
    return [name for name, count in counts.items() if count > 1]


def data_after_merging(parents: Sequence[tuple[DataRecord, Sequence[str]]]) -> DataRecord:
    """The record of a model that holds all that these do, each given with its classes."""
    records = [record for record, _ in parents]
    holdouts: dict[str, float] = {}
    for record, classes in parents:
        for name in classes:
            holdouts[name] = min(holdouts.get(name, 1), record.holdouts.get(name, 0))
    by_clip = list(dict.fromkeys(name for record in records for name in record.held_by_clip))
    by_frame = [name for record in records for name in record.held_by_frame]
    held_images = _united(item for record in records for item in record.held_images.items())
    for name in _of_mixed_rules(by_frame, by_clip, held_images):
        holdouts[name] = 0  # each model has learnt what another held out
    return replace(
        records[0],
        sources=list(dict.fromkeys(name for record in records for name in record.sources)),
        fingerprints=[images for record in records for images in record.fingerprints],
        counted=[images for record in records for images in record.counted],
        holdout=min(record.holdout for record in records),
        holdouts={name: share for name, share in holdouts.items() if share},
        held_by_clip=by_clip,
        held_images=held_images,
        lowered_holdouts=_lowest(*(record.lowered_holdouts for record in records)),
        split_columns_read=all(record.split_columns_read for record in records),
        edited=any(record.edited for record in records),
        skipped=[file for record in records for file in record.skipped],
        # The other models' numbers mean nothing in the first one's line of steps.
        undone={key: 0 for record in records for key in record.undone} | records[0].undone,
        former_names={
            former: name
            for record in reversed(records)
            for former, name in record.former_names.items()
        },
    )


def data_after_editing(parent: DataRecord, new_names: Mapping[str, str]) -> DataRecord:
    """`new_names` gives each class that stays its name from now on. Several may share one."""
    record = _with_images_moved(parent, list(new_names.items()))
    former_names = {
        former: new_names[name] for former, name in parent.former_names.items() if name in new_names
    }
    former_names |= {digest(old): new for old, new in new_names.items()}
    for name in new_names.values():
        former_names.pop(digest(name), None)
    return replace(record, former_names=former_names)


def data_after_correcting(
    parent: DataRecord,
    before: Sequence[Step],
    after: Sequence[Step],
    relabelled: Mapping[str, str] | None = None,
) -> DataRecord:
    """For a model with the steps `after`. Some images of the `relabelled` classes have moved."""
    classes = {name for step in after for name in step.classes}
    staying = [(name, name) for step in before for name in step.classes if name in classes]
    record = _with_images_moved(parent, [*staying, *(relabelled or {}).items()])
    former_names = {former: name for former, name in parent.former_names.items() if name in classes}
    record = _with_holdouts_restored(replace(record, former_names=former_names), before, after)
    return data_after_losing_steps(record, before, after)


def _with_holdouts_restored(
    record: DataRecord, before: Sequence[Step], after: Sequence[Step]
) -> DataRecord:
    """As they would be without the steps that are gone, if the others have recorded theirs."""
    left = {step.record.id for step in after}
    gone = [step.record for step in before if step.record.id not in left and step.record.images]
    learnt = [step.record for step in after if step.record.images != 0]
    shares = [step.holdout for step in learnt if step.holdout is not None]
    if not gone or not shares or len(shares) < len(learnt):
        return record
    by_step = zip(learnt, shares, strict=True)
    lowest = _lowest(*(dict.fromkeys(step.per_class or (), share) for step, share in by_step))
    restored = {name: lowest.get(name, 0) for step in gone for name in step.per_class or ()}
    holdouts = {name: share for name, share in (record.holdouts | restored).items() if share}
    return replace(record, holdout=shares[-1], holdouts=holdouts)


def data_after_losing_steps(
    record: DataRecord, before: Sequence[Step], after: Sequence[Step]
) -> DataRecord:
    """The steps that are gone keep their numbers, and their sources are forgotten."""
    left = {step.record.id for step in after}
    gone = [step.record for step in before if step.record.id not in left]
    sources_left = {step.record.source for step in after}
    forgotten = set() if None in sources_left else {step.source for step in gone} - sources_left
    return replace(
        record,
        undone=record.undone | {step.id: step.number for step in gone},
        data="" if record.data in forgotten else record.data,
        sources=[name for name in record.sources if name not in forgotten],
    )


def _with_images_moved(parent: DataRecord, moves: Sequence[tuple[str, str]]) -> DataRecord:
    """Each move is a class whose images stay, and the class that has them from now on."""
    holdouts = _lowest(*({new: parent.holdouts.get(old, 0.0)} for old, new in moves))
    clip_classes = set(parent.held_by_clip)
    frame_classes = parent.held_by_frame
    by_clip = list(dict.fromkeys(new for old, new in moves if old in clip_classes))
    by_frame = [new for old, new in moves if old in frame_classes]
    listed = parent.held_images
    held_images = _united((new, listed[old]) for old, new in moves if old in listed)
    for name in _of_mixed_rules(by_frame, by_clip, held_images):
        holdouts[name] = 0  # no one rule tells which of its images were held out
    lowered = parent.lowered_holdouts
    return replace(
        parent,
        holdouts={name: share for name, share in holdouts.items() if share},
        held_by_clip=by_clip,
        held_images=held_images,
        lowered_holdouts=_lowest(*({new: lowered[old]} for old, new in moves if old in lowered)),
        edited=True,
        # A skipped file's path can spell a removed name, and a fingerprint covers the old labels.
        skipped=[],
        fingerprints=[],
    )


def names_today(record: DataRecord, classes: Sequence[str], names: Iterable[str]) -> dict[str, str]:
    """For those `names` that the model's `classes` once had, the name that they have now."""
    known = set(classes)
    today = {name: record.former_names.get(digest(name)) for name in names if name not in known}
    return {name: new for name, new in today.items() if new in known}


def run_after_adjusting(parent: RunRecord, own: RunRecord) -> RunRecord:
    """For a stage that trains nothing: the record still says how the model was trained."""
    lasting = {k: value for k, value in parent.metrics.items() if k not in _METRICS_OF_ONE_RUN}
    return replace(
        parent,
        stage=own.stage,
        request=own.request,
        settings=parent.settings | own.settings,
        metrics=lasting | own.metrics,
    )
