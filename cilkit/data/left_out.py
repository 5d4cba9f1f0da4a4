"""Files that are passed over, as no photos of any class. Each kind is counted on stderr."""

import logging
from collections.abc import Iterable, Sequence

from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
Skipped = dict[str, str]  # the cause for each file


def as_unlabelled(source: object, photos: Sequence[object], names: Iterable[str]) -> Skipped:
    """`names` are the words that stood for "no label", if any did."""
    if photos:
        count = "1 photo" if len(photos) == 1 else f"{len(photos)} photos"
        log.warning("Left out of %s, as having no label: %s.%s", source, count, _remedy(names))
    return dict.fromkeys(map(str, photos), "no label")


def nothing_is_labelled(source: object, names: Iterable[str]) -> InputError:
    return InputError(f"No photo in {source} has a label. Give each its class.{_remedy(names)}")


def _remedy(names: Iterable[str]) -> str:
    words = listing(sorted(set(names)), 3)
    return words and f" If {words} is a real class, give its name as --real-class."


def as_masks(source: object, masks: Sequence[object]) -> Skipped:
    if masks:
        log.warning(
            "Left out of %s, as masks of other images: %d, namely %s. If they are a class's own "
            "pictures, give its name as --real-class.",
            source,
            len(masks),
            listing(masks, 3),
        )
    return dict.fromkeys(map(str, masks), "a mask")
