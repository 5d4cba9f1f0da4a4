"""Where `predict` writes its objects, beside stdout. Only `--force` replaces a file."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from cilkit.data.folders import files_near
from cilkit.errors import InputError, listing
from cilkit.jobs.scenes import drawing, guesses
from cilkit.model.model import Model
from cilkit.model.regions.found import Findings
from cilkit.runtime import ranks
from cilkit.storage.artifact import MANIFEST
from cilkit.storage.files import check_new_file, check_writable, write_file

log = logging.getLogger(__name__)
_DEEPEST = 100


@dataclass(frozen=True)
class Outputs:
    draw: Path | None = None
    coco: Path | None = None
    yolo: Path | None = None
    csv: Path | None = None
    decimal_comma: bool = False
    force: bool = False

    @property
    def places(self) -> list[Path]:
        return [place for place in (self.draw, self.coco, self.yolo, self.csv) if place]

    def check(self, inputs: Sequence[Path], photos: Sequence[Path]) -> None:
        """Refuse now what could not be written after the work."""
        if self.coco:
            check_new_file(self.coco, ".json", self.force, "--coco")
        if self.csv:
            check_new_file(self.csv, ".csv", self.force, "--csv")
        names = _names(photos).values()
        if self.draw:
            self._check_draw(self.draw, inputs, photos)
            self._check_folder(self.draw, "--draw", _drawn_names(names).values())
        if self.yolo:
            self._check_yolo(self.yolo, names)

    def written(
        self, rows: Iterable[Findings], photos: Sequence[Path], model: Model
    ) -> Iterator[Findings]:
        """Yield the rows as they come, drawing each, and then write the other files."""
        names = _names(photos)
        drawn_names = _drawn_names(names.values())
        by_path = {str(photo): photo for photo in photos}
        kept = []
        for row in rows:
            if self.places and ranks.leads():
                kept.append(row)
                if self.draw:
                    photo = by_path[str(row.path)]
                    jpeg = drawing.as_jpeg(drawing.with_objects(model, photo.read_bytes(), row))
                    write_file(self.draw / drawn_names[names[photo]], jpeg, self.force)
            yield row
        if not kept:
            return
        named = [replace(row, path=str(names[by_path[str(row.path)]])) for row in kept]
        if self.coco:
            write_file(self.coco, guesses.as_coco(named, model.classes), self.force)
        if self.csv:
            write_file(self.csv, guesses.as_csv(kept, self.csv, self.decimal_comma), self.force)
        if self.yolo:
            for name, content in guesses.as_yolo(named, model.classes).items():
                write_file(self.yolo / name, content, self.force)
        log.info("Wrote %s.", listing(self.places))

    @staticmethod
    def _check_draw(folder: Path, inputs: Sequence[Path], photos: Sequence[Path]) -> None:
        target = folder.resolve()
        for source in inputs:
            if source.is_dir() and target.is_relative_to(source.resolve()):
                raise InputError(
                    f"{folder} is within {source}, so the drawings would later be taken for "
                    "photos. Choose another --draw."
                )
        for photo in photos:
            if any(
                path.is_relative_to(target) for path in (photo.resolve(), photo.parent.resolve())
            ):
                raise InputError(f"{folder} holds the photo {photo}. Choose another --draw.")

    def _check_yolo(self, folder: Path, names: Collection[PurePosixPath]) -> None:
        files = guesses.as_yolo([Findings.of(str(name), (1, 1), []) for name in names], [])
        self._check_folder(folder, "--yolo", files)
        there = set(files_near(folder / guesses.YOLO_LABELS, _DEEPEST, [".txt"]))
        if others := there.difference(folder / file for file in files):
            raise InputError(
                f"{min(others)} is of another photo, and may number the classes otherwise. Choose "
                "another --yolo."
            )

    def _check_folder(self, folder: Path, flag: str, files: Collection[PurePosixPath]) -> None:
        if folder.is_file() or (folder / MANIFEST).exists():
            raise InputError(f"{folder} is a file or an artifact. Choose another {flag}.")
        check_writable(folder / next(iter(files)))
        taken = [folder / file for file in files if (folder / file).exists()]
        if taken and not self.force:
            raise InputError(f"{taken[0]} exists. Choose another {flag}, or add --force.")


def _names(photos: Sequence[Path]) -> dict[Path, PurePosixPath]:
    """Each one's path from the folder that holds them all, since two may have one name."""
    full = [Path(os.path.abspath(photo)) for photo in photos]  # noqa: PTH100 (links stay)
    root = os.path.commonpath([path.parent for path in full])
    names = (PurePosixPath(path.relative_to(root).as_posix()) for path in full)
    return dict(zip(photos, names, strict=True))


def _drawn_names(names: Collection[PurePosixPath]) -> dict[PurePosixPath, PurePosixPath]:
    """All are JPEG files. Where a.png lies beside a.jpg, both keep their own ending too."""
    stems = Counter(name.with_suffix("") for name in names)
    return {
        name: name.with_name(f"{name.stem if stems[name.with_suffix('')] == 1 else name.name}.jpg")
        for name in names
    }
