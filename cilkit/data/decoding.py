"""Opening image files: to read one, or to check many before the work starts."""

import hashlib
import io
import logging
import re
import warnings
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile as OpenImage
from pillow_heif import register_heif_opener

from cilkit.data.archives import ArchivePath
from cilkit.data.loading import END_OF_JPEG, check_one_frame, load
from cilkit.data.pixels import (
    MAX_ASPECT,
    MAX_PIXELS,
    TOO_LARGE,
    PixelRange,
    holds_eight_bits,
    is_deep_grey,
    turn_of,
    upright_rgb,
)
from cilkit.errors import InputError, listing
from cilkit.progress import track
from cilkit.runtime import ranks
from cilkit.runtime.threads import thread_count
from cilkit.storage.files import digest, sha256

log = logging.getLogger(__name__)

register_heif_opener()
_NOT_PHOTOS = {"PDF", "EPS", "MPEG", "HDF5", "GRIB", "BUFR", "WMF"}
SUFFIXES = {s for s, kind in Image.registered_extensions().items() if kind not in _NOT_PHOTOS}

# Pillow warns from this size on and refuses twice as much. We refuse at this size ourselves.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF|Truncated File Read", module="PIL")
# Pillow's limit of 1 MiB also covers colour profiles, and printers' profiles are larger.
PngImagePlugin.MAX_TEXT_CHUNK = 32 * 2**20

Source = Path | Image.Image | bytes  # bytes are the content of an image file

_STRAY_PIXELS = 0.0005  # the share at each end of an image's levels that may be dead or hot pixels
_FILES_A_BATCH = 64
_FEWEST_PIXELS_DECODED_ONCE = 10**6


class SeenBefore(Hashable, Protocol):
    def has_read(self, image: str) -> bool:
        """Whether a file with this hash has been decoded before, and so needs no check."""


class UnreadableImageError(InputError):
    def __init__(self, path: object, cause: object) -> None:
        self.path = str(path)
        self.cause = str(cause).strip()
        super().__init__(f"Cannot read the image {path} ({self.cause}). Replace or remove it.")

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (self.path, self.cause)


@contextmanager
def _naming(path: object) -> Iterator[None]:
    try:
        yield
    except InputError:  # already names its own cause, such as a damaged cache
        raise
    except UnidentifiedImageError:
        raise UnreadableImageError(path, "not a known image format") from None
    except Image.DecompressionBombError:
        raise UnreadableImageError(path, TOO_LARGE) from None
    except OSError as error:
        raise UnreadableImageError(path, error.strerror or error) from None
    except Exception as error:  # each format's decoder has its own errors for damaged data
        raise UnreadableImageError(path, error) from None


def _opened(source: Path | bytes) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _drafted(image: Image.Image, side: int) -> Image.Image:
    if image.width * image.height <= MAX_PIXELS:  # a draft would hide the real size
        image.draft(None, (side, side))
    return image


def decode(
    source: Source, side: int, pixel_range: PixelRange | None = None, ground: str | None = None
) -> Image.Image:
    """Upright RGB. A large JPEG file is decoded at a reduced size, though never below `side`."""
    with _naming("given as bytes" if isinstance(source, bytes) else source):
        if isinstance(source, Image.Image):
            return upright_rgb(source, pixel_range, ground)
        with _opened(source) as file, Image.open(file) as image:
            return upright_rgb(_drafted(image, side), pixel_range, ground)


def upright_size(source: Source) -> tuple[tuple[int, int], Image.Transpose | None]:
    """The width and height of the upright image, and the turn that makes the stored one so."""
    with _naming("given as bytes" if isinstance(source, bytes) else source), ExitStack() as stack:
        if isinstance(source, Image.Image):
            image = source
        else:
            image = stack.enter_context(Image.open(stack.enter_context(_opened(source))))
        if image.format == "TIFF":  # which turns itself as it loads
            load(image)
        turn = turn_of(image)
        is_on_side = turn is not None and Image.new("1", (1, 2)).transpose(turn).size != (1, 2)
        return ((image.height, image.width) if is_on_side else image.size), turn


@dataclass(frozen=True, slots=True)
class ImageFile:
    """What the check of a readable file found."""

    side: int  # the short one
    long_side: int
    digest: str  # empty for an image that was given open
    levels: PixelRange | None = None  # those that a 16-bit image uses
    is_deep_colour: bool = False  # 16 bits a channel, of which Pillow reads the top 8


@lru_cache(2**16)  # an experiment checks the same files at every stage
def _examine_version(
    path: Path, cache: SeenBefore | None, to_the_end: bool, *version: int
) -> ImageFile:
    return _examine_file(path, sha256(path), cache, to_the_end)


def _examine_file(
    source: Path | bytes, content_hash: str, cache: SeenBefore | None, to_the_end: bool = True
) -> ImageFile:
    with _opened(source) as file, Image.open(file) as image:
        found = ImageFile(min(image.size), max(image.size), content_hash)
        check_one_frame(image)
        if is_deep_grey(image):
            upright_rgb(image)
            return _with_grey_levels(found, image)
        if _is_deep_colour(image):
            levels = np.asarray(upright_rgb(image)).astype(np.uint16) << 8
            return replace(found, levels=_range_of(levels), is_deep_colour=True)
        if cache and cache.has_read(found.digest):
            return found
        if not to_the_end and (isinstance(source, bytes) or _is_large_whole_jpeg(image, file)):
            return found
        upright_rgb(_drafted(image, 1))
        if image.format != "HEIF" or min(image.size) == found.side:
            return found
    # A reduced JPEG is decoded from all of the file, but that was only a HEIC's thumbnail.
    with _opened(source) as file, Image.open(file) as image:
        image.load()
    return found


def _is_large_whole_jpeg(image: OpenImage, file: BinaryIO) -> bool:
    """Decoding one twice would slow the work, and a damaged one is nearly always cut short."""
    is_large = _FEWEST_PIXELS_DECODED_ONCE <= image.width * image.height <= MAX_PIXELS
    is_in_shape = max(image.size) <= MAX_ASPECT * min(image.size)
    if image.format not in ("JPEG", "MPO") or not is_large or not is_in_shape:
        return False
    file.seek(-len(END_OF_JPEG), io.SEEK_END)
    return file.read() == END_OF_JPEG


def _is_deep_colour(image: OpenImage) -> bool:
    """Only the decoder's raw mode, such as `RGB;16B`, tells. It is gone once the image is read."""
    return any(re.search(";16[BLN]", str(tile.args)) for tile in image.tile)


def _with_grey_levels(found: ImageFile, image: Image.Image) -> ImageFile:
    levels = np.asarray(image)
    return found if holds_eight_bits(image, levels) else replace(found, levels=_range_of(levels))


def _range_of(levels: np.ndarray) -> PixelRange:
    low, high = np.quantile(levels, [_STRAY_PIXELS, 1 - _STRAY_PIXELS], method="nearest")
    return int(low), int(high)


def _examine_open(image: Image.Image) -> ImageFile:
    """It is the caller's, so it must not be reduced."""
    found = ImageFile(min(image.size), max(image.size), digest="")
    upright_rgb(image)
    return _with_grey_levels(found, image) if is_deep_grey(image) else found


def _examine(
    position: int, source: Source, cache: SeenBefore | None, to_the_end: bool = True
) -> ImageFile | UnreadableImageError:
    try:
        if isinstance(source, Image.Image):
            with _naming(f"number {position}"):
                return _examine_open(source)
        if isinstance(source, bytes):
            with _naming(f"number {position}"):
                return _examine_file(source, hashlib.sha256(source).hexdigest(), None, to_the_end)
        with _naming(source):
            if isinstance(source, ArchivePath):  # remembering it would keep its archive open
                return _examine_file(source, sha256(source), cache, to_the_end)
            status = source.stat()
            version = (status.st_ino, status.st_size, status.st_mtime_ns)
            return _examine_version(source, cache, to_the_end, *version)
    except UnreadableImageError as error:
        return error


def why_unreadable(source: Source) -> str | None:
    """The cause in a few words, or None for an image that can be read."""
    found = _examine(0, source, None)
    return found.cause if isinstance(found, UnreadableImageError) else None


def _name_and_size(source: Source) -> object:
    if isinstance(source, Image.Image):
        return source.size
    if isinstance(source, bytes):
        return len(source)
    return source.name, source.stat().st_size if source.exists() else 0


def examine(
    sources: Sequence[Source], skip_bad: bool, cache: SeenBefore | None = None
) -> list[ImageFile | UnreadableImageError]:
    """Decode each file to its end. Unless `skip_bad`, one error names the bad ones.

    An upload, or a large JPEG that ends as it should, is left to the one decoding that the work
    needs, which names it if it is damaged inside. `skip_bad` must know that now.
    """
    if ranks.joined():  # each file is read by one process alone, so a stale copy would go unseen
        ranks.agree(digest([_name_and_size(source) for source in sources]), "image files")
    for source in sources:
        # One open image may be given twice, and two threads must not load it at once.
        if isinstance(source, Image.Image):
            with suppress(UnreadableImageError), _naming(source):
                load(source)
    found: list[ImageFile | UnreadableImageError] = []
    examine_one = partial(_examine, cache=cache, to_the_end=skip_bad)
    starts = range(0, len(sources), _FILES_A_BATCH)
    with (
        track("Checking files", len(sources)) as advance,
        ThreadPoolExecutor(thread_count()) as pool,
    ):

        def examine_batch(start: int) -> list[ImageFile | UnreadableImageError]:
            some = sources[start : start + _FILES_A_BATCH]
            return list(pool.map(examine_one, count(start), some))

        batch = ranks.in_turn(examine_batch, starts)  # in batches, so that Ctrl-C need not wait
        for position, start in enumerate(starts):
            found += batch(position)
            advance(len(found) - start)
    bad = [file for file in found if isinstance(file, UnreadableImageError)]
    if bad and (not skip_bad or len(bad) == len(found)):
        others = f" Also unreadable: {listing(e.path for e in bad[1:])}." if bad[1:] else ""
        remedy = " --skip-bad goes on without such files." if len(bad) < len(found) else ""
        raise InputError(f"{bad[0]}{others}{remedy}")
    return found


def readable(
    sources: Sequence[Source], skip_bad: bool, cache: SeenBefore | None = None
) -> tuple[dict[int, ImageFile], dict[str, str]]:
    """The good files or open images by position, and the cause for each that is skipped."""
    found = examine(sources, skip_bad, cache)
    skipped = {e.path: e.cause for e in found if isinstance(e, UnreadableImageError)}
    if skipped:
        log.warning("Skipping %d unreadable files: %s.", len(skipped), listing(skipped))
    return {i: file for i, file in enumerate(found) if isinstance(file, ImageFile)}, skipped
