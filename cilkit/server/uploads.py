"""Photos that are sent to the service. They stay in memory, and only until they are answered."""

import io
from dataclasses import dataclass
from typing import Annotated

from fastapi import File, HTTPException, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from PIL import Image
from starlette.formparsers import MultiPartParser

from cilkit import api

MOST_FILES = 100
MOST_BYTES = 64 * 2**20
MOST_PIXELS = 120_000_000  # a few kilobytes of PNG can unpack to gigabytes
LIMITS = (
    f"A request takes at most {MOST_FILES} photos and {MOST_BYTES >> 20} MiB, and a photo at most "
    f"{MOST_PIXELS // 10**6} million pixels."
)
TOO_MUCH = f"{LIMITS} Send them in several requests."
Files = Annotated[list[UploadFile], File(description=LIMITS)]
# Pillow reads many more, some of them by starting another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")

# Starlette would put a file of over 1 MiB on the disk.
MultiPartParser.spool_max_size = MOST_BYTES


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes

    def check(self) -> None:
        """From the file's header alone, so it is quick."""
        Image.init()
        formats = [name for name in _FORMATS if name in Image.OPEN]
        too_large = HTTPException(413, f"{self.name} is too large. {LIMITS} Scale it down.")
        try:
            with Image.open(io.BytesIO(self.content), formats=formats) as image:
                pixels = image.width * image.height
        except Image.DecompressionBombError:
            raise too_large from None
        except Exception:  # each format's decoder has its own errors for damaged data
            raise api.InputError(
                f"{self.name} is not a photo that can be read. Send one of {', '.join(formats)}."
            ) from None
        if pixels > MOST_PIXELS:
            raise too_large


async def received(request: Request, files: list[UploadFile], *fields: str) -> list[Upload]:
    """The checked photos of a form that has each of these other fields once, and no more."""
    form = await request.form()
    if others := set(form) - {"files", *fields}:
        raise api.InputError(
            f"The form cannot have {min(others)!r}. Options go in the address: see /docs."
        )
    for name in fields:
        if len(form.getlist(name)) > 1:
            raise api.InputError(f"The form has several of {name!r}. Send a request for each.")
    photos = [Upload(file.filename or "a photo", await file.read()) for file in files]
    for photo in photos:
        await run_in_threadpool(photo.check)
    return photos


async def only_one(request: Request, files: list[UploadFile], *fields: str) -> Upload:
    if len(files) != 1:
        raise api.InputError("This route takes one photo. Send a request for each.")
    [photo] = await received(request, files, *fields)
    return photo
