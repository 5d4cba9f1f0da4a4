"""The finder as tensor files. docs/artifacts.md describes them.

Finding reads only the small one. Each group's sums have a file, which versions of a model share.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from cilkit.model.history.groups import SEALED, Claim, Vectors
from cilkit.model.history.scenes import Outline, SceneGroup, SceneHistory, Summed
from cilkit.model.regions.constants import FinderConstants
from cilkit.model.regions.finder import Finder, finder_of, remember
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content
from cilkit.storage.stored_file import StoredFile

FINDER = "finder"

Arrays = dict[str, np.ndarray]


class _StoredSums(Vectors):
    """They are read each time, so that memory does not grow with the number of steps."""

    def __init__(
        self, read: Callable[[StoredFile], Arrays], file: StoredFile, place: int, parts: int
    ) -> None:
        super().__init__(lambda: read(file)[str(place)])
        self.file = file
        self.place = (file.sha256, place, parts)

    @property
    def rows(self) -> np.ndarray:
        return self._read()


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
    outlines = {i: scenes.outlines[i] for i in scenes.ids.tolist() if i in scenes.outlines}
    constants = asdict(scenes.constants)
    index = json.dumps({"constants": constants, "groups": listed, "outlines": outlines})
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
    latest = lru_cache(maxsize=1)(StoredFile.tensors)

    def group_of(file: StoredFile, listed: list[Any]) -> SceneGroup:
        is_sealed = listed[0][0][0][0] not in undoable  # the step of the scenes' first claim

        def summed(place: int, claims: list[Any], count: int) -> Summed:
            sums = _StoredSums(latest, file, place, len(listed))
            own = (Claim(step if step in undoable else SEALED, *rest) for step, *rest in claims)
            return Summed(
                tuple(dict.fromkeys(own)), count, next(ids)[: 0 if is_sealed else None], sums
            )

        scenes, *objects = (summed(place, *entry[:2]) for place, entry in enumerate(listed))
        return SceneGroup(scenes, tuple(objects))

    groups = [group_of(files[f"{FINDER}-{n}"], own) for n, own in enumerate(index["groups"], 1)]
    outlines = {
        int(scene): Outline(list(map(tuple, boxes)), list(map(tuple, ignored)))
        for scene, (boxes, ignored) in index.get("outlines", {}).items()
    }
    scenes = SceneHistory(groups, FinderConstants(**index["constants"]), outlines)
    remember(scenes, Finder(**arrays) if arrays else None)
    return scenes


def _file_of(parts: list[Vectors]) -> Content:
    """The one that they were loaded from, if they are still all of it."""
    if isinstance(first := parts[0], _StoredSums):
        places = [sums.place for sums in parts if isinstance(sums, _StoredSums)]
        if places == [(first.file.sha256, place, len(parts)) for place in range(len(parts))]:
            return first.file
    return {str(place): sums.rows for place, sums in enumerate(parts)}
