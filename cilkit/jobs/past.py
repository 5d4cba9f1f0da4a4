"""What a model's past means for photos that come now: former names, and photos that it knows."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from cilkit.data.catalog import Catalog
from cilkit.data.decoding import why_unreadable
from cilkit.data.photo_ids import NO_ID, ids_in
from cilkit.errors import listing
from cilkit.model.history.contributions import Photo
from cilkit.model.history.history import History
from cilkit.papers.heads.base import Head
from cilkit.storage.artifact import Artifact
from cilkit.storage.inheritance import names_today

log = logging.getLogger(__name__)
_SHOWN = 5


class NothingNewError(Exception):
    """The model has learnt every one of the photos."""


def photos_in(catalog: Catalog) -> list[Photo]:
    return list(map(Photo, ids_in(catalog), catalog.names()))


@dataclass(frozen=True)
class Past:
    model: Artifact | None
    history: History | None
    goes_on: bool = True  # whether the result keeps a history

    def history_to_extend(self, head: Head, classes: list[str]) -> History | None:
        """What the next step's contribution joins. `head` is the model's before that step."""
        if not self.goes_on:
            return None
        return self.history or History.starting_from(head, classes)

    def renamed(self, catalog: Catalog, classes: list[str]) -> tuple[Catalog, list[str]]:
        """The catalog and its chosen classes, with today's name for each that had another."""
        if self.model is None:
            return catalog, classes
        new_names = names_today(self.model.data, self.model.classes, classes)
        for old, new in new_names.items():
            log.info("%r was renamed or joined, so its photos go to %r.", old, new)
        classes = list(dict.fromkeys(new_names.get(name, name) for name in classes))
        return catalog.renamed(new_names), classes

    def new_photos(self, catalog: Catalog, skip_bad: bool) -> Catalog:
        """Without the photos that the model has learnt, and with each file once in its class.

        Five copies of a picture would pass for five photos, and be scored as a well-known class.
        """
        learnt = self.history.labels_by_photo() if self.history else {}
        seen = set()
        new = []
        copies = []
        conflicts = []
        photos = zip(ids_in(catalog), catalog.names(), catalog.origins(), strict=True)
        for position, (photo_id, name, origin) in enumerate(photos):
            if photo_id in learnt:
                if name not in learnt[photo_id]:
                    conflicts.append(f"{origin}: in {name!r}, learnt as {learnt[photo_id][0]!r}")
            elif photo_id != NO_ID and (photo_id, name) in seen:
                copies.append(origin)
            else:
                seen.add((photo_id, name))
                new.append(position)

        if known := len(catalog.rows) - len(new) - len(copies):
            log.info("Skipping %d that the model has learnt already. New: %d.", known, len(new))
        if conflicts:
            _warn_of_conflicts(conflicts)
        if copies:
            log.warning("Leaving out exact copies of others of their class: %s.", listing(copies))
        catalog = replace(catalog, rows=catalog.rows[new])
        if skip_bad and known and self.model:
            catalog = _without_unreadable(catalog, self.model.classes)
        if not len(catalog.rows):
            raise NothingNewError
        return catalog

    def warn_of_repeats(self, source: str, catalog: Catalog) -> None:
        """A folder that has grown may hold photos which the model cannot recognise."""
        model = self.model
        if model is None or self.history or source not in model.data.sources:
            return
        is_exact_repeat = catalog.fingerprint() in model.data.fingerprints  # the stages say so
        if set(model.classes).intersection(catalog.present()) and not is_exact_repeat:
            log.warning(
                "%s has learnt from data called %r before, and has no history to know those photos "
                "by. Any that are still there will count twice.",
                model.path,
                source,
            )


def _without_unreadable(catalog: Catalog, known_classes: list[str]) -> Catalog:
    """Without the known classes whose only new files are unreadable.

    Such a file is new every night, and the check would refuse a class that has no other.
    """
    if isinstance(catalog.samples, np.ndarray):
        return catalog
    paths_by_class = defaultdict(list)
    for name, path in zip(catalog.names(), catalog.paths(), strict=True):
        paths_by_class[name].append(path)
    skipped: dict[str, str] = {}
    for name in sorted(set(known_classes).intersection(paths_by_class)):
        if all(map(why_unreadable, paths_by_class[name])):
            skipped |= {str(path): str(why_unreadable(path)) for path in paths_by_class[name]}
    if skipped:
        log.warning("Skipping %d unreadable files: %s.", len(skipped), listing(skipped))
    others = [at for at, path in enumerate(catalog.paths()) if str(path) not in skipped]
    return replace(catalog, rows=catalog.rows[others], skipped=catalog.skipped | skipped)


def _warn_of_conflicts(lines: list[str]) -> None:
    shown = lines[:_SHOWN]
    if len(lines) > _SHOWN:
        shown.append(f"and {len(lines) - _SHOWN} more")
    heading = (
        "The model has learnt these photos under another label, which they keep. To change that, "
        "use cilkit undo:"
    )
    log.warning("%s", "\n  ".join([heading, *shown]))
