"""A learnt photo that comes again with other boxes corrects the steps that brought it.

The model becomes the one that it would be if those steps had had today's boxes. A lesson speaks
only for the classes that it boxes, so the boxes of other classes stay.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from cilkit.data.regions import Region
from cilkit.data.samples import Box, Sample
from cilkit.errors import InputError, listing
from cilkit.model import corrections
from cilkit.model.history.groups import Claim
from cilkit.model.history.history import History
from cilkit.model.history.scenes import EVERY_CLASS, Claims, SceneGroup, SceneHistory
from cilkit.model.history.undone import PICKED_OUT, Photo
from cilkit.model.lessons import Lesson, Photos
from cilkit.model.recent import Recent
from cilkit.model.regions.describing import Describer
from cilkit.model.regions.lessons import SceneSample, parted, photo_of, summed
from cilkit.model.state import OPEN, State

log = logging.getLogger(__name__)

ReadRegions = Callable[[list[Region], list[str]], Photos]


@dataclass(frozen=True)
class SceneLesson(Lesson):
    """What became of the objects in some scenes."""

    redrawn: int = 0  # scenes whose earlier boxes were replaced


@dataclass(frozen=True)
class Redrawn:
    state: State
    scenes: int = 0
    added: int = 0  # boxes

    def counted_in(self, later: Lesson) -> SceneLesson:
        """The `later` lesson of the same scenes has found the added boxes learnt already."""
        learnt, skipped = later.learnt + self.added, later.skipped - self.added
        return SceneLesson(learnt, later.moved, skipped, later.left_out, self.scenes)


@dataclass(frozen=True)
class _Change:
    before: SceneSample
    after: SceneSample
    added: dict[int, Claims]  # by the region's id
    removed: set[int]


def with_redrawn(
    state: State,
    given: Sequence[SceneSample],
    complete: bool,
    describer: Describer,
    read: ReadRegions,
) -> Redrawn:
    history = state.history
    spoken_for = set(state.classes) if complete else set()
    spoken_for.update(label for scene in given for label in scene.labels.values())
    claims = (claim for objects in history.scenes.objects for claim in objects.claims)
    spoken_for.update(claim.label for claim in claims if claim.step == OPEN)
    by_photo = {photo_of(scene.id): scene for scene in given}
    given_ids = {scene.id for scene in given}

    groups: list[SceneGroup] = []
    changes: list[_Change] = []
    by_step: dict[str, list[int]] = defaultdict(list)
    for group in history.scenes.groups:
        others = [i for i in group.scenes.ids.tolist() if i not in given_ids]
        earlier = {i: by_photo[photo_of(i)] for i in others if photo_of(i) in by_photo}
        _check_outlines(history, group, earlier, spoken_for)
        possible = (
            _change(history, group, i, scene, spoken_for)
            for i, scene in earlier.items()
            if i in history.scenes.outlines
        )
        own = [change for change in possible if change]
        if not own:
            groups.append(group)
            continue
        groups += _corrected_groups(group, own, describer)
        changes += own
        for step in {claim.step for claim in group.scenes.claims}:
            by_step[step] += [change.after.id for change in own]
    if not changes:
        return Redrawn(state)

    outlines = history.scenes.outlines | {each.after.id: each.after.outline for each in changes}
    scenes = replace(history.scenes, groups=groups, outlines=outlines)
    state, history = _with_regions(state, replace(history, scenes=scenes), changes, read)
    added = {region for change in changes for region in change.added}
    names = dict.fromkeys(change.after.name for change in changes)
    log.warning(
        "The model had learnt %s with other boxes, and these replace them: %d go, and %d come. "
        "That corrects the steps that first brought those photos.",
        listing(names, 5),
        len({region for change in changes for region in change.removed}),
        len(added),
    )
    return Redrawn(corrections.redraw_scenes(state, history, by_step), len(names), len(added))


def photos_boxed_otherwise(one: SceneHistory, other: SceneHistory) -> set[int]:
    """Those in which one history has a box that the other denies."""
    return _denied(one, other) | _denied(other, one)


def _denied(own: SceneHistory, other: SceneHistory) -> set[int]:
    """An outline has no labels, so only a scene that speaks for all of its classes can deny it."""
    theirs = defaultdict(list)
    for scene, boxes, classes in _scenes_alone_in(other, own):
        theirs[photo_of(scene)].append((boxes, classes))
    return {
        photo_of(scene)
        for scene, boxes, classes in _scenes_alone_in(own, other)
        for their_boxes, their_classes in theirs[photo_of(scene)]
        if (EVERY_CLASS in their_classes or classes <= their_classes) and not boxes <= their_boxes
    }


def _scenes_alone_in(
    own: SceneHistory, other: SceneHistory
) -> Iterator[tuple[int, set[Box], set[str]]]:
    """Each scene that the other lacks, with its boxes and the classes that it speaks for."""
    alone = own.outlines.keys() - set(other.ids.tolist())
    for group in own.groups:
        classes = group.boxed
        for scene in alone.intersection(group.scenes.ids.tolist()):
            yield scene, set(own.outlines[scene].boxes), classes


def _check_outlines(
    history: History, group: SceneGroup, earlier: dict[int, SceneSample], spoken_for: set[str]
) -> None:
    lacking = [scene.name for i, scene in earlier.items() if i not in history.scenes.outlines]
    if lacking and not spoken_for.isdisjoint(group.boxed):
        raise InputError(
            f"The model has learnt {listing(lacking, 5)} with other boxes, and has not kept where "
            "those lay, so these cannot replace them. Undo their step first. Nothing was changed."
        )


def _change(
    history: History, group: SceneGroup, scene: int, given: SceneSample, spoken_for: Collection[str]
) -> _Change | None:
    """What becomes of the group's `scene`, whose photo is the `given` one's."""
    outline = history.scenes.outlines[scene]
    regions = {Sample(given.digest, box).id: box for box in outline.boxes}
    names = history.names_of(regions)
    labels = {box: names.get(region, EVERY_CLASS) for region, box in regions.items()}
    before = replace(given, labels=labels, ignored=outline.ignored)

    removed = {i for i, name in names.items() if name in spoken_for and i not in given.regions}
    new = [Photo(i, given.labels[box]) for i, box in given.regions.items() if i not in regions]
    undone = history.undone.steps_of(new)
    added = {
        photo.id: claims
        for photo in new
        if undone.get(photo) != PICKED_OUT and (claims := _claims_for(group, photo.label))
    }
    kept = (names.keys() - removed) | given.regions.keys()  # so not one that was forgotten too
    staying = {box: labels[box] for region, box in regions.items() if region in kept}
    come = {box: given.labels[box] for region, box in given.regions.items() if region in added}
    ignored = outline.ignored
    if (group.boxed - {EVERY_CLASS}).issubset(spoken_for):
        of_further_classes = [box for box in ignored if box in given.labels and box not in come]
        ignored = [*given.ignored, *of_further_classes]
    after = replace(given, labels=staying | come, ignored=ignored)
    return None if after.id == before.id else _Change(before, after, added, removed)


def _claims_for(group: SceneGroup, label: str) -> Claims:
    """Those of the steps that said where this class is in the group's scenes, if any did."""
    steps = [claim.step for claim in group.scenes.claims if claim.label in (label, EVERY_CLASS)]
    return tuple(Claim(step, label) for step in dict.fromkeys(steps))


def _corrected_groups(
    group: SceneGroup, changes: Sequence[_Change], describer: Describer
) -> list[SceneGroup]:
    claims = {region: own.claims for own in group.objects for region in own.ids.tolist()}
    claims |= {region: own for change in changes for region, own in change.added.items()}
    after = [change.after for change in changes]
    redrawn = summed(after, group.scenes.claims, lambda _, i: claims.get(i, ()), describer)
    if len(changes) == group.scenes.count:
        return [redrawn]
    rest, _ = parted(group, [change.before for change in changes], lambda *_: (), describer)
    return [rest, redrawn]


def _with_regions(
    state: State, history: History, changes: Sequence[_Change], read: ReadRegions
) -> tuple[State, History]:
    """The history with the head's share of the changes, and the state with the new features."""
    place = {step.record.id: at for at, step in enumerate(state.steps)}
    added: dict[int, Claims] = {}
    for region, own in (entry for change in changes for entry in change.added.items()):
        both = dict.fromkeys(added.get(region, ()) + own)  # a photo may be in several scenes
        added[region] = tuple(sorted(both, key=lambda claim: place.get(claim.step, len(place))))
    removed = {region for change in changes for region in change.removed}
    needed = {
        region: (Region(scene.photo, box), scene.labels[box])
        for change in changes
        for scene in (change.before, change.after)
        for region, box in scene.regions.items()
        if region in added or region in removed
    }
    if not needed:
        return state, history
    photos = read([region for region, _ in needed.values()], [n for _, n in needed.values()])
    features = photos.features_of(needed)
    history = history.with_claims(added, features).without_photos(removed, features)
    path_of = dict(zip(needed, photos.paths, strict=True))
    new = Recent.of(list(added), features(list(added))[0], [path_of[i] for i in added], None, False)
    return replace(state, recent=Recent.joined([state.recent, new])), history
