"""Adding scenes to the open step, and taking them out. The head learns their regions as ever."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from cilkit.data.decoding import Source
from cilkit.data.regions import Region
from cilkit.data.samples import Box, Sample
from cilkit.errors import InputError, listing
from cilkit.model import corrections, lessons
from cilkit.model.history.groups import Claim
from cilkit.model.history.scenes import (
    EVERY_CLASS,
    Claims,
    Outline,
    SceneGroup,
    SceneHistory,
    Summed,
)
from cilkit.model.history.undone import PICKED_OUT, Photo
from cilkit.model.regions.describing import Describer
from cilkit.model.regions.sums import Summer
from cilkit.model.state import OPEN, State
from cilkit.progress import track
from cilkit.storage.files import digest

log = logging.getLogger(__name__)

_BOX_BITS = 20  # a scene's id is its photo's, with a hash of its boxes in the lowest bits


@dataclass(frozen=True)
class SceneSample:
    """A scene as a model knows it again: by its photo's hash and its boxes, not their labels."""

    photo: Source
    name: str | int
    digest: str
    labels: Mapping[Box, str]
    ignored: Sequence[Box]

    @cached_property
    def id(self) -> int:
        boxes = int(digest(sorted(self.labels), sorted(self.ignored)), 16)
        return Sample(self.digest).id >> _BOX_BITS << _BOX_BITS | boxes % 2**_BOX_BITS

    @cached_property
    def regions(self) -> dict[int, Box]:
        return {Sample(self.digest, box).id: box for box in self.labels}

    @property
    def outline(self) -> Outline:
        return Outline(sorted(self.labels), sorted(self.ignored))


def photo_of(scene_id: int) -> int:
    """What the ids of one photo's scenes share."""
    return scene_id >> _BOX_BITS


def has_photos(history: SceneHistory, ids: Sequence[int]) -> list[bool]:
    """The ids are of scenes or of whole photos."""
    photos = set(map(photo_of, history.ids.tolist()))
    return [photo_of(own) in photos for own in ids]


def teach(
    state: State, given: Sequence[SceneSample], describer: Describer, complete: bool, relearn: bool
) -> State:
    """The state must have learnt their regions. One that it has left out counts as background."""
    history = state.history
    learnt = set(history.names_of([region for scene in given for region in scene.regions]))
    marks = [Photo(scene.id, EVERY_CLASS) for scene in given]
    picked_out = {} if relearn else history.undone.steps_of(marks)
    scenes = {
        scene.id: scene
        for scene, mark in zip(given, marks, strict=True)
        if not learnt.isdisjoint(scene.regions) or not (scene.regions or mark in picked_out)
    }
    has_boxes = any(scene.regions for scene in given)
    is_new = scenes.keys() - set(history.scenes.ids.tolist())
    if (has_boxes and not learnt) or not (is_new or state.has_open_step):
        return state

    def claim_on(scene: SceneSample, region: int) -> Claims:
        return (Claim(OPEN, scene.labels[scene.regions[region]]),) if region in learnt else ()

    boxed = {own.label for own in history.scenes.objects} if complete else set()
    brought = tuple(Claim(OPEN, label) for label in [EVERY_CLASS, *sorted(boxed)])
    groups = []
    for group in history.scenes.groups:
        if own := [scenes.pop(i) for i in group.scenes.ids.tolist() if i in scenes]:
            groups += _claimed_again(group, own, brought, claim_on, describer)
        else:
            groups.append(group)
    if scenes:
        groups.append(summed(list(scenes.values()), brought, claim_on, describer))
    outlines = history.scenes.outlines | {scene.id: scene.outline for scene in given}
    after = replace(history.scenes, groups=_claimed_for_all_classes(groups), outlines=outlines)
    undone = history.undone.minus([mark for mark in marks if mark.id in scenes])
    history = replace(history, scenes=after.tidied(history.ids), undone=undone)
    return lessons.with_scenes(state, history, 0 if has_boxes else sum(scenes))


def forget(state: State, given: Sequence[SceneSample], describer: Describer) -> State:
    """Without these scenes' share of the finder. Their regions are still in the head."""
    before = state.history.scenes
    scenes = {scene.id: scene for scene in given}
    groups = []
    changed: dict[str, list[int]] = defaultdict(list)
    for group in before.groups:
        if own := [scenes[i] for i in group.scenes.ids.tolist() if i in scenes]:
            for step in {claim.step for claim in group.scenes.claims}:
                changed[step] += [scene.id for scene in own]
        if not own:
            groups.append(group)
        elif len(own) < group.scenes.count:
            groups.append(parted(group, own, lambda *_: (), describer)[0])
    known = set(before.ids.tolist())
    if never := [scene.name for scene in given if not scene.regions and scene.id not in known]:
        raise InputError(
            f"The model never learnt {listing(never, 5)} as a scene with no box. Give only the "
            "very photos and boxes that it learnt. Nothing was changed."
        )
    after = replace(before, groups=groups)
    stays = has_photos(after, [scene.id for scene in given])
    if staying := [scene.name for scene in compress(given, stays)]:
        log.warning(
            "The model has also learnt %s with other boxes, so the finder's sums still hold those "
            "photos. To take them out, give those boxes too, or undo their step.",
            listing(staying, 5),
        )
    marks = [Photo(scene, EVERY_CLASS) for scene in known.intersection(scenes)]
    undone = state.history.undone.plus(marks, PICKED_OUT)
    history = replace(state.history, scenes=after, undone=undone)
    return corrections.forget_scenes(state, history, changed) if changed else state


def with_regions_changed(
    state: State,
    claims: Mapping[int, Claim | None],
    given: lessons.Photos,
    describer: Callable[[], Describer],
) -> State:
    """Where these regions are objects in scenes, each gains its claim, or with None is gone."""

    def changed(objects: Summed) -> list[Summed]:
        by_claim = defaultdict(list)
        for region in objects.ids.tolist():
            if region in claims:
                by_claim[claims[region]].append(region)
        parts = []
        for claim, ids in by_claim.items():
            part = objects
            if len(ids) < objects.count:
                part = _of_regions(objects.claims, ids, given.regions, describer())
            objects = objects.without(part)
            parts += [part.with_claims([*part.claims, claim])] if claim else []
        return [part for part in [objects, *parts] if part.count]

    before = state.history.scenes
    if not any(np.isin(objects.ids, list(claims)).any() for objects in before.objects):
        return state
    groups = [
        SceneGroup(group.scenes, tuple(part for own in group.objects for part in changed(own)))
        for group in before.groups
    ]
    return replace(state, past=replace(state.history, scenes=replace(before, groups=groups)))


ClaimOn = Callable[[SceneSample, int], Claims]  # those that a lesson adds to a scene's region


def _claimed_again(
    group: SceneGroup,
    scenes: Sequence[SceneSample],
    brought: Claims,
    claim_on: ClaimOn,
    describer: Describer,
) -> list[SceneGroup]:
    """The photos are read only if the group does not change as a whole."""
    claims = {region: claim_on(scene, region) for scene in scenes for region in scene.regions}
    further = [{claims.get(region) for region in own.ids.tolist()} for own in group.objects]
    held = {region for own in group.objects for region in own.ids.tolist()}
    is_whole = len(scenes) == group.scenes.count and all(len(each) == 1 for each in further)
    if is_whole and held.issuperset(region for region, own in claims.items() if own):
        objects = tuple(
            own.with_claims(own.claims + (each.pop() or ()))
            for own, each in zip(group.objects, further, strict=True)
        )
        parts = [replace(group, objects=objects)]
    else:
        parts = list(parted(group, scenes, claim_on, describer))
    parts[-1] = replace(
        parts[-1], scenes=parts[-1].scenes.with_claims(group.scenes.claims + brought)
    )
    return [part for part in parts if part.scenes.count]


def parted(
    group: SceneGroup, scenes: Sequence[SceneSample], claim_on: ClaimOn, describer: Describer
) -> tuple[SceneGroup, SceneGroup]:
    """The rest of the group, and these of its scenes."""
    before = {region: own.claims for own in group.objects for region in own.ids.tolist()}

    def claims(scene: SceneSample, region: int) -> Claims:
        return before.get(region, ()) + claim_on(scene, region)

    taken = summed(scenes, group.scenes.claims, claims, describer, before.get)
    held = tuple(own for own in taken.objects if own.ids[0] in before)
    rest = group.without(replace(taken, objects=held))
    assert rest is not None
    return rest, taken


def summed(
    scenes: Sequence[SceneSample],
    claims: Claims,
    claim_on: ClaimOn,
    describer: Describer,
    kind_of: Callable[[int], Hashable] = lambda _: None,
) -> SceneGroup:
    """Regions with the same claims and of the same kind share their sums."""
    summer: Summer[tuple[Claims, Hashable]] = Summer(describer)
    ids = defaultdict(list)
    with track("Learning where objects are", len(scenes)) as advance:
        for scene in sorted(scenes, key=lambda scene: scene.id):  # so that rounding has no order
            keys = {}
            for region, box in sorted(scene.regions.items()):
                if own := tuple(dict.fromkeys(claim_on(scene, region))):
                    keys[box] = (own, kind_of(region))
                    ids[keys[box]].append(region)
            summer.add_scene(scene.photo, list(scene.labels), scene.ignored, keys)
            advance(1)
    objects = tuple(Summed.of(key[0], own, summer.of_objects(key)) for key, own in ids.items())
    return SceneGroup(Summed.of(claims, [s.id for s in scenes], summer.of_scenes()), objects)


def _of_regions(
    claims: Claims, ids: Sequence[int], regions: Mapping[int, Region], describer: Describer
) -> Summed:
    if not regions.keys() >= set(ids):
        raise InputError(
            "Some of these are objects in scenes, which only their photos can take out of the "
            "finder. Give each as a Region, and not as embeddings. Nothing was changed."
        )
    summer: Summer[None] = Summer(describer)
    for region in map(regions.__getitem__, ids):
        summer.add_object(region.photo, region.box, None)
    return Summed.of(claims, ids, summer.of_objects(None))


def _claimed_for_all_classes(groups: Sequence[SceneGroup]) -> list[SceneGroup]:
    """Each of the open step's scenes counts as boxed for every class that any of them has."""
    own = [group for group in groups if any(c.step == OPEN for c in group.scenes.claims)]
    labels = {c.label for g in own for o in g.objects for c in o.claims if c.step == OPEN}
    labels |= {c.label for g in own for c in g.scenes.claims if c.step == OPEN} - {EVERY_CLASS}
    claims = [Claim(OPEN, label) for label in sorted(labels) or [EVERY_CLASS]]

    def claimed(group: SceneGroup) -> SceneGroup:
        earlier = [claim for claim in group.scenes.claims if claim.step != OPEN]
        return replace(group, scenes=group.scenes.with_claims([*earlier, *claims]))

    return [claimed(group) if group in own else group for group in groups]
