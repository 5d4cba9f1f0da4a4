"""`POST /predict` for photos with several objects."""

import io
import json
import zipfile
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response
from pydantic import Field

from cilkit import api
from cilkit.server.messages import PredictOptions
from cilkit.server.service import Service
from cilkit.server.uploads import Upload

MOST_BOXES = 1000
BOXES = (
    "Boxes to name, as JSON: for each photo, a list of [left, top, right, bottom] in its upright "
    f"pixels. At most {MOST_BOXES} in all."
)


class Options(PredictOptions):
    find: bool = Field(False, description="Find and count the objects in each photo.")
    min_confidence: float | None = Field(
        None, ge=0, le=1, description="With find: leave out less confident objects."
    )
    format: Literal["json", "coco", "yolo", "jpeg"] = Field(
        "json", description="For objects: a COCO file, a zip of YOLO's, or one photo drawn."
    )

    def for_whole_photos(self) -> PredictOptions:
        if self.min_confidence is not None or self.format != "json":
            raise api.InputError("min_confidence and format are for objects. Add find=true.")
        return PredictOptions(**self.model_dump(include=set(PredictOptions.model_fields)))


async def answer(
    service: Service, photos: list[Upload], boxes: str | None, options: Options
) -> Response:
    """Each photo takes a turn of its own, so that other clients need not wait for them all."""
    if boxes is not None and (options.find or options.min_confidence is not None):
        raise api.InputError("Given boxes are all named. Drop find and min_confidence.")
    if options.format == "jpeg" and len(photos) != 1:
        raise api.InputError("A JPEG shows one photo. Send a request for each.")
    given = [None] * len(photos) if boxes is None else _boxes_in(boxes, len(photos))
    rows = [
        await service.network.in_turn(partial(_row, photo, own, options))
        for photo, own in zip(photos, given, strict=True)
    ]
    if options.format == "json":
        return JSONResponse({"predictions": [row.as_json() for row in rows]})
    return await run_in_threadpool(_file, service.keeper.model, photos[0], rows, options.format)


def _boxes_in(text: str, photos: int) -> list[Any]:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    is_list = isinstance(given, list) and all(isinstance(own, list) for own in given)
    if not is_list or len(given) != photos or sum(map(len, given)) > MOST_BOXES:
        raise api.InputError(f"Cannot take these boxes, for {photos} photos. {BOXES}")
    return given


def _row(photo: Upload, boxes: Any, options: Options, model: api.Model) -> api.Findings:
    question = options.model_dump(include={"reject", "threshold"})
    try:
        if boxes is None:
            [row] = model.find(photo.content, min_confidence=options.min_confidence, **question)
        else:
            row = api.name_boxes(model, photo.content, boxes, **question)
    except api.InputError as error:
        raise api.InputError(f"{photo.name}: {error}") from None
    return replace(row, path=photo.name)


def _file(model: api.Model, first: Upload, rows: list[api.Findings], format: str) -> Response:
    stream = io.BytesIO()
    if format == "jpeg":
        api.draw(model, first.content, rows[0]).save(stream, "JPEG", quality=90)
        return Response(stream.getvalue(), media_type="image/jpeg")
    files = api.box_files(model, rows, format)
    if format == "coco":
        return Response(files["coco.json"], media_type="application/json")
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Response(stream.getvalue(), media_type="application/zip")
