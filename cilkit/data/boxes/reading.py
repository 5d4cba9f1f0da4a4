"""From a folder, its zip or a file of boxes to scenes."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from cilkit.data.archives import is_zip, open_zip
from cilkit.data.boxes import finding, yolo
from cilkit.data.boxes.entries import Drawn, Entry
from cilkit.data.boxes.finding import Stated
from cilkit.data.boxes.fitting import fit
from cilkit.data.boxes.pairing import Photos
from cilkit.data.boxes.scene import Marked, Scene
from cilkit.data.boxes.splits import Splitter
from cilkit.data.decoding import upright_size
from cilkit.data.folders import entries as entries_of
from cilkit.data.folders import is_image
from cilkit.data.names import checked_name, names_no_class
from cilkit.data.reading import Reading
from cilkit.errors import InputError, listing
from cilkit.progress import track

log = logging.getLogger(__name__)

FORMATS = (
    "Pascal VOC, COCO, YOLO, or a CSV with the columns path, label, left, top, right and bottom"
)
_SHOWN = 3
_SAME_EDGE = 1.5  # pixels, by which two formats may differ on one box
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")  # Pascal VOC's


def read_scenes(
    folder: str | PathLike[str],
    file: str | PathLike[str] | None = None,
    *,
    split: str | None = None,
    skip_bad: bool = False,
) -> list[Scene]:
    """Read photos with boxes, as `--boxes` does.

    Args:
        folder: The photos, or their zip.
        file: The boxes, or a folder of them, if they are not among the photos.
        split: "train", "val" or "test". By default "train", or all where there are no splits.
        skip_bad: Leave out a photo with a fault, instead of raising `InputError`.

    Returns:
        A scene for each photo that has been labelled.

    >>> [marked.label for marked in api.read_scenes("trays")[0].objects]
    ['rose', 'weed']
    """
    source = SceneSource.of_folder(Path(folder), None if file is None else Path(file))
    return source.scenes(split or source.first_split("train"), skip_bad)


@dataclass(frozen=True)
class SceneSource:
    """Photos that are paired with their entries. No photo has been opened yet."""

    name: str
    labelled: dict[Path, list[Entry]]
    unlabelled: list[Path]
    orphans: list[Entry]  # whose photos are missing
    faults: dict[Path, str]
    splitter: Splitter
    reading: Reading

    @classmethod
    def of_folder(
        cls, data: Path, boxes: Path | None, reading: Reading | None = None
    ) -> SceneSource:
        """`data` may be the file of boxes itself, which then leads to the photos."""
        root, is_open = _opened(data), boxes is None
        if root.is_file() and is_image(root):
            return cls.of_photos([root], boxes, reading)
        if root.is_file():
            root, boxes = root.parent, boxes or root
            if names_no_class(root.absolute().name) and not any(map(is_image, root.iterdir())):
                root = root.parent if root.name else root / ".."  # annotations/, beside images/
        files = finding.files_in(root)
        photos = [f for f in files if is_image(f) and not set(f.parts) & set(_MASK_FOLDERS)]
        return cls._paired(str(data), photos, files, [root], boxes, reading or Reading(), is_open)

    @classmethod
    def of_photos(
        cls, photos: Sequence[Path], boxes: Path | None, reading: Reading | None = None
    ) -> SceneSource:
        """For single photos, whose boxes are in `boxes` or in their folders."""
        folders = list(dict.fromkeys(photo.parent for photo in photos))
        files = [] if boxes else [file for folder in folders for file in entries_of(folder)]
        others = {file.with_suffix("") for file in files if is_image(file)}
        others -= {photo.with_suffix("") for photo in photos}
        files = [file for file in files if file.with_suffix("") not in others and file.is_file()]
        name = str(photos[0]) if len(photos) == 1 else "the photos"
        return cls._paired(name, photos, files, folders, boxes, reading or Reading(), False)

    @classmethod
    def _paired(
        cls,
        name: str,
        photos: Sequence[Path],
        files: Sequence[Path],
        folders: Sequence[Path],
        boxes: Path | None,
        reading: Reading,
        is_open: bool,
    ) -> SceneSource:
        """Unless it `is_open`, the photos choose among the entries, and the rest is no fault."""
        splitter = Splitter(folders[0], files)
        index = Photos(photos, splitter.by_folder)
        if boxes:
            stated = _read_named(boxes, folders[0], index, reading)
        else:
            stated = finding.read_files(files, index, reading.asked)
        if not stated.entries and not stated.faults:
            beside = filter(None, dict.fromkeys(map(finding.folder_beside, folders)))
            files = [file for folder in beside for file in finding.files_in(folder)]
            stated, is_open = finding.read_files(files, index, reading.asked), False
        paired = index.pair(stated.entries, is_open)
        if not paired.by_photo:
            raise InputError(_nothing_found(name, boxes, stated, bool(photos)))
        labelled = paired.by_photo
        mentioned = _of_faults(stated, index).union(labelled)
        unlabelled = [photo for photo in photos if photo not in mentioned]
        if stated.is_complete:
            # In a folder with no file at all, such as a test split, nobody has drawn yet.
            begun = {photo.parent for photo in labelled}
            empty = [photo for photo in unlabelled if photo.parent in begun]
            if empty:
                log.info(
                    "As in YOLO, photos with no file show no object: %s.", listing(empty, _SHOWN)
                )
            labelled = labelled | {photo: [Entry(photo, photo.name)] for photo in empty}
            unlabelled = [photo for photo in unlabelled if photo not in labelled]
        if paired.without_photo and not is_open and boxes:
            log.info("%s also has boxes for %d other photos.", boxes, len(paired.without_photo))
        in_order = {photo: labelled[photo] for photo in photos if photo in labelled} | labelled
        orphans = paired.without_photo if is_open else []
        return cls(name, in_order, unlabelled, orphans, stated.faults, splitter, reading)

    @property
    def splits(self) -> list[str]:
        found = (self.splitter.of_scene(p, entries[0]) for p, entries in self.labelled.items())
        return list(dict.fromkeys(found))

    def first_split(self, *wanted: str) -> str | None:
        """The first of these that there is. Where there is no choice, None stands for all."""
        splits = self.splits
        return next((name for name in wanted if name in splits), wanted[0]) if splits[1:] else None

    def count(self, split: str | None) -> int:
        """How many scenes the split would have, if none had a fault."""
        splits = [self.splitter.of_scene(p, entries[0]) for p, entries in self.labelled.items()]
        splits += [self.splitter.of_scene(None, entry) for entry in self.orphans]
        splits += [self.splitter.of_file(file) or "train" for file in self.faults]
        return len(splits) if split is None else splits.count(split)

    def scenes(
        self, split: str | None, skip_bad: bool = False, needs_labels: bool = True
    ) -> list[Scene]:
        """Those of one split, or all. Without `needs_labels`, every single box is an object."""
        if split and split not in self.splits:
            raise InputError(
                f"{self.name} has no {split} split. Choose from {listing(self.splits)}."
            )
        splitter = self.splitter
        faults = {
            str(file): message
            for file, message in self.faults.items()
            if split is None or splitter.of_file(file) in (split, None)
        }
        for entry in self.orphans:
            if split in (None, splitter.of_scene(None, entry)):
                image = entry.file.stem if entry.is_own_file else entry.image
                faults[str(entry.file) if entry.is_own_file else image] = (
                    f"{entry.file} has boxes for {image!r}, and {self.name} has no such photo. "
                    "Add the photo, or remove its boxes."
                )
        chosen = {
            photo: entries
            for photo, entries in self.labelled.items()
            if split in (None, splitter.of_scene(photo, entries[0]))
        }
        scenes = []
        changed: dict[str, list[object]] = defaultdict(list)
        with track("Reading boxes", len(chosen)) as advance:
            for photo, entries in chosen.items():
                try:
                    scenes.append(self._scene(photo, entries, needs_labels, changed))
                except InputError as error:
                    faults[str(photo)] = str(error)
                advance(1)
        _refuse_or_warn(faults, skip_bad, bool(scenes))
        for change, places in changed.items():
            log.warning("%s: %s.", change, listing(places, _SHOWN))
        left_out = [p for p in self.unlabelled if split in (None, splitter.of_file(p) or "train")]
        if left_out and needs_labels:
            log.warning(
                "Left out %d that no file of boxes mentions: %s. If one shows no object, say so "
                "with an empty file or row.",
                len(left_out),
                listing(left_out, _SHOWN),
            )
        return scenes

    def _scene(
        self,
        photo: Path,
        entries: list[Entry],
        needs_labels: bool,
        changed: dict[str, list[object]],
    ) -> Scene:
        size, turn = upright_size(photo)
        versions = []
        for entry in entries:
            fitted = fit(entry, photo, size, turn)
            labels = [self._label(drawn) if needs_labels else "" for drawn in entry.boxes]
            crowds = [drawn.is_crowd for drawn in entry.boxes]
            versions.append(list(map(Marked, labels, fitted.boxes, crowds)))
            if not _are_alike(versions[0], versions[-1]):
                raise InputError(
                    f"{entries[0].file} and {entry.file} give {photo} different boxes. Keep one "
                    "set of them, or name it: --boxes FILE."
                )
            for change in fitted.changes if entry is entries[0] else ():
                changed[change].append(
                    entry.file if entry.is_own_file else f"{entry.file}: {entry.image}"
                )
        objects: list[Marked] = []
        ignored: list[Marked] = []
        for drawn, marked in zip(entries[0].boxes, versions[0], strict=True):
            is_unnamed = needs_labels and self.reading.is_no_label(marked.label)
            if is_unnamed:
                changed[f"Boxes called {marked.label!r} are of no class, and are ignored"].append(
                    photo
                )
            is_ignored = drawn.is_crowd or is_unnamed or (needs_labels and drawn.is_difficult)
            (ignored if is_ignored else objects).append(marked)
        return Scene(photo, size, tuple(objects), tuple(ignored))

    @staticmethod
    def _label(drawn: Drawn) -> str:
        if drawn.label is None or not str(drawn.label).strip():
            is_yolo = ".txt, line" in drawn.where
            remedy = "List the names in classes.txt beside it, one a line" if is_yolo else "Name it"
            raise InputError(f"{drawn.where}: the box's class has no name. {remedy}.")
        return checked_name(str(drawn.label).strip())


def _opened(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return open_zip(path) if is_zip(path) else path


def _read_named(boxes: Path, root: Path, photos: Photos, reading: Reading) -> Stated:
    """What `--boxes FILE` names: a file, a folder or a zip of them, or YOLO's list of classes."""
    path = _opened(root / boxes if not boxes.exists() and (root / boxes).exists() else boxes)
    if path.is_dir():
        return finding.read_files(finding.files_in(path), photos, reading.asked)
    if yolo.names_classes(path):
        classes = yolo.read_classes(path)
        for folder in (path.parent, root):
            texts = [file for file in finding.files_in(folder) if file.suffix.lower() == ".txt"]
            if (stated := finding.read_files(texts, photos, reading.asked, classes)).entries:
                break
    elif path.suffix.lower() == ".txt" and yolo.looks_like_boxes(path):
        stated = finding.read_files([path], photos, reading.asked)
    else:
        stated = Stated(finding.read_file(path, reading.asked))
    if not stated.entries and not stated.faults:
        raise InputError(f"{boxes} holds no boxes in a known form. Give {FORMATS}.")
    return stated


def _of_faults(stated: Stated, photos: Photos) -> set[Path]:
    """The photos whose own files are unreadable. They must not pass for empty ones."""
    return {photo for file in stated.faults for photo in photos.called(file.stem)}


def _nothing_found(name: str, boxes: Path | None, stated: Stated, has_photos: bool) -> str:
    if stated.faults:
        return next(iter(stated.faults.values()))
    if not has_photos:
        return (
            f"{name} holds no photos. Give the folder of photos, and the boxes as --boxes FILE if "
            "they lie elsewhere."
        )
    if not stated.entries:
        return (
            f"Found no boxes in {boxes or name}. Put them beside the photos, or name them: "
            f"--boxes FILE. They may be {FORMATS}."
        )
    wanted = (entry.file.stem if entry.is_own_file else entry.image for entry in stated.entries)
    return (
        f"The boxes in {boxes or stated.entries[0].file} are for {listing(wanted, _SHOWN)}, of "
        f"which none is in {name}. Give the photos that they were drawn on."
    )


def _are_alike(one: list[Marked], other: list[Marked]) -> bool:
    def has_twin(marked: Marked) -> bool:
        return any(
            twin.label == marked.label
            and all(abs(a - b) <= _SAME_EDGE for a, b in zip(twin.box, marked.box, strict=True))
            for twin in other
        )

    return one is other or (len(one) == len(other) and all(map(has_twin, one)))


def _refuse_or_warn(faults: dict[str, str], skip_bad: bool, has_others: bool) -> None:
    if faults and not (skip_bad and has_others):
        first, *others = faults
        also = f" Also at fault: {listing(others, _SHOWN)}." if others else ""
        remedy = " --skip-bad goes on without such photos." if has_others else ""
        raise InputError(f"{faults[first]}{also}{remedy}")
    for message in list(faults.values())[:_SHOWN]:
        log.warning("Skipping a photo. %s", message)
    if len(faults) > _SHOWN:
        log.warning("Also skipping %s.", listing(list(faults)[_SHOWN:]))
