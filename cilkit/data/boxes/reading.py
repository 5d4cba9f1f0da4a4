"""Finding a folder's boxes."""

from os import PathLike
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

from cilkit.data.boxes.scene import Marked, Scene
from cilkit.data.folders import files_near


def read_scenes(
    folder: str | PathLike[str], file: str | PathLike[str] | None = None
) -> list[Scene]:
    """The folder's photos with their boxes, from the files beside them or from `file`."""
    scenes = []
    for photo in sorted(files_near(Path(folder), 0)):
        objects, ignored = [], []
        for element in ElementTree.parse(photo.with_suffix(".xml")).iterfind("object"):
            left, top, right, bottom = (
                float(element.findtext(f"bndbox/{name}", ""))
                for name in ("xmin", "ymin", "xmax", "ymax")
            )
            marked = Marked(
                element.findtext("name", ""), (max(left - 1, 0), max(top - 1, 0), right, bottom)
            )
            (ignored if element.findtext("difficult") == "1" else objects).append(marked)
        with Image.open(photo) as image:
            scenes.append(Scene(photo, image.size, tuple(objects), tuple(ignored)))
    return scenes
