"""The API's functions for photos with several objects. Their examples have boxes in `trays/`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from PIL.Image import Image

from cilkit.api.options import Where, boxes_of, path_of, paths_of
from cilkit.data.boxes import Marked, Scene
from cilkit.data.boxes.fitting import scene_with
from cilkit.errors import unknown
from cilkit.jobs.scenes import drawing, guesses
from cilkit.jobs.scenes.outputs import Outputs
from cilkit.jobs.scenes.predict import Search, predict_objects
from cilkit.model.arguments import OneImage, as_source
from cilkit.model.model import Model
from cilkit.model.predictions import Question
from cilkit.model.regions.found import Findings
from cilkit.model.regions.given_boxes import named


def find(
    model: Model,
    photos: Where | Iterable[Where],
    *,
    boxes: Where | bool = False,
    min_confidence: float | None = None,
    reject: bool = False,
    threshold: float | None = None,
    draw: Where | None = None,
    coco: Where | None = None,
    yolo: Where | None = None,
    csv: Where | None = None,
    force: bool = False,
    skip_bad: bool = False,
) -> list[Findings]:
    """Find the objects in files or folders, and write them, as `cilkit predict --find` does.

    Args:
        model: A loaded model.
        photos: Image files, or folders of them.
        boxes: Name the boxes in this file instead, or with True, those beside the photos.
        min_confidence: Leave out less confident objects. By default, the model's own line.
        reject: Call an object of no class that was taught "unknown".
        threshold: Reject below this familiarity, instead of the model's own.
        draw: A folder for the photos with their boxes.
        coco: A .json file for the objects.
        yolo: A folder for them.
        csv: A table of them.
        force: Replace such files.
        skip_bad: Leave out a photo with a fault, instead of raising `InputError`.

    Returns:
        A row for each photo.

    >>> rows = api.find(api.load("learnt-v2"), "trays", boxes=True, coco="named.json")
    >>> rows[0].counts
    {'rose': 1, 'weed': 1}
    """
    search = Search(boxes_of(boxes), min_confidence, Question(1, reject, threshold), skip_bad)
    outputs = Outputs(path_of(draw), path_of(coco), path_of(yolo), path_of(csv), force=force)
    return list(predict_objects(model, paths_of(photos), search, outputs))


def name_boxes(
    model: Model,
    image: OneImage,
    boxes: Iterable[Sequence[float]],
    *,
    reject: bool = False,
    threshold: float | None = None,
) -> Findings:
    """Name another detector's boxes in one photo. Any model can.

    Args:
        model: A loaded model.
        image: The photo.
        boxes: Each is left, top, right and bottom, in the upright photo's pixels.
        reject: Call an object of no class that was taught "unknown".
        threshold: Reject below this familiarity, instead of the model's own.

    Returns:
        An object for each box, in order.

    >>> api.name_boxes(api.load("learnt-v2"), "photo.jpg", [(2, 2, 20, 24)]).counts
    {'rose': 1}
    """
    [row] = named(model, [scene_with(as_source(image), boxes)], Question(1, reject, threshold))
    return row


def scene_of(image: OneImage, objects: Sequence[Marked]) -> Scene:
    """Make a scene for `Model.learn_scenes`. Its boxes are checked as those of a file are.

    Args:
        image: The photo.
        objects: Each one's label and box, in the upright photo's pixels.

    Returns:
        The scene.

    >>> api.scene_of("photo.jpg", [api.Marked("rose", (2, 2, 20, 24))]).labels
    ['rose']
    """
    scene = scene_with(as_source(image), [each.box for each in objects])
    pairs = zip(objects, scene.objects, strict=True)
    return replace(scene, objects=tuple(replace(given, box=own.box) for given, own in pairs))


def draw(model: Model, image: Where | bytes, findings: Findings) -> Image:
    """Draw the objects on their photo.

    Args:
        model: The model that found them.
        image: The photo's file, or its bytes.
        findings: Its row.

    Returns:
        The upright picture, at most 4,096 pixels long.

    >>> model = api.load("learnt-v2")
    >>> api.draw(model, "photo.jpg", api.name_boxes(model, "photo.jpg", [(2, 2, 20, 24)])).mode
    'RGB'
    """
    return drawing.with_objects(model, image, findings)


def box_files(model: Model, rows: Sequence[Findings], format: str) -> dict[str, bytes]:
    """Write objects for a labelling tool, in memory.

    Args:
        model: The model that found them.
        rows: One for each photo, whose `path` names it.
        format: "coco" or "yolo".

    Returns:
        Each file's content, by its name.

    >>> model = api.load("learnt-v2")
    >>> list(api.box_files(model, [api.name_boxes(model, "photo.jpg", [])], "coco"))
    ['coco.json']
    """
    if format == "coco":
        return {"coco.json": guesses.as_coco(rows, model.classes)}
    if format != "yolo":
        raise unknown("format", format, ["coco", "yolo"])
    return {str(name): content for name, content in guesses.as_yolo(rows, model.classes).items()}
