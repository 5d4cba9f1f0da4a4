"""Loading an open image's pixels, where Pillow alone would give the wrong ones or none."""

import io
import re

from PIL import Image, ImageFile, ImageSequence
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

END_OF_JPEG = b"\xff\xd9"
# Bytes that decode to something, also after any of the eight restart markers.
_NOISE = b"".join(bytes(range(37, 250, 3)) + bytes([0xFF, 0xD0 + n]) for n in range(8))
_SCAN_HEADER = re.compile(
    rb"\xff\xda\0(\x08\x01..|\x0a\x02.{4}|\x0c\x03.{6}|\x0e\x04.{8})(...)", re.DOTALL
)
_MOST_ZEROS_IN_DATA = 4
_ONE_PICTURE = ("MPO", "PSD")  # their further frames are a phone's depth map, or layers
_TIFF_KIND_TAG = 254
_TIFF_PREVIEW_OR_MASK = 0b101


def check_one_frame(image: Image.Image) -> None:
    """Raises ValueError for an animation or a stack, unless the caller has chosen a later frame."""
    if not getattr(image, "is_animated", False) or image.format in _ONE_PICTURE or image.tell():
        return
    if isinstance(image, TiffImageFile):
        kinds = [image.tag_v2.get(_TIFF_KIND_TAG, 0) for _ in ImageSequence.Iterator(image)]
        image.seek(0)
        if all(kind & _TIFF_PREVIEW_OR_MASK for kind in kinds[1:]):
            return
    raise ValueError("several frames or pages: give each that you want as an image of its own")


def load(image: Image.Image) -> None:
    """Read the pixels, if they are not read yet."""
    if isinstance(image, JpegImageFile):
        _load_jpeg(image)
    elif isinstance(image, ImageFile.ImageFile):
        # With a file's name, Pillow maps a plain TIFF into memory, and then turns it wrongly.
        name, image.filename = image.filename, ""
        try:
            image.load()
        finally:
            image.filename = name


def _load_jpeg(image: JpegImageFile) -> None:
    """Some cameras write every pixel, and leave out the end marker."""
    try:
        image.load()
    except OSError as error:
        if image.fp is None or "truncated" not in str(error):
            raise
        image.fp.seek(0)
        content = image.fp.read()
        # A file that was cut short may be filled up with zeros, which would pass for pixels.
        content = content[: len(content.rstrip(b"\0")) + _MOST_ZEROS_IN_DATA].removesuffix(b"\xff")
        if not _has_every_scan(content, image.layers) or not _last_scan_is_whole(content):
            raise
        image.load_read = io.BytesIO(content + END_OF_JPEG).read  # type: ignore[assignment]
        image.load()


def _has_every_scan(jpeg: bytes, channels: int) -> bool:
    """A progressive file is blurred until each channel's 64 frequencies have their last bit."""
    after_thumbnail = jpeg.rpartition(END_OF_JPEG)[2]
    finished = sum(
        header[1] * (last - first + 1)  # that byte counts the scan's channels
        for header, (first, last, bits) in _SCAN_HEADER.findall(after_thumbnail)
        if bits & 0x0F == 0
    )
    return finished == 64 * channels


def _last_scan_is_whole(jpeg: bytes) -> bool:
    """It is, if what follows the file makes no difference to the picture."""
    pictures = set()
    for sequel in (b"", _NOISE, _NOISE[40:]):
        with Image.open(io.BytesIO(jpeg + sequel + END_OF_JPEG)) as image:
            pictures.add(hash(image.tobytes()))
    return len(pictures) == 1
