"""`cilkit predict` with `--find` or `--boxes`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cilkit.data.archives import is_zip, open_zip
from cilkit.data.boxes import Scene
from cilkit.data.boxes.finding import files_in
from cilkit.data.boxes.reading import SceneSource
from cilkit.data.folders import is_image, no_images_message
from cilkit.errors import InputError
from cilkit.jobs.scenes.outputs import Outputs
from cilkit.model.model import Model
from cilkit.model.predictions import Question
from cilkit.model.regions.found import Findings
from cilkit.model.regions.given_boxes import named


def find(
    model: Model,
    inputs: Sequence[Path],
    outputs: Outputs,
    min_confidence: float | None,
    skip_bad: bool,
) -> Iterator[Findings]:
    photos = _photos(inputs, skip_bad)
    outputs.check(photos)
    return outputs.written(model.findings(photos, min_confidence, skip_bad), photos, model)


def name_boxes(
    model: Model,
    inputs: Sequence[Path],
    boxes: Path | None,
    outputs: Outputs,
    question: Question,
    skip_bad: bool,
) -> Iterator[Findings]:
    """The boxes are in `boxes`, or else beside the photos. A photo that has none gets a row too."""
    photos = _photos(inputs, skip_bad)
    outputs.check(photos)
    if boxes:
        sources = [SceneSource.of_photos(photos, boxes)]
    else:
        single = [path for path in inputs if is_image(path) and path in photos]
        sources = [SceneSource.of_folder(path, None) for path in inputs if _is_folder(path)]
        sources += [SceneSource.of_photos(single, None)] if single else []
    scenes: dict[object, Scene] = {}
    for source in sources:
        scenes |= {s.photo: s for s in source.scenes(None, skip_bad, needs_labels=False)}
        scenes |= {s.photo: s for s in source.without_boxes(skip_bad)}
    in_order = [scenes[photo] for photo in photos if photo in scenes]
    return outputs.written(named(model, in_order, question, skip_bad), photos, model)


def _is_folder(path: Path) -> bool:
    return path.is_dir() or is_zip(path)


def _photos(inputs: Sequence[Path], skip_bad: bool) -> list[Path]:
    """Other files, which may be the boxes, are passed by in silence."""
    photos = []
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
    return list(dict.fromkeys(photos))
