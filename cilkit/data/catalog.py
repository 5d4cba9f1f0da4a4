"""What a data source holds, listed without decoding it, and the choice of classes from it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cilkit.data.decoding import ImageFile
from cilkit.data.names import natural_key, nfc
from cilkit.data.reading import Doubt
from cilkit.errors import InputError, unknown
from cilkit.storage.files import digest, sha256

Splits = dict[str, Callable[[], "Catalog"]]  # a reader for each of train, test and val
UNREADABLE = "f" * 64  # in the place of a file's hash


def digest_of_array(sample: np.ndarray) -> str:
    return hashlib.sha256(sample.tobytes()).hexdigest()


def positions(text: str, count: int) -> list[int]:
    """Read `0-9,20` as positions among `count` classes."""
    chosen: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-–]\s*([0-9]{1,9})\s*)?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise InputError(
                f"Cannot read {text!r} as class positions. Write rising ranges such as 0-9,20, "
                "or choose by name with --class NAME."
            )
        first = int(match[1])
        last = int(match[2] or first)
        if last >= count:
            raise InputError(
                f"The range {text!r} is past the end: the data has {count} classes. "
                f"Use positions within 0-{count - 1}."
            )
        chosen += range(first, last + 1)
    return list(dict.fromkeys(chosen))


@dataclass(frozen=True)
class Fault:
    """An empty class folder or a table's bad row. It matters only if its class is chosen."""

    label: str | None  # None if the class is not known, and then it always matters
    path: str
    cause: str  # a few words, for the list of what was skipped
    message: str  # the cause and the remedy


@dataclass(frozen=True, eq=False)
class Catalog:
    """All the samples of one split, of which `rows` are chosen."""

    name: str
    classes: list[str]  # in the source's own order
    samples: Sequence[Path] | np.ndarray  # files, uint8 images or vectors
    labels: np.ndarray  # for every sample, an index into `classes`
    rows: np.ndarray  # the samples that are chosen
    clips: np.ndarray | None = None  # (samples, 2): each frame's clip number and time
    clip_names: Mapping[int, str] = field(default_factory=dict)  # by number, if they have names
    side: int | None = None  # the size to train at from scratch, where the set has one
    faults: Sequence[Fault] = ()
    doubts: tuple[Doubt, ...] = ()
    from_split_column: bool = False  # a test or val split that a table's rows make
    source_splits: Splits = field(default_factory=dict)  # to look for copies across splits
    lowered_holdouts: Mapping[str, float] = field(default_factory=dict)  # see holdout.py
    held_images: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # likewise
    files: Sequence[ImageFile] = ()  # the chosen ones, once they are checked
    skipped: dict[str, str] = field(default_factory=dict)  # by `--skip-bad`, with the cause

    @classmethod
    def of(
        cls,
        name: str,
        samples: Sequence[Path] | np.ndarray,
        names: Sequence[str],
        classes: Sequence[str] | None = None,
        faults: Sequence[Fault] = (),
    ) -> Catalog:
        """`names` has each sample's class. The classes are in natural order, unless given."""
        names = [nfc(label) for label in names]
        # A class with no images keeps its place, so that positions hold once it has some.
        every_name = {*names, *(fault.label for fault in faults if fault.label)}
        classes = list(classes or sorted(every_name, key=natural_key))
        index = {label: position for position, label in enumerate(classes)}
        labels = np.array([index[label] for label in names], dtype=np.int64)
        return cls(name, classes, samples, labels, np.arange(len(labels)), faults=faults)

    @property
    def digests(self) -> list[str]:
        """The hashes of the chosen files, once they are checked."""
        return [file.digest for file in self.files]

    @property
    def vector_width(self) -> int | None:
        samples = self.samples
        return samples.shape[1] if isinstance(samples, np.ndarray) and samples.ndim == 2 else None

    def counts(self) -> dict[str, int]:
        """How many chosen samples each class has, for those that have any."""
        labels, counts = np.unique(self.labels[self.rows], return_counts=True)
        names = [self.classes[label] for label in labels.tolist()]
        return dict(zip(names, counts.tolist(), strict=True))

    def present(self) -> list[str]:
        """The classes that have a chosen sample."""
        return list(self.counts())

    def ordered(self, class_order: str) -> list[str]:
        """The classes as `--class-order` puts them."""
        if class_order == "natural":
            return self.classes
        if not re.fullmatch(r"[0-9]{1,9}", class_order):
            raise InputError(
                f"The class order cannot be {class_order!r}. Use natural, or a seed such as 1993."
            )
        shuffled = np.random.RandomState(int(class_order)).permutation(len(self.classes))
        return [self.classes[index] for index in shuffled]

    def choose(self, class_order: str, ranges: str | None, names: Iterable[str]) -> list[str]:
        """The classes at these positions or with these names; all of them if neither is given."""
        ordered = self.ordered(class_order)
        wanted = {nfc(name) for name in names}
        if missing := wanted.difference(ordered):
            raise unknown("class", min(missing), ordered)
        if ranges is not None:
            wanted |= {ordered[position] for position in positions(ranges, len(ordered))}
        if not wanted:
            wanted = {*self.present(), *(fault.label for fault in self.faults if fault.label)}
        return [name for name in ordered if name in wanted]

    def only(self, classes: Iterable[str], per_class: int | None = None) -> Catalog:
        """Those chosen images that are of these classes, and the first `per_class` of each."""
        wanted = set(classes)
        keep = np.array([name in wanted for name in self.classes])
        rows = self.rows[keep[self.labels[self.rows]]]
        if per_class is not None and len(rows):
            labels = self.labels[rows]
            firsts = [np.flatnonzero(labels == label)[:per_class] for label in np.unique(labels)]
            rows = rows[np.sort(np.concatenate(firsts))]
        faults = [fault for fault in self.faults if fault.label is None or fault.label in wanted]
        return replace(self, rows=rows, faults=faults, files=())

    def at(self, positions: np.ndarray) -> Catalog:
        """Those of the chosen samples, in that order. They stay checked."""
        files = [self.files[position] for position in positions] if self.files else ()
        return replace(self, rows=self.rows[positions], files=files)

    def without_classes(self, names: Collection[str]) -> Catalog:
        """As if the source had never had these classes, which must have no samples."""
        is_kept = np.array([name not in names for name in self.classes])
        new_labels = is_kept.cumsum(0) - 1
        classes = [name for name in self.classes if name not in names]
        return replace(self, classes=classes, labels=new_labels[self.labels])

    def renamed(self, new_names: Mapping[str, str]) -> Catalog:
        """With other names for some classes. Those that then share a name are one class."""
        names = [new_names.get(name, name) for name in self.classes]
        label_of = {name: label for label, name in enumerate(dict.fromkeys(names))}
        new_labels = np.array([label_of[name] for name in names])
        return replace(self, classes=list(label_of), labels=new_labels[self.labels])

    def names(self) -> list[str]:
        """Each chosen sample's class."""
        return [self.classes[label] for label in self.labels[self.rows].tolist()]

    def digest(self, row: int) -> str:
        """The hash of one sample's content."""
        sample = self.samples[row]
        if isinstance(sample, np.ndarray):
            return digest_of_array(sample)
        try:
            return sha256(sample)
        except OSError:  # it counts as a training file, and the check of those names it
            return UNREADABLE

    def fingerprint(self) -> str:
        """Changes when images are added, removed or relabelled, or edited if they are checked."""
        if isinstance(self.samples, np.ndarray):
            content: object = hashlib.sha256(np.ascontiguousarray(self.samples).data).hexdigest()
        else:
            content = self.digests or [(path.name, path.stat().st_size) for path in self.paths()]
        return digest(self.classes, self.rows.tolist(), self.labels[self.rows].tolist(), content)

    def paths(self) -> list[Path]:
        """The chosen files."""
        assert not isinstance(self.samples, np.ndarray)
        return [self.samples[row] for row in self.rows.tolist()]

    def origins(self) -> list[str | int]:
        """For each chosen sample its file, or its row if it has none."""
        if isinstance(self.samples, np.ndarray):
            return self.rows.tolist()
        return [str(path) for path in self.paths()]
