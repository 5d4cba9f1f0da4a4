"""Which scenes are for training, by their folders, their files' names, or lists of them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from cilkit.data.boxes.entries import Entry, reading
from cilkit.data.names import nfc, split_of, splits_among


class Splitter:
    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._root = root
        folders = {name for file in files for name in self._folders_of(file)}
        tables = {f.stem for f in files if f.suffix.lower() in (".json", ".csv", ".tsv")}
        self._of_folder = _meanings(folders)
        self._of_table = _meanings(tables)
        self._listed: dict[str, str] = {}
        lists = [f for f in files if f.suffix == ".txt" and split_of(f.stem)]
        # A photo that is listed twice is for training, since YOLO's lists may validate on those.
        for file in sorted(lists, key=lambda file: split_of(file.stem) == "train"):
            with reading(file, "a list of photos"):
                lines = file.read_text(encoding="utf-8-sig").replace("\\", "/").splitlines()
            names = (nfc(PurePosixPath(line.strip()).name) for line in lines)
            self._listed |= dict.fromkeys(names, split_of(file.stem) or "train")

    def by_folder(self, file: Path) -> str | None:
        return next(filter(None, map(self._of_folder.get, self._folders_of(file))), None)

    def of_file(self, file: Path) -> str | None:
        """For a file of boxes, or a photo."""
        listed = self._listed.get(nfc(file.name)) or self._listed.get(nfc(file.stem))
        return self.by_folder(file) or self._of_table.get(file.stem) or listed

    def of_scene(self, photo: Path | None, entry: Entry) -> str:
        stated = split_of(entry.subset or "") or self._of_table.get(entry.file.stem)
        found = (photo and self.of_file(photo)) or self.of_file(entry.file)
        return stated or found or "train"

    def _folders_of(self, file: Path) -> tuple[str, ...]:
        return file.parent.relative_to(self._root).parts if self._root in file.parents else ()


def _meanings(names: set[str]) -> dict[str, str]:
    """`train` and `train2017` may both be there, and `obj_train_data` beside `obj_valid_data`."""
    plain = {name: split for name in names if (split := split_of(name))}
    return plain | {name: split for split, name in splits_among(sorted(names - set(plain))).items()}
