"""A history that has lost a file. The head still holds what was in it, but only as a total."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cilkit.model.head import Head
from cilkit.model.history import files
from cilkit.model.history.files import StoredHistory
from cilkit.model.history.groups import SEALED, Claim, Group
from cilkit.model.history.history import History, sealed_groups
from cilkit.storage.artifact import Artifact
from cilkit.storage.steps import Step, sealed

log = logging.getLogger(__name__)


def steps_of(model: Artifact) -> list[Step]:
    """Its steps, of which each says truly whether it can still be undone."""
    steps = model.model.steps
    if not model.lost:
        return steps
    lost: Collection[str] = [step.record.id for step in steps]
    if model.has(files.INDEX):
        lost = _steps_of(_lost_groups(files.read(files.files_in(model), model.manifest)))
    numbers = [s.record.number for s in steps if s.record.undoable and s.record.id in lost]
    log.warning(
        "%s has lost its file %s. It answers as before, but these steps can no longer be undone: "
        "%s. To mend that, restore the file from a copy.",
        model.path,
        ", ".join(f"{name}.safetensors" for name in sorted(model.lost)),
        ", ".join(map(str, numbers)) or "none",
    )
    return [sealed(step) if step.record.id in lost else step for step in steps]


def repaired(stored: StoredHistory, head: Head, classes: Sequence[str]) -> History:
    """What was lost is the head's total less all that is left. It still knows its photos."""
    history = stored.history
    if not stored.lost:
        return history
    if not history.width:
        return history.photos_alone()
    lost = _lost_groups(stored)
    left = history.with_groups([group for group in history.groups if group not in lost])
    assert head.statistics is not None
    remainder = head.statistics.minus(left.parts(left.groups, left.pools, classes))
    ids = defaultdict(list)
    for group in lost:
        ids[group.label].append(group.ids)
    by_class = {name: np.concatenate(parts) for name, parts in ids.items()}
    groups, pools = sealed_groups(remainder, head.views, classes, by_class)
    steps = _steps_of(lost)

    def sealing(claim: Claim) -> Claim:
        return claim._replace(step=SEALED) if claim.step in steps else claim

    left = left.with_each_claim(sealing)
    return replace(left, groups=[*groups, *left.groups], pools={**left.pools, **pools})


def _lost_groups(stored: StoredHistory) -> set[Group]:
    """With all that share a pool with a lost one, and those whose pool a repair replaces."""
    history = stored.history
    pools = {key for key, pool in history.pools.items() if pool.spread in stored.lost}
    pools |= {group.pool or SEALED for group in history.groups if group.vectors in stored.lost}
    return {g for g in history.groups if g.vectors in stored.lost or g.pool in {SEALED, *pools}}


def _steps_of(groups: Collection[Group]) -> set[str]:
    return {claim.step for group in groups for claim in group.claims}
