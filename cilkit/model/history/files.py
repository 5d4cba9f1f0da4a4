"""A history as tensor files. docs/artifacts.md describes them.

The vectors lie in files of their own, without any label. A save keeps each file whose vectors are
all still in use, so it writes little, and versions of a model share the others.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial

import numpy as np

from cilkit.model.history import counterexamples
from cilkit.model.history.groups import Claim, Group, Pool, Vectors
from cilkit.model.history.history import History
from cilkit.model.history.undone import Undone
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content
from cilkit.storage.manifest import Manifest
from cilkit.storage.migration import upgraded_history_index
from cilkit.storage.steps import StepRecord
from cilkit.storage.stored_file import StoredFile

INDEX = "history"
_SMALL_FILE = 2**18  # in bytes
_LARGE_FILE = 2**28


def is_history_file(name: str) -> bool:
    return name == INDEX or name.startswith(f"{INDEX}-")


def files_in(artifact: Artifact) -> dict[str, StoredFile]:
    """The history's files that are whole."""
    return {name: artifact.file(name) for name in artifact.tensor_files if is_history_file(name)}


@dataclass(frozen=True)
class VectorFile:
    content: Content
    size: int
    rows: Mapping[Vectors, tuple[int, int]]  # the first and the count, of each that it holds


@dataclass(frozen=True)
class StoredHistory:
    history: History
    files: list[VectorFile]
    lost: set[Vectors]  # those whose file is missing or damaged


def read(files: Mapping[str, StoredFile], manifest: Manifest) -> StoredHistory:
    """No file of vectors is read before its vectors are needed."""
    index = upgraded_history_index(files, manifest)
    names = json.loads(index["names"].tobytes())
    rows_by_file: dict[int, dict[Vectors, tuple[int, int]]] = {}

    @cache
    def file_rows(number: int) -> np.ndarray:
        return files[f"{INDEX}-{number}"].tensors()["vectors"]

    @cache
    def first_rows(number: int) -> dict[int, np.ndarray]:
        rows = files[f"{INDEX}-{number}"].tensors()["vectors"]
        return {at: rows[at].copy() for at, count in rows_by_file[number].values() if count}

    def vectors_at(number: int, first: int, count: int) -> Vectors:
        vectors = Vectors(
            lambda: file_rows(number)[first : first + count], lambda: first_rows(number)[first]
        )
        rows_by_file.setdefault(number, {})[vectors] = (first, count)
        return vectors

    guesses = set(names.get("guesses", ()))
    table = [
        Claim(names["steps"][step], names["labels"][label], bool(moves), row in guesses)
        for row, (step, label, moves) in enumerate(index["claim_table"].tolist())
    ]
    ids = np.split(index["photos"], index["groups"][:, 3].cumsum())
    claims = np.split(index["claims"], index["groups"][:, 2].cumsum())
    groups = [
        Group(
            claims=tuple(map(table.__getitem__, own_claims.tolist())),
            count=count,
            ids=own_ids,
            vectors=vectors_at(*place),
            has_view=bool(has_view),
            pool=None if pool < 0 else names["pools"][pool],
        )
        for (_, count, _, _, has_view, pool, *place), own_ids, own_claims in zip(
            index["groups"].tolist(), ids, claims, strict=False
        )
    ]
    pools = {
        key: Pool(vectors_at(*place), removed_freedom)
        for key, (removed_freedom, *place) in zip(
            names["pools"], index["pools"].tolist(), strict=True
        )
    }
    words: dict[str, dict[str, np.ndarray]] = {}
    for claim, row in zip(index["described"].tolist(), index["words"], strict=True):
        words.setdefault(table[claim].step, {})[table[claim].label] = row
    repeats = {record["marks"][0]: StepRecord(**record) for record in names["repeats"]}
    history = History(names["width"], groups, pools, words, repeats, Undone(index["undone_photos"]))
    history = replace(history, counterexamples=counterexamples.stored_in(index, manifest.classes))

    stored = StoredHistory(history, [], set())
    for number, rows in sorted(rows_by_file.items()):
        if file := files.get(f"{INDEX}-{number}"):
            stored.files.append(VectorFile(file, file.size, rows))
        else:
            stored.lost.update(rows)
    return stored


def laid_out(history: History, earlier: Sequence[VectorFile]) -> list[VectorFile]:
    """The files to store its vectors in, of which some may be `earlier` ones."""
    in_use = dict.fromkeys(
        [*(pool.spread for pool in history.pools.values()), *(g.vectors for g in history.groups)]
    )
    kept = [file for file in earlier if in_use.keys() >= file.rows.keys()]
    placed = {vectors for file in kept for vectors in file.rows}
    size = sum(vectors.rows.nbytes for vectors in in_use if vectors not in placed)
    # Each file stays at least twice as large as the next, so that there are few of them.
    while size and kept and kept[-1].size < min(max(2 * size, _SMALL_FILE), _LARGE_FILE // 2):
        size += kept[-1].size
        placed.difference_update(kept.pop().rows)

    batches: list[list[Vectors]] = []
    filled = _LARGE_FILE
    for vectors in in_use:
        if vectors not in placed:
            if filled >= _LARGE_FILE:
                batches.append([])
                filled = 0
            batches[-1].append(vectors)
            filled += vectors.rows.nbytes
    return [*kept, *map(_file_of, batches)]


def _file_of(batch: Sequence[Vectors]) -> VectorFile:
    counts = [len(vectors.rows) for vectors in batch]
    firsts = np.cumsum([0, *counts]).tolist()
    rows = np.concatenate([vectors.rows for vectors in batch])
    places = zip(firsts, counts, strict=False)
    return VectorFile({"vectors": rows}, rows.nbytes, dict(zip(batch, places, strict=True)))


def contents(
    history: History, vector_files: Sequence[VectorFile], classes: Sequence[str]
) -> dict[str, Content]:
    """The index and the files of vectors, by their names."""
    place = {
        vectors: (number, *rows)
        for number, file in enumerate(vector_files, 1)
        for vectors, rows in file.rows.items()
    }
    table: dict[Claim, int] = {}
    claims = [table.setdefault(c, len(table)) for group in history.groups for c in group.claims]
    words = {
        table.setdefault(Claim(step, name), len(table)): row
        for step, rows in history.words.items()
        for name, row in rows.items()
    }
    steps = _numbered([claim.step for claim in table])
    labels = _numbered([claim.label for claim in table])
    pools = _numbered(list(history.pools))
    names = {
        "width": history.width,
        "steps": list(steps),
        "labels": list(labels),
        "pools": list(pools),
        "repeats": [asdict(record) for step, record in history.repeats.items() if step in steps],
    }
    if guesses := [row for claim, row in table.items() if claim.is_guess]:
        names["guesses"] = guesses
    integers = partial(np.array, dtype=np.int64)
    label_of = _numbered(classes)
    groups = [
        [
            label_of[g.label],
            g.count,
            len(g.claims),
            len(g.ids),
            g.has_view,
            pools.get(g.pool, -1),
            *place[g.vectors],
        ]
        for g in history.groups
    ]
    index = {
        "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
        "groups": integers(groups).reshape(-1, 9),
        "photos": history.ids,
        "claims": np.array(claims, np.int32),
        "claim_table": integers([[steps[c.step], labels[c.label], c.moves] for c in table]),
        "pools": integers([[p.removed_freedom, *place[p.spread]] for p in history.pools.values()]),
        "described": integers(list(words)),
        "words": np.array(list(words.values()), np.float32),
        "undone_photos": history.undone.rows,
        **counterexamples.arrays_of(history.counterexamples, classes),
    }
    numbered = {f"{INDEX}-{number}": file.content for number, file in enumerate(vector_files, 1)}
    return {INDEX: index, **numbered}


def _numbered(names: Sequence[str]) -> dict[str | None, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}
