"""`cilkit predict` with `--find` or `--boxes`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cilkit.data.archives import is_zip, open_zip
from cilkit.data.boxes import Scene
from cilkit.data.boxes.finding import files_in
from cilkit.data.boxes.reading import SceneSource
from cilkit.data.decoding import readable, upright_size
from cilkit.data.folders import is_image, no_images_message
from cilkit.errors import InputError, listing
from cilkit.jobs.scenes.outputs import Outputs
from cilkit.model.model import Model
from cilkit.model.predictions import Question
from cilkit.model.regions.found import Findings
from cilkit.model.regions.given_boxes import named

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Search:
    """What is asked about the objects in some photos."""

    boxes: Path | bool = False  # to name, or whether they lie beside the photos. Else it finds.
    min_confidence: float | None = None
    question: Question = field(default_factory=Question)
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.boxes and self.min_confidence is not None:
            raise InputError("--boxes names every box, so it takes no --min-confidence. Drop one.")
        if not 0 <= (self.min_confidence or 0) <= 1:
            raise InputError(
                f"--min-confidence cannot be {self.min_confidence:g}. Give a fraction, such as 0.5."
            )


def predict_objects(
    model: Model, inputs: Sequence[Path], search: Search, outputs: Outputs
) -> Iterator[Findings]:
    """A row for each photo, as it comes."""
    photos = _photos(inputs, search.skip_bad)
    outputs.check(inputs, photos)
    if search.boxes:
        rows = named(model, _scenes(inputs, photos, search), search.question)
    else:
        rows = model.findings(photos, search.min_confidence, search.skip_bad, search.question)
    return outputs.written(rows, photos, model)


def _scenes(inputs: Sequence[Path], photos: list[Path], search: Search) -> list[Scene]:
    """A photo of which no file speaks has no box, since a detector's results leave such out."""
    good, _ = readable(photos, search.skip_bad)
    photos = [photos[position] for position in good]
    if isinstance(search.boxes, Path):
        sources = [SceneSource.of_photos(photos, search.boxes)]
    else:
        sources = [SceneSource.of_folder(path, None) for path in inputs if _is_folder(path)]
        if single := sorted(set(inputs).intersection(photos)):
            sources.append(SceneSource.of_photos(single, None))
    scenes = {
        scene.photo: scene
        for source in sources
        for scene in source.scenes(None, search.skip_bad, needs_labels=False)
    }
    unmentioned = {photo for source in sources for photo in source.unlabelled}
    if bare := [photo for photo in photos if photo in unmentioned]:
        log.info("No box is given for %s.", listing(bare))
        scenes |= {photo: Scene(photo, upright_size(photo)[0]) for photo in bare}
    return [scenes[photo] for photo in photos if photo in scenes]


def _is_folder(path: Path) -> bool:
    return path.is_dir() or is_zip(path)


def _photos(inputs: Sequence[Path], skip_bad: bool) -> list[Path]:
    """Other files, which may be the boxes, are passed by in silence."""
    photos: list[Path] = []
    for path in inputs:
        if _is_folder(path):
            files = files_in(open_zip(path) if is_zip(path) else path)
            if not any(map(is_image, files)):
                raise InputError(no_images_message(path, files))
            photos += filter(is_image, files)
        elif path.exists() or skip_bad:
            photos.append(path)
        else:
            raise InputError(f"{path} does not exist. Give image files or folders.")
    if not photos:
        raise InputError("There is no photo to look at. Give image files or folders.")
    return list(dict.fromkeys(photos))
