"""Reading every file once before the work starts: for damage, and for copies that mislead."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import median_low

import numpy as np

from cilkit.data.catalog import Catalog
from cilkit.data.decoding import SeenBefore, readable
from cilkit.data.names import plain_number
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
_SHOWN = 3


def without_faults(catalog: Catalog, skip_bad: bool) -> Catalog:
    """Refuse empty class folders and bad rows, or with `skip_bad` list them as skipped."""
    faults = catalog.faults
    if not faults:
        return catalog
    if not skip_bad or not len(catalog.rows):
        others = [fault.path for fault in faults[1:]]
        also = f" Also at fault: {listing(others, 3)}." if others else ""
        remedy = " --skip-bad goes on without them." if len(catalog.rows) else ""
        raise InputError(f"{faults[0].message}{also}{remedy}")
    for cause in dict.fromkeys(fault.cause for fault in faults):
        paths = [fault.path for fault in faults if fault.cause == cause]
        log.warning("Skipping %s (%s).", listing(paths), cause)
    skipped = catalog.skipped | {fault.path: fault.cause for fault in faults}
    return replace(catalog, faults=(), skipped=skipped)


def checked(catalog: Catalog, skip_bad: bool = False, cache: SeenBefore | None = None) -> Catalog:
    """The catalog without its bad files, with what the check found of the others."""
    if isinstance(catalog.samples, np.ndarray):
        return catalog
    catalog = without_faults(catalog, skip_bad)
    good, skipped = readable(catalog.paths(), skip_bad, cache)
    kept = replace(
        catalog,
        rows=catalog.rows[list(good)],
        side=median_low(file.side for file in good.values()),
        files=list(good.values()),
        skipped=catalog.skipped | skipped,
    )
    if emptied := set(catalog.present()).difference(kept.present()):
        raise InputError(
            f"No image of {listing(sorted(emptied))} can be read. Replace or remove them."
        )
    _warn_of_two_labels(kept)
    return kept


def _warn_of_two_labels(catalog: Catalog) -> None:
    copies: dict[str, dict[int, Path]] = defaultdict(dict)
    labels = catalog.labels[catalog.rows].tolist()
    counts = Counter(catalog.digests)
    for digest, label, path in zip(catalog.digests, labels, catalog.paths(), strict=True):
        if counts[digest] > 1:
            copies[digest].setdefault(label, path)
    groups = [list(paths.values()) for paths in copies.values() if len(paths) > 1]
    if groups:
        log.warning("Identical files under two labels: %s. Keep one of each.", _groups(groups))


def warn_of_lookalikes(names: Iterable[str], what: str) -> None:
    """`Rose` and `rose.` are two names, as are `1` and `1.0`, which is rarely what was meant."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        plain = unicodedata.normalize("NFKC", plain_number(name)).casefold()
        spellings[re.sub(r"[\s_\x00\u200b-]+", " ", plain).strip(" .")].append(name)
    if alike := [group for group in spellings.values() if len(group) > 1]:
        log.warning(
            "These count as different %s: %s. If that is not meant, spell them alike.",
            what,
            "; ".join(map(listing, alike[:_SHOWN])),
        )


def warn_of_leaks(own: Catalog, other: Catalog) -> None:
    """`own` is checked. Of `other`, only the files of a matching size are read."""
    if not own.digests or isinstance(other.samples, np.ndarray):
        return
    ours = dict(zip(own.digests, own.paths(), strict=True))
    sizes = {path.stat().st_size for path in ours.values()}
    pairs = []
    for row, path in zip(other.rows.tolist(), other.paths(), strict=True):
        if not path.is_file() or path.stat().st_size not in sizes:
            continue
        twin = ours.get(other.digest(row))
        if twin:
            pairs.append([twin, path])
    if pairs:
        log.warning(
            "Identical files for training and for testing, which flatters the score: %s.",
            _groups(pairs),
        )


def _groups(groups: list[list[Path]]) -> str:
    rest = f"; and {len(groups) - _SHOWN} more" if len(groups) > _SHOWN else ""
    return "; ".join(" = ".join(map(str, paths)) for paths in groups[:_SHOWN]) + rest
