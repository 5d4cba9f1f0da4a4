"""Which photo an entry is of. Tools write the paths of other machines, or bare names."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cilkit.data.boxes.entries import Entry
from cilkit.data.folders import is_image
from cilkit.data.names import nfc
from cilkit.data.table_images import spellings
from cilkit.errors import InputError
from cilkit.storage.files import typed_path

_EXACT = 1000  # more folders than any two paths share


@dataclass(frozen=True)
class Paired:
    by_photo: dict[Path, list[Entry]]
    without_photo: list[Entry]


class Photos:
    """Photos, to look up by name."""

    def __init__(self, photos: Iterable[Path], split_of: Callable[[Path], str | None]) -> None:
        self._split_of = split_of
        self._by_path = {_normal(photo): photo for photo in photos}
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for photo in self._by_path.values():
            for name in {_key(photo.name), _key(photo.stem)}:
                self._by_name[name].append(photo)

    def called(self, name: str) -> list[Path]:
        """Those of this name, with or without its extension."""
        return self._by_name.get(_key(name), [])

    def pair(self, entries: Sequence[Entry], takes_others: bool) -> Paired:
        """With `takes_others`, an entry's path may lead to a photo that is not among these."""
        exact = [_file_named_by(entry) for entry in entries]
        own = [path and self._by_path.get(_normal(path)) for path in exact]
        trusts_paths = takes_others or any(own)
        best: dict[tuple[Path, Path | None], list[tuple[int, Entry]]] = defaultdict(list)
        without_photo = []
        for entry, path, photo in zip(entries, exact, own, strict=True):
            if path and trusts_paths:
                likeness, photo = _EXACT, photo or (path if takes_others else None)
            else:
                likeness, photo = self._nearest(entry)
            if photo is None:
                without_photo.append(entry)
            else:
                best[photo, None if entry.is_own_file else entry.file].append((likeness, entry))
        # Where both a/1.jpg and b/1.jpg are listed and only one is here, the other lacks a photo.
        by_photo: dict[Path, list[Entry]] = defaultdict(list)
        for (photo, _), rivals in best.items():
            highest = max(likeness for likeness, _ in rivals)
            for likeness, entry in rivals:
                (by_photo[photo] if likeness == highest else without_photo).append(entry)
        return Paired(dict(by_photo), without_photo)

    def _nearest(self, entry: Entry) -> tuple[int, Path | None]:
        """By the folders that the entry writes, then by where its file lies."""
        written = list(spellings(entry.image))
        # A file's own name counts, since the name inside it is stale once both are renamed.
        names = [entry.file.stem] if entry.is_own_file else []
        names += [spelling.name for spelling in written if spelling.name]
        split = self._split_of(entry.file)
        for name in names:
            found = self.called(name)
            if found := [p for p in found if split is None or self._split_of(p) in (split, None)]:
                break
        else:
            return 0, None
        folders = () if entry.is_own_file else written[0].parent.parts
        near = _normal(entry.file).parent.parts

        def likeness(photo: Path) -> tuple[int, ...]:
            own = _normal(photo).parent.parts
            shared_end = _shared(own[::-1], near[::-1])
            is_named = nfc(photo.name) == written[0].name
            in_subset = entry.subset in own or entry.file.stem.rpartition("_")[2] in own
            return (
                _shared(own[::-1], folders[::-1]),
                _shared(own, near) + shared_end,
                in_subset,
                is_named,
            )

        first, *others = sorted(found, key=likeness, reverse=True)
        if others and likeness(others[0]) == likeness(first):
            raise InputError(
                f"{entry.file}: the boxes of {name!r} may be for {first} or {others[0]}. Rename or "
                "move one of those."
            )
        if entry.is_own_file:
            return int(name == entry.file.stem), first
        return likeness(first)[0], first


def _file_named_by(entry: Entry) -> Path | None:
    if entry.is_own_file:
        return None
    path = typed_path(entry.file.parent, entry.image)
    with suppress(OSError, ValueError):  # such as a name that is too long
        return path if is_image(path) and path.is_file() else None
    return None


def _key(name: str) -> str:
    """Windows ignores case, an upload loses its spaces, and an id its leading zeros."""
    key = nfc(name).casefold().replace(" ", "_")
    return key.lstrip("0") or key if key.isdigit() else key


def _normal(path: Path) -> PurePosixPath:
    return PurePosixPath(nfc(os.path.abspath(path)).replace(os.sep, "/"))  # noqa: PTH100


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """How many folders both begin with."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))
