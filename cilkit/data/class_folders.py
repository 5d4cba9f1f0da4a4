"""Folders of class folders, which may be nested."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from cilkit.data import folders, left_out
from cilkit.data.catalog import Catalog, Fault
from cilkit.data.masks import masks_among
from cilkit.data.names import natural_key, nfc
from cilkit.data.reading import Doubt, Reading
from cilkit.data.sorted_folders import UNSURE, class_of_folder, group_number
from cilkit.errors import InputError, listing
from cilkit.progress import Advance, track

log = logging.getLogger(__name__)


@dataclass
class _TopFolder:
    """A folder directly in `--data`. A leaf is a folder, in or below it, that holds images."""

    path: Path
    files: list[Path] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)
    leaves: list[Path] = field(default_factory=list)  # one for each image
    empty_leaves: list[Path] = field(default_factory=list)

    @classmethod
    def scan(cls, path: Path, advance: Advance) -> "_TopFolder":
        top = cls(path)
        seen: dict[Path, None] = {}
        for leaf, file in folders.files_by_folder(path, advance):
            seen[leaf] = None
            if file is None:
                continue
            top.files.append(file)
            if folders.is_image(file):
                top.images.append(file)
                top.leaves.append(leaf)
        in_use = {folder for leaf in set(top.leaves) for folder in (leaf, *leaf.parents)}
        top.empty_leaves = [leaf for leaf in seen if leaf not in in_use]
        return top

    def without(self, images: Collection[Path]) -> "_TopFolder":
        kept = [at for at, image in enumerate(self.images) if image not in images]
        return replace(
            self, images=[self.images[at] for at in kept], leaves=[self.leaves[at] for at in kept]
        )

    def may_hold_classes(self) -> bool:
        """A few images put away in one subfolder do not make that a class."""
        nested = [leaf for leaf in self.leaves if leaf != self.path]
        return len(set(nested)) > 1 or 2 * len(nested) > len(self.leaves)


def read_class_folders(folder: Path, reading: Reading) -> Catalog:
    """Label each image by its top folder, or with `--label-from leaf` by the one it lies in."""
    label_from = reading.asked.label_from or reading.inherited.label_from or "top"
    tops, skipped = _without_what_is_no_class(folder, _scan(folder), label_from, reading)
    paths = [image for top in tops for image in top.images]
    if label_from == "leaf":
        names = [leaf.name for top in tops for leaf in top.leaves]
        empty = [_empty(leaf, top) for top in tops for leaf in top.empty_leaves]
    else:
        names = [top.path.name for top in tops for _ in top.images]
        empty = [_empty(top.path, top) for top in tops if not top.images]
    if not paths:
        raise InputError(folders.no_images_message(tops[0].path, tops[0].files))
    _check_encoding(set(names))
    class_of = {name: class_of_folder(name, reading.known_classes) for name in set(names)}
    names = [class_of[name] for name in names]

    empty = [fault for fault in empty if not reading.is_no_label(fault.label or "")]
    catalog = replace(Catalog.of(str(folder), paths, names, faults=empty), skipped=skipped)
    if doubt := _two_readings(folder, tops, label_from, reading):
        return replace(catalog, doubts=(doubt,))
    if label_from == "leaf" and (namesakes := _namesakes(folder, tops)):
        log.warning("Folders of one name are one class: %s. If not meant, rename one.", namesakes)
    return catalog


def _scan(folder: Path) -> list[_TopFolder]:
    inside = folders.entries(folder)
    subfolders = [entry for entry in inside if entry.is_dir()]
    if not inside:
        raise InputError(
            f"The folder {folder} is empty. Put each class's images in a folder named after it."
        )
    if not subfolders:
        raise InputError(
            f"The folder {folder} has no class folders. Put each class's images in a folder named "
            "after it. If it is one class, give the folder above, and its name as --class."
        )
    subfolders = _without_unnamed_groups(folder, subfolders)
    loose = [entry.name for entry in inside if folders.is_image(entry) and entry.is_file()]
    if loose:
        log.warning("Left out of %s, as in no class folder: %s.", folder, listing(loose, 3))
    with track(folders.LISTING, None) as advance:
        tops = [_TopFolder.scan(subfolder, advance) for subfolder in subfolders]
    for top in tops:
        if top.images:
            folders.warn_of_other_files(top.path, top.files)
    return tops


def _without_what_is_no_class(
    folder: Path, tops: list[_TopFolder], label_from: str, reading: Reading
) -> tuple[list[_TopFolder], left_out.Skipped]:
    """Without masks and the photos that have no label, nor the folders that held only those."""
    name_of = {}
    for top in tops:
        # All that lies in no_label/ has none, however it is arranged there.
        by_leaf = label_from == "leaf" and not reading.is_no_label(top.path.name)
        for image, leaf in zip(top.images, top.leaves, strict=True):
            name_of[image] = nfc(leaf.name if by_leaf else top.path.name)
    _check_no_group_is_a_class(folder, set(name_of.values()))
    no_labels = set(filter(reading.is_no_label, set(name_of.values())))
    unlabelled = [image for image, name in name_of.items() if name in no_labels]
    if unlabelled and len(unlabelled) == len(name_of):
        raise left_out.nothing_is_labelled(folder, no_labels)
    labelled = [image for image, name in name_of.items() if name not in no_labels]
    masks = [m for m in masks_among(labelled, folder) if name_of[m] not in reading.real_classes]

    skipped = left_out.as_unlabelled(folder, unlabelled, no_labels)
    skipped |= left_out.as_masks(folder, masks)
    gone = {*unlabelled, *masks}
    rest = [top.without(gone) for top in tops if not top.images or not gone.issuperset(top.images)]
    return rest, skipped


def _without_unnamed_groups(folder: Path, subfolders: list[Path]) -> list[Path]:
    """`predict --sort-into` leaves groups of unknown photos, which are no class until renamed."""
    if any(entry.name == UNSURE for entry in subfolders):
        subfolders = [entry for entry in subfolders if entry.name != UNSURE]
        if not subfolders:
            raise InputError(f"{folder} holds only {UNSURE}. Move its photos to their classes.")
        log.warning("Left out of %s, until its photos are moved to a class: %r.", folder, UNSURE)
    named = [entry for entry in subfolders if group_number(entry.name) is None]
    if not named:
        raise InputError(
            f"{folder} holds only groups of unknown photos. Rename each after its class."
        )
    if groups := [entry.name for entry in subfolders if group_number(entry.name) is not None]:
        log.warning("Left out of %s, until renamed after a class: %s.", folder, listing(groups, 3))
    return named


def _check_no_group_is_a_class(folder: Path, names: set[str]) -> None:
    """A group that was dragged into a class's folder is a leaf, under a name that means nothing."""
    if groups := sorted(name for name in names if group_number(name) is not None):
        raise InputError(
            f"{folder} has groups of unknown photos inside other folders: {listing(groups, 3)}. "
            "Rename each after its class, or give --label-from top for the outer folders' names."
        )


def _empty(folder: Path, top: _TopFolder) -> Fault:
    files = [file for file in top.files if file.is_relative_to(folder)]
    message = folders.no_images_message(folder, files)
    return Fault(nfc(folder.name), str(folder), "a folder with no images", message)


def _check_encoding(names: set[str]) -> None:
    for name in names:
        if os.fsencode(name).decode(errors="replace") != name:
            raise InputError(f"The class folder {name!a} has a name that is not UTF-8. Rename it.")


def _two_readings(
    folder: Path, tops: list[_TopFolder], label_from: str, reading: Reading
) -> Doubt | None:
    """Both readings, unless the user or the model settles which is meant."""
    if reading.asked.label_from or not any(top.may_hold_classes() for top in tops):
        return None
    classes = {
        "top": {nfc(top.path.name) for top in tops if top.images},
        "leaf": {nfc(leaf.name) for top in tops for leaf in set(top.leaves)},
    }
    used = classes[label_from]
    other = classes["leaf" if label_from == "top" else "top"]
    if used <= reading.known_classes:
        return None
    if label_from == "top" and len(other) == 1 < len(used):  # cat/images and dog/images
        return None

    namesakes = _namesakes(folder, tops)
    if reading.inherited.label_from:
        other_is_known = not reading.known_classes.isdisjoint(other - used)
        suspect = bool(namesakes) if label_from == "leaf" else len(used) == 1
        if not other_is_known and not suspect:
            log.info("Reading %s with --label-from %s, as the model did.", folder, label_from)
            return None
    joined = f" (folders of one name are joined: {namesakes})" if namesakes else ""
    message = (
        f"{folder} can be read two ways. --label-from top gives {_described(classes['top'])}. "
        f"--label-from leaf gives {_described(classes['leaf'])}{joined}. Give one of them."
    )
    return Doubt(message, f"--label-from {label_from}")


def _described(classes: set[str]) -> str:
    count = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
    return f"{count}: {listing(sorted(classes, key=natural_key), 5)}"


def _namesakes(folder: Path, tops: list[_TopFolder]) -> str:
    """The leaves that share a name under different parents, as text."""
    places = defaultdict(list)
    for leaf in dict.fromkeys(leaf for top in tops for leaf in top.leaves):
        places[nfc(leaf.name)].append(leaf.relative_to(folder).as_posix())
    groups = [listing(paths, 3) for paths in places.values() if len(paths) > 1]
    rest = f"; and {len(groups) - 3} more" if len(groups) > 3 else ""
    return "; ".join(groups[:3]) + rest
