"""What a program that shows photos to a person needs to know of files, beside a `Model`."""

import logging
import os
from pathlib import Path

from cilkit.api.options import Where
from cilkit.data import decoding
from cilkit.data.folders import is_hidden, is_image
from cilkit.data.names import natural_key

log = logging.getLogger(__name__)


def list_images(folder: Where) -> list[Path]:
    """List the image files in or below a folder, by their names alone.

    Hidden files, links to folders, and folders that cannot be read are left out.

    Args:
        folder: It may be empty, and may change meanwhile.

    Returns:
        Their paths, in natural order.

    >>> [path.name for path in api.list_images("spring/rose")[:3]]
    ['0.png', '1.png', '2.png']
    """
    paths = []
    for parent, inner, names in os.walk(folder, onerror=_warn_of_folder):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in inner)):
            log.warning("Left out %s: it is a link to a folder.", link)
        inner[:] = sorted((name for name in inner if not is_hidden(name)), key=natural_key)
        paths += [Path(parent, n) for n in sorted(names, key=natural_key) if not is_hidden(n)]
    return list(filter(is_image, paths))


def why_unreadable(image: Where | bytes) -> str | None:
    """Say why a model cannot read an image.

    Args:
        image: A file's path, or its bytes.

    Returns:
        The cause in a few words, or None if it can be read.

    >>> api.why_unreadable("photo.jpg"), api.why_unreadable(b"no photo")
    (None, 'not a known image format')
    """
    return decoding.why_unreadable(image if isinstance(image, bytes) else Path(image))


def _warn_of_folder(error: OSError) -> None:
    log.warning("Left out %s: %s.", error.filename, error.strerror)
