"""Photos with boxes, and the files in which labelling tools keep them."""

from cilkit.data.boxes.reading import read_scenes
from cilkit.data.boxes.scene import Corners, Marked, Scene

__all__ = ["Corners", "Marked", "Scene", "read_scenes"]
