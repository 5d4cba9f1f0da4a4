"""Teachable Machine's project file, whose photos are called `CLASS-!-NUMBER.jpg`, and the zips
of one class each that it offers as samples.
"""

import re
from pathlib import Path

from cilkit.data.archives import is_zip, open_zip
from cilkit.data.folders import entries, files_near, find_images
from cilkit.data.names import natural_key, nfc
from cilkit.data.reading import Reading

_MOST_SLASHES = 8
_IN_A_PROJECT = re.compile(r"(.+)-!-\d+")
_SAMPLES = re.compile(r"(.+)-samples(?: ?\(\d+\))?(?:\.zip)?")  # a browser numbers its downloads


def is_project(folder: Path) -> bool:
    return any(_IN_A_PROJECT.fullmatch(image.stem) for image in files_near(folder, 0))


def labelled_photos(folder: Path, reading: Reading) -> dict[Path, str]:
    """Each photo's class. Empty if the folder is none of Teachable Machine's."""
    if is_project(folder):
        # A slash in a class's name makes a folder.
        images = sorted(files_near(folder, _MOST_SLASHES), key=lambda path: natural_key(str(path)))
        names = {image: image.relative_to(folder).with_suffix("").as_posix() for image in images}
        matches = {image: _IN_A_PROJECT.fullmatch(name) for image, name in names.items()}
        return {image: nfc(match[1]) if match else "" for image, match in matches.items()}

    parts = [entry for entry in entries(folder) if entry.is_dir() or is_zip(entry)]
    if not parts and folder.suffix == ".zip":
        parts = [folder]
    matches = {part: _SAMPLES.fullmatch(nfc(part.name)) for part in parts}
    if not all(matches.values()) or any(reading.vouches_for(nfc(part.name)) for part in parts):
        return {}
    return {
        image: match[1]
        for part, match in matches.items()
        if match and not (is_zip(part) and part.with_suffix("") in matches)  # unpacked beside it
        for image in find_images(open_zip(part) if is_zip(part) else part)
    }
