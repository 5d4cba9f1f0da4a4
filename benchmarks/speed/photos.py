"""The JPEG folders that the speed benchmarks read."""

from pathlib import Path

from PIL import Image

from benchmarks.speed.sides import Sides
from cilkit.data.folders import find_images
from cilkit.data.sources import locate


def flowers(sides: Sides, count: int, size: tuple[int, int] | None = None) -> Path:
    """Class folders of this many Flowers-102 photos, as they are or scaled to this size."""
    folder = sides.folder / f"flowers-{count}-{size[0] if size else 'plain'}"
    for source in find_images(locate("flower-folders/test", None))[:count]:
        target = folder / source.parent.name / source.name
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            if size:
                Image.open(source).resize(size).save(target, quality=92)
            else:
                target.write_bytes(source.read_bytes())
    return folder
