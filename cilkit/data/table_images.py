"""Finding the files that a label table names, even with no folder or no extension."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from cilkit.data.folders import files_near
from cilkit.data.masks import masks_among
from cilkit.data.names import names_no_class, nfc, splits_among
from cilkit.data.table_columns import Row
from cilkit.errors import InputError
from cilkit.storage.files import typed_path

_SEARCH_DEPTH = 3
# How Label Studio names a photo, and the eight digits that it puts before the name of an upload.
_ADDRESS = re.compile(
    r"(?:\w+://[^/]*)?/data/(?:local-files/?\?d=|upload/)([^?]*).*|\w+://([^?]*).*"
)
_UPLOAD_MARK = re.compile(r"^[0-9a-f]{8}-")


def find_files(rows: list[Row], split: str | None) -> list[Path | None]:
    """The file of each row of one table, or None. `split` is theirs, where that is known.

    If any row is a path from the table's folder, all are taken so: a row whose file is gone must
    not pick up another file of the same name.
    """
    folder = rows[0].table.parent
    typed = [row.file or typed_path(folder, row.image) for row in rows]
    files = [path if _is_file(path) else None for path in typed]
    if any(files):
        return files
    files = _search(folder, rows, split)
    if any(files) or any(files_near(folder, _SEARCH_DEPTH)):
        return files
    if names_no_class(folder.absolute().name):  # annotations/labels.csv, beside images/
        return _search(folder.parent if folder.name else folder / "..", rows, split)
    return files


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as a name that is too long
        return False


def splits_by_folder(folder: Path, files: list[Path]) -> dict[Path, str]:
    """The split of those files that lie in a split folder, such as train/, below `folder`."""
    parents = {file.parent for file in files}
    parts = {p: p.relative_to(folder).parts for p in parents if p.is_relative_to(folder)}
    names = sorted({name for path in parts.values() for name in path})
    meaning = {name: split for split, name in splits_among(names).items()}
    split_of_parent = {}
    for parent, path in parts.items():
        outermost = next((name for name in path if name in meaning), None)
        if outermost:
            split_of_parent[parent] = meaning[outermost]
    return {file: split_of_parent[file.parent] for file in files if file.parent in split_of_parent}


def _search(folder: Path, rows: list[Row], split: str | None) -> list[Path | None]:
    by_name = defaultdict(list)
    uploaded = defaultdict(list)  # an upload loses its spaces
    for image in sorted(files_near(folder, _SEARCH_DEPTH)):
        by_name[nfc(image.name)].append(image)
        by_name[nfc(image.stem)].append(image)
        if " " in image.name:
            uploaded[nfc(image.name).replace(" ", "_")].append(image)

    matches = []
    for row in rows:
        found = []
        for written in spellings(row.image):
            namesakes = by_name.get(written.name) or uploaded.get(written.name, [])
            if found := [image for image in namesakes if _lies_in(image, written.parent.parts)]:
                break
        if len(found) > 1:
            masks = masks_among(found, folder)
            found = [image for image in found if image not in masks]
        matches.append(found)
    if split or any(len(found) > 1 for found in matches):
        matches = _within_split(folder, matches, split or "train")

    for row, found in zip(rows, matches, strict=True):
        if len(found) > 1:
            raise InputError(
                f"{row.where}: {row.image!r} may be {found[0]} or {found[1]}. Write whole paths "
                "from the table's folder, or move the table in with its images."
            )
    return [found[0] if found else None for found in matches]


def spellings(image: str) -> Iterator[PurePosixPath]:
    """How the file's path may end. Of an address, as much as fits is taken."""
    address = _ADDRESS.fullmatch(image)
    if not address:
        yield PurePosixPath(nfc(image).replace("\\", "/"))
        return
    path = PurePosixPath(nfc(unquote(address[1] or address[2] or "")).replace("\\", "/"))
    yield from (PurePosixPath(*path.parts[start:]) for start in range(len(path.parts)))
    yield PurePosixPath(_UPLOAD_MARK.sub("", path.name))


def _lies_in(image: Path, folders: tuple[str, ...]) -> bool:
    return not folders or tuple(map(nfc, image.parent.parts[-len(folders) :])) == folders


def _within_split(folder: Path, matches: list[list[Path]], split: str) -> list[list[Path]]:
    """train/ and test/ may each have a 1.jpg. Rows for validation often lie in train/."""
    splits = splits_by_folder(folder, [image for found in matches for image in found])
    home = split if split in splits.values() else "train"
    if home not in splits.values():
        return matches
    return [[image for image in found if splits.get(image, home) == home] for found in matches]
