"""The finder as tensor files. docs/artifacts.md describes them.

Finding reads only the small one. Each group's sums have a file, which versions of a model share.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import asdict
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from cilkit.model.history.groups import SEALED, Claim, Vectors
from cilkit.model.history.scenes import SceneGroup, SceneHistory, Summed
from cilkit.model.regions.constants import FinderConstants
from cilkit.model.regions.finder import Finder, finder_of, remember
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content
from cilkit.storage.stored_file import StoredFile

FINDER = "finder"

# For sums that were loaded: their file, and their place in it. Unchanged ones are not read again.
_places: WeakKeyDictionary[Vectors, tuple[StoredFile, int, int]] = WeakKeyDictionary()


def is_finder_file(name: str) -> bool:
    return name == FINDER or name.startswith(f"{FINDER}-")


def contents(scenes: SceneHistory) -> dict[str, Content]:
    if not scenes.groups:
        return {}
    files: dict[str, Content] = {}
    listed = []
    ids = []
    for number, group in enumerate(scenes.groups, 1):
        parts = [group.scenes, *group.objects]
        listed.append([[part.claims, part.count, len(part.ids)] for part in parts])
        ids += [part.ids for part in parts]
        files[f"{FINDER}-{number}"] = _file_of([part.sums for part in parts])
    index = json.dumps({"constants": asdict(scenes.constants), "groups": listed})
    finder = finder_of(scenes)
    files[FINDER] = {
        "index": np.frombuffer(index.encode(), np.uint8),
        "hashes": np.concatenate(ids),
        **(vars(finder) if finder else {}),
    }
    return files


def files_in(artifact: Artifact) -> dict[str, StoredFile]:
    return {name: artifact.file(name) for name in artifact.tensor_files if is_finder_file(name)}


def read(files: dict[str, StoredFile], undoable: Collection[str]) -> SceneHistory:
    """Claims of other steps than the `undoable` ones are sealed, as after damage to a history."""
    if not files:
        return SceneHistory()
    arrays = files[FINDER].tensors()
    index = json.loads(arrays.pop("index").tobytes())
    lengths = [length for parts in index["groups"] for _, _, length in parts]
    ids = iter(np.split(arrays.pop("hashes"), np.cumsum(lengths)))

    def group_of(file: StoredFile, listed: list[Any]) -> SceneGroup:
        tensors = cache(file.tensors)

        def summed(place: int, claims: list[Any], count: int) -> Summed:
            sums = Vectors(lambda: tensors()[str(place)])
            _places[sums] = (file, place, len(listed))
            own = (Claim(step if step in undoable else SEALED, *rest) for step, *rest in claims)
            return Summed(tuple(dict.fromkeys(own)), count, next(ids), sums)

        scenes, *objects = (summed(place, *entry[:2]) for place, entry in enumerate(listed))
        return SceneGroup(scenes, tuple(objects))

    groups = [group_of(files[f"{FINDER}-{n}"], own) for n, own in enumerate(index["groups"], 1)]
    scenes = SceneHistory(groups, FinderConstants(**index["constants"]))
    remember(scenes, Finder(**arrays) if arrays else None)
    return scenes


def _file_of(parts: list[Vectors]) -> Content:
    if first := _places.get(parts[0]):
        file = first[0]
        if all(_places.get(sums) == (file, at, len(parts)) for at, sums in enumerate(parts)):
            return file
    return {str(place): sums.rows for place, sums in enumerate(parts)}
