"""Earlier formats, brought up to today's as they are read. No other module knows of them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from cilkit.storage.files import digest
from cilkit.storage.steps import StepRecord

if TYPE_CHECKING:  # `cilkit inspect` starts without NumPy
    import numpy as np

    from cilkit.storage.manifest import Manifest
    from cilkit.storage.stored_file import StoredFile

# Format 3 stored no constants. Its cosine heads had these.
_FIRST_CONSTANTS = {
    "version": 1,
    "fine_ridge": 0.15,
    "noise_power": 0.0,
    "coarse_ridge": 2.0,
    "ridge_floor": 0.01,
    "detail_doubt": 0.3,
    "rival_share": 0.5,
    "picture_level": 0.45,
    "lone_picture_discount": 0.19,
    "largest_picture_gain": 2.0,
    "words_gain": 4.0,
    "words_level": 0.32,
    "high_cosine": 0.0,
    "off_span_weight": 0.1,
    "usual_temperature": 0.03,
}
_FULL_FILE = 2**20  # format 3 began a new file of vectors after this many numbers


def upgraded_manifest(stored: Mapping[str, Any], manifest_digest: str) -> dict[str, Any]:
    """Add the keys whose absence means something other than their default."""
    upgraded = dict(stored)
    upgraded.setdefault("split_columns_read", False)
    if "data" in stored and "counted" not in stored:
        upgraded["counted"] = list(stored["fingerprints"])
        if stored["edited"]:  # an edit erased the fingerprints, so the models' hashes stand in
            relatives = [manifest_digest, *(parent["sha256"] for parent in stored["parents"])]
            upgraded["counted"] += [relative[:10] for relative in relatives]
    if "head" not in stored:
        return upgraded
    if stored["format_version"] == 1:
        upgraded["sound_scatter"] = not stored["edited"]
        if stored["head"]["name"] == "slda":
            upgraded["head"] = {"shrinkage": "oas", **stored["head"]}  # there was no other
    if "step_records" not in stored:
        upgraded["step_records"] = list(map(asdict, _step_records(upgraded, manifest_digest)))
    if "constants" not in stored and stored["head"]["name"] in ("cosine", "imported"):
        upgraded["constants"] = _FIRST_CONSTANTS
    return upgraded


def _step_records(stored: Mapping[str, Any], manifest_digest: str) -> list[StepRecord]:
    """What a manifest of format 1 or 2 lets us say of its steps for certain."""
    count = len(stored["steps"])
    sources = stored.get("sources", [])
    counted = stored.get("counted", [])
    # Merges, edits and keep-exemplars break the order of these lists.
    is_in_step = len(counted) == count and not stored.get("edited")
    is_in_step &= all(step["method"] != "merge" for step in stored["steps"])
    records = []
    for position in range(count):
        source = None
        if len(sources) == 1:
            source = sources[0]
        elif is_in_step and len(sources) == count:
            source = sources[position]
        past = counted[: position + 1] if is_in_step else [manifest_digest, position]
        records.append(StepRecord(position + 1, [digest(past)], source=source))
    if stored["stage"] == "slda-stream":
        images = stored["metrics"].get("images")
        records[-1] = replace(records[-1], source=stored["data"], images=images)
    return records


def upgraded_history_index(
    files: Mapping[str, StoredFile], manifest: Manifest
) -> dict[str, np.ndarray]:
    """Format 3 had a *part* for all that cannot be undone, and then one for each step that can.

    A part's vectors were its pooled rows, and then each group's mean and spread.
    """
    import numpy as np

    index = files["history"].tensors()
    if "parts" not in index:
        return index
    assert manifest.model is not None
    steps = ["", *(step.record.id for step in manifest.steps if step.record.undoable)]
    width = manifest.model.width if steps[1:] else 0
    if "history-1" in files:
        width = files["history-1"].tensors()["vectors"].shape[1]
    old_groups = iter(index["groups"].tolist())
    old_words = iter(index["described"].tolist())
    groups, claim_table, described = [], [], []
    pools: dict[str, list[int]] = {}
    file, row = 1, 0
    for step, (group_count, pooled_rows, word_count, removed) in enumerate(index["parts"].tolist()):
        pool = len(pools) if pooled_rows else -1
        if pooled_rows:
            pools[steps[step]] = [removed, file, row, pooled_rows]
            row += pooled_rows
        for label, count, spread_rows, known in islice(old_groups, group_count):
            groups.append([label, count, 1, known, False, pool, file, row, 1 + spread_rows])
            claim_table.append([step, label, False])
            row += 1 + spread_rows
        described += [[step, label, False] for label in islice(old_words, word_count)]
        if row * width >= _FULL_FILE:
            file, row = file + 1, 0
    names = {
        "width": width,
        "steps": steps,
        "labels": manifest.classes,
        "pools": list(pools),
        "repeats": [],
    }
    return {
        "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
        "groups": np.array(groups, np.int64).reshape(-1, 9),
        "photos": index["photos"],
        "claims": np.arange(len(groups)),
        "claim_table": np.array(claim_table + described, np.int64),
        "pools": np.array(list(pools.values()), np.int64),
        "described": len(groups) + np.arange(len(described)),
        "words": index["words"],
        "undone_photos": np.zeros((0, 3), np.int64),
    }
