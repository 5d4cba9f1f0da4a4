"""Warnings for images that lose most of themselves on their way into a network."""

import logging
from collections.abc import Sequence
from statistics import median, median_low

from cilkit.data.decoding import ImageFile
from cilkit.data.pixels import PixelRange
from cilkit.data.preprocessing import Preprocessing

log = logging.getLogger(__name__)
_FEWEST_GREYS = 20  # of 256. A 12-bit camera's whole range comes to 16.
_WHOLE_RANGE = (0, 2**16 - 1)


def warn_of_poor_view(files: Sequence[ImageFile], preprocessing: Preprocessing) -> None:
    """Warn if the typical one of these files is mostly cut off, or loses nearly all contrast."""
    if files:
        _warn_of_crop(files, preprocessing)
        if fault := flat_grey_fault(files, preprocessing.pixel_range):
            log.warning("%s", fault)
        _warn_of_flat_colour(files)


def _warn_of_crop(files: Sequence[ImageFile], preprocessing: Preprocessing) -> None:
    if preprocessing.effective_fit != "crop":
        return
    aspect = median_low(file.long_side / file.side for file in files)
    frame_aspect = max(preprocessing.size) / min(preprocessing.size)
    # The margin that a backbone cuts from every image is no reason to warn.
    if aspect < 2 * frame_aspect:
        return
    height, width = preprocessing.size
    kept = height * width / (preprocessing.resize[0] ** 2 * aspect)
    log.warning(
        "The typical image is %.1f times as long as it is wide, and the centre crop cuts off "
        "%.0f%% of it. If its ends matter, start a model with --fit pad or --fit squash.",
        aspect,
        100 * (1 - kept),
    )


def _typical_greys(used: list[PixelRange], pixel_range: PixelRange) -> float:
    """Over how many of the 256 greys the typical image spreads."""
    low, high = pixel_range
    spreads = [max(0, min(top, high) - max(bottom, low)) for bottom, top in used]
    return 255 * median(spreads) / (high - low)


def flat_grey_fault(files: Sequence[ImageFile], pixel_range: PixelRange | None) -> str | None:
    """What to tell the user, if another range would give 16-bit images back their contrast."""
    used = [file.levels for file in files if file.levels and not file.is_deep_colour]
    if not used:
        return None
    black, white = pixel_range or _WHOLE_RANGE
    greys = _typical_greys(used, (black, white))
    # One image in twenty may be clipped, so that a few overexposed ones do not widen the range.
    spared = len(used) // 20
    low = sorted(bottom for bottom, _ in used)[spared]
    high = sorted((top for _, top in used), reverse=True)[spared]
    if greys >= _FEWEST_GREYS or low >= high or _typical_greys(used, (low, high)) <= 2 * greys:
        return None
    return (
        "The 16-bit images lose nearly all their contrast: the typical one is left with "
        f"{int(greys) + 1} of 256 greys, since the levels {black}-{white} are read as black to "
        f"white. Start a model with --pixel-range {low}-{high}, which these images use."
    )


def _warn_of_flat_colour(files: Sequence[ImageFile]) -> None:
    used = [file.levels for file in files if file.levels and file.is_deep_colour]
    if used and _typical_greys(used, _WHOLE_RANGE) < _FEWEST_GREYS:
        log.warning(
            "The 16-bit colour images lose nearly all their contrast, since only their top 8 bits "
            "are read. --pixel-range is for grey images: save these with their levels stretched."
        )
