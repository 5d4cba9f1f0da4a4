"""Pictures for a browser, which are JPEG whatever the photo was."""

import io
from pathlib import Path
from typing import Any, Literal

from fastapi.responses import Response
from PIL.Image import Image

from cilkit import api

Size = Literal["small", "large"]
SIDES: dict[Size, int] = {"small": 320, "large": 1400}
# The keywords of a route that gives one.
JPEG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}


def preview(model: api.Model, photo: Path | bytes, size: Size) -> Response:
    return jpeg(model.preview(photo, SIDES[size]))


def heat_map(model: api.Model, photo: Path | bytes) -> Response:
    [explanation] = model.explain(photo)
    return jpeg(explanation.overlay())


def jpeg(picture: Image) -> Response:
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=85)
    return Response(stream.getvalue(), media_type="image/jpeg")
