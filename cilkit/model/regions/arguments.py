"""What a caller may pass as scenes, and as photos to search."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cilkit.data.boxes import Scene
from cilkit.data.decoding import Source
from cilkit.data.folders import find_images
from cilkit.data.regions import Region, whole_pixels
from cilkit.data.samples import Box
from cilkit.errors import InputError
from cilkit.features.inputs import Inputs
from cilkit.model.arguments import Images, as_source, as_sources
from cilkit.model.embeddings import Embeddings
from cilkit.model.regions.lessons import SceneSample

if TYPE_CHECKING:
    from cilkit.model.model import Model

Scenes = Scene | Iterable[Scene]


def as_scenes(scenes: Scenes) -> list[Scene]:
    listed = list(scenes) if isinstance(scenes, Iterable) else [scenes]
    for scene in listed:
        if not isinstance(scene, Scene):
            raise TypeError(
                f"Cannot take an object of type {type(scene).__name__}. Give a Scene, or a list "
                "of them as api.read_scenes returns it."
            )
    return [replace(scene, photo=as_source(scene.photo)) for scene in listed]


def samples_of(
    scenes: Sequence[Scene], model: Model, labels: Sequence[str] | None = None
) -> list[SceneSample]:
    """`labels` are today's names for the objects of one scene after the other."""
    inputs = _checked([scene.photo for scene in scenes], model, skip_bad=False)
    names = iter(labels or [label for scene in scenes for label in scene.labels])
    samples = []
    for row, scene in enumerate(scenes):
        own: dict[Box, str] = {}
        for region in scene.regions:
            own.setdefault(region.box, next(names))
        ignored = [whole_pixels(marked.box) for marked in scene.ignored]
        digest = inputs.sample_at(row).digest
        samples.append(SceneSample(scene.photo, _name(scene.photo, row), digest, own, ignored))
    return samples


def photos_in(images: Images, model: Model, skip_bad: bool) -> list[tuple[str | int, Source]]:
    """Each photo that can be read, with its file's name or else its position."""
    sources = as_sources(images)
    photos: list[Source] = []
    for source in [sources] if isinstance(sources, Embeddings) else sources:
        if isinstance(source, Embeddings | Region):
            raise TypeError("Objects are found in whole photos, and not in embeddings or regions.")
        if isinstance(source, Path) and not source.exists() and not skip_bad:
            raise InputError(f"{source} does not exist. Give image files or folders.")
        photos += find_images(source) if isinstance(source, Path) and source.is_dir() else [source]
    return [
        (_name(photos[row], row), photos[row]) for row in _checked(photos, model, skip_bad).rows
    ]


def _checked(photos: Sequence[Source], model: Model, skip_bad: bool) -> Inputs:
    # As regions, since the warnings of a poor view of the whole photo do not hold for tiles.
    return model.read([Region(photo, (0, 0, 1, 1)) for photo in photos], skip_bad)


def _name(photo: Source, position: int) -> str | int:
    return str(photo) if isinstance(photo, Path) else position
