"""Where `predict` writes its objects, beside stdout. Only its own files are ever replaced."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from cilkit.data.decoding import upright_size
from cilkit.data.folders import files_near
from cilkit.errors import InputError, listing
from cilkit.jobs.scenes import drawing, guesses
from cilkit.model.model import Model
from cilkit.model.regions.found import Findings
from cilkit.runtime import ranks
from cilkit.storage.artifact import MANIFEST
from cilkit.storage.files import check_new_file, check_writable, write_file

log = logging.getLogger(__name__)
_LONGEST_DRAWN = 4096  # pixels
_DEEPEST = 100


@dataclass(frozen=True)
class Outputs:
    draw: Path | None = None
    coco: Path | None = None
    yolo: Path | None = None
    csv: Path | None = None
    decimal_comma: bool = False
    force: bool = False

    def check(self, photos: Sequence[Path]) -> None:
        """Refuse now what could not be written after the work."""
        if self.coco:
            check_new_file(self.coco, ".json", self.force, "--coco")
        if self.csv:
            check_new_file(self.csv, ".csv", self.force, "--csv")
        names = list(_names(photos).values())
        if self.draw:
            if own := [p for p in photos if p.resolve().is_relative_to(self.draw.resolve())]:
                raise InputError(f"{self.draw} holds the photo {own[0]}. Choose another --draw.")
            self._check_folder(self.draw, "--draw", _drawn_names(names).values())
        if self.yolo:
            self._check_yolo(self.yolo, names)

    def written(self, rows: Iterable[Findings], photos: Sequence[Path], model: Model) -> Iterator[Findings]:
        """Yield the rows as they come, drawing each, and then write the other files."""
        names = _names(photos)
        drawn_names = _drawn_names(names.values())
        by_text = {str(photo): photo for photo in photos}
        guessed = []
        for row in rows:
            if (self.draw or self.coco or self.yolo or self.csv) and ranks.leads():
                photo = by_text[str(row.path)]
                size, _ = upright_size(photo)
                guessed.append(guesses.Guessed(photo, names[photo], size, row.objects))
                if self.draw:
                    picture = model.preview(photo.read_bytes(), _LONGEST_DRAWN)
                    marks = drawing.marks_of(row.objects, model.classes)
                    drawing.draw(picture, marks, picture.width / size[0])
                    write_file(self.draw / drawn_names[names[photo]], drawing.as_jpeg(picture))
            yield row
        if guessed:
            self._write(guessed, model.classes)

    def _write(self, guessed: list[guesses.Guessed], known: list[str]) -> None:
        labels = (found.label for scene in guessed for found in scene.objects)
        classes = list(dict.fromkeys([*known, *labels]))  # with "unknown", if any is
        if self.coco:
            write_file(self.coco, guesses.as_coco(guessed, classes), replace=self.force)
        if self.csv:
            table = guesses.as_csv(guessed, self.csv, self.decimal_comma)
            write_file(self.csv, table, replace=self.force)
        if self.yolo:
            texts = guesses.yolo_lists([scene.name for scene in guessed], classes)
            for scene in guessed:
                texts[guesses.yolo_file_of(scene.name)] = guesses.as_yolo(scene, classes)
            for name, text in texts.items():
                write_file(self.yolo / name, text.encode(errors="surrogateescape"), self.force)
        places = [place for place in (self.draw, self.coco, self.yolo, self.csv) if place]
        log.info("Wrote %s.", listing(places))

    def _check_yolo(self, folder: Path, names: list[PurePosixPath]) -> None:
        files = [*map(guesses.yolo_file_of, names), *guesses.yolo_lists(names, [])]
        if twice := [file for file, count in Counter(files).items() if count > 1]:
            raise InputError(
                f"YOLO names a file after its photo, and would need {twice[0].name} twice. Rename "
                "that photo, or write --coco."
            )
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
