"""The routes that predict and learn. A docstring here is the route's description at /docs."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, File, Form, HTTPException, Query, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from cilkit import __version__
from cilkit.server import messages, objects, pictures, teaching, uploads
from cilkit.server.actions import Lesson
from cilkit.server.service import TheAuthor, TheService
from cilkit.server.uploads import Files

router = APIRouter()


@router.post("/predict", response_model=messages.Predictions)
async def predict(
    request: Request,
    service: TheService,
    files: Files,
    options: Annotated[objects.Options, Query()],
    boxes: Annotated[str | None, Form(description=objects.BOXES)] = None,
) -> messages.Predictions | Response:
    """Name the class of each photo. A prediction has the keys of `cilkit predict --json`.

    With `find` or `boxes`, those are `path`, `size`, `objects` and `counts`.
    """
    photos = await uploads.received(request, files, "boxes")
    if options.find or boxes is not None:
        return await objects.answer(service, photos, boxes, options)
    return messages.Predictions(await service.network.predict(photos, options.for_whole_photos()))


@router.post("/learn")
async def learn(
    request: Request,
    service: TheService,
    author: TheAuthor,
    options: Annotated[messages.LearnOptions, Query()],
    label: Annotated[str, Form(description="The class of all these photos, new or known.")],
    files: Annotated[list[UploadFile], File(description=uploads.LIMITS, default_factory=list)],
    text: Annotated[str | None, Form(description="The class in English words.")] = None,
) -> messages.Taught:
    """Teach one class by photos, words or both, as one step. It is on disk when the answer comes.

    A photo that was learnt under another label moves to this one.
    """
    service.keeper.check_learns()
    label = teaching.checked_label(service.keeper.model, label)
    photos = await uploads.received(request, files, "label", "text")
    if not photos and text is None:
        raise HTTPException(422, "There is nothing to learn. Send photos as files, or a text.")
    teach = partial(
        teaching.teach,
        label=label,
        photos=await service.network.embed_uploads(photos),
        names=[photo.name for photo in photos],
        source=teaching.FROM_BURST if options.burst else teaching.FROM_UPLOAD,
        relearn=options.relearn,
        text=text,
    )
    return await service.perform(author, Lesson(service.keeper, teach, f"teaching “{label}”"))


@router.post("/learn-unknown")
async def learn_unknown(
    request: Request,
    service: TheService,
    author: TheAuthor,
    files: Files,
    label: Annotated[str | None, Form(description="The one class that they are not of.")] = None,
) -> messages.Taught:
    """Teach it to reject photos like these, which are of none of its classes. That is one step."""
    service.keeper.check_learns()
    photos = await uploads.received(request, files, "label")
    teach = partial(
        teaching.rule_out,
        label=label,
        photos=await service.network.embed_uploads(photos),
        source=teaching.FROM_UPLOAD,
    )
    answer = "none of these" if label is None else f"not {label}"
    lesson = Lesson(service.keeper, teach, f"“{answer}” for {teaching.counted(len(photos))}")
    return await service.perform(author, lesson)


@router.post("/preview", **pictures.JPEG)
async def preview(
    request: Request, service: TheService, files: Files, size: pictures.Size = "small"
) -> Response:
    """One photo as a JPEG, upright, for the formats that a browser cannot show."""
    photo = await uploads.only_one(request, files)
    return await run_in_threadpool(pictures.preview, service.keeper.model, photo.content, size)


@router.post("/heat-map", **pictures.JPEG)
async def heat_map(request: Request, service: TheService, files: Files) -> Response:
    """One photo with a heat map of where its answer came from, as `predict --explain` draws it."""
    photo = await uploads.only_one(request, files)
    return await service.network.in_turn(partial(pictures.heat_map, photo=photo.content))


@router.get("/health")
async def health(service: TheService) -> messages.Status:
    """That the service is up, what it was started with, and its limits."""
    keeper = service.keeper
    return messages.Status(
        status="ok",
        version=__version__,
        model=_name(keeper.origin or keeper.out or Path()),
        out=_name(keeper.out) if keeper.out else None,
        inbox=_name(service.labelling.inbox.folder) if service.labelling else None,
        model_can_learn=keeper.model.can_learn,
        can_reject=keeper.model.can_reject,
        can_learn_unknown=keeper.model.can_learn_unknown,
        can_explain=keeper.model.can_explain and bool(keeper.model.classes),
        can_find=keeper.model.can_find,
        revision=f"{service.run}-{keeper.version}",
        limits=messages.Limits(uploads.MOST_FILES, uploads.MOST_BYTES, uploads.MOST_PIXELS),
    )


def _name(folder: Path) -> str:
    """Without the folders above, which would tell clients about this machine."""
    return os.fsencode(folder.resolve().name).decode(errors="replace")
