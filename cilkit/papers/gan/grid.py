"""Pictures of generated images."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

# In pixels.
_TILE = 64
_GAP = 2
_CAPTION = 170


def grid_png(rows: Sequence[Tensor], captions: Sequence[str] = ()) -> bytes:
    """A PNG file of rows of uint8 images, each with its caption on the left."""
    left = _CAPTION if captions else _GAP
    pitch = _TILE + _GAP
    width = left + pitch * max(len(row) for row in rows)
    height = pitch * len(rows) + _GAP
    sheet = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(13)
    for index, caption in enumerate(captions):
        ImageDraw.Draw(sheet).text((4, pitch * index + 18), caption, "black", font)
    for index, row in enumerate(rows):
        for column, image in enumerate(row):
            tile = Image.fromarray(image.permute(1, 2, 0).cpu().numpy()).resize((_TILE, _TILE))
            sheet.paste(tile, (left + pitch * column, _GAP + pitch * index))
    stream = io.BytesIO()
    sheet.save(stream, "PNG")
    return stream.getvalue()
