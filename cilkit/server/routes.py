"""One function a route. A docstring here is the route's description at /docs."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, File, Form, HTTPException, Query, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from cilkit import __version__, api
from cilkit.server import messages, teaching, uploads
from cilkit.server.keeper import Keeper
from cilkit.server.labelling import Labelling
from cilkit.server.network import Network
from cilkit.server.uploads import Upload

_SIDES = {"small": 320, "large": 1400}
router = APIRouter()


@dataclass(frozen=True)
class Service:
    keeper: Keeper
    network: Network
    labelling: Labelling | None


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]
Files = Annotated[list[UploadFile], File(description=uploads.LIMITS)]


async def _labelling(service: TheService) -> Labelling:
    if service.labelling is None:
        raise HTTPException(404, "This service has no inbox. Start it with --inbox.")
    return service.labelling


TheLabelling = Annotated[Labelling, Depends(_labelling)]


@router.post("/predict")
async def predict(
    request: Request,
    service: TheService,
    files: Files,
    options: Annotated[messages.PredictOptions, Query()],
) -> messages.Predictions:
    """Name the class of each photo. A prediction has the keys of `cilkit predict --json`."""
    photos = await _received(request, files)
    return messages.Predictions(await service.network.predict(photos, options))


@router.post("/learn")
async def learn(
    request: Request,
    service: TheService,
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
    photos = await _received(request, files, "label", "text")
    if not photos and text is None:
        raise HTTPException(422, "There is nothing to learn. Send photos as files, or a text.")
    lesson = partial(
        teaching.teach,
        label=label,
        photos=await service.network.embed_uploads(photos),
        names=[photo.name for photo in photos],
        source=teaching.FROM_UPLOAD,
        relearn=options.relearn,
        text=text,
    )
    return await service.keeper.change(lesson)


@router.post("/undo")
async def undo(
    request: Request, service: TheService, options: Annotated[messages.UndoOptions, Query()]
) -> messages.Step:
    """Become the model that it would be without a step. Its photos go back to where they were."""
    if await request.body() not in (b"", b"{}"):
        raise api.InputError("Give the step in the address, as /undo?step=3, and send no body.")
    change = partial(teaching.undo, step=options.step, given=service.keeper.given_steps)
    return messages.Step(await service.keeper.change(change))


@router.post("/redo")
async def redo(request: Request, service: TheService) -> messages.Step:
    """Take back the last undo, from memory, unless the model has changed in another way since."""
    if request.query_params or await request.body() not in (b"", b"{}"):
        raise api.InputError("/redo takes back the last undo. Send it with no option or body.")
    return messages.Step(await service.keeper.change(teaching.redo))


@router.get("/classes")
def classes(service: TheService) -> messages.Classes:
    """The classes, how many photos each has, and those that are thin or look like another."""
    model = service.keeper.model
    counts = model.counts
    return messages.Classes(list(counts), counts, model.health()["weak_classes"])


@router.get("/history")
def history(service: TheService) -> messages.History:
    """The model's steps, as `cilkit history --json` lists them."""
    return messages.History(service.keeper.model.history())


@router.get("/health")
async def health(service: TheService) -> messages.Status:
    """That the service is up, what it was started with, and its limits."""
    keeper = service.keeper
    return messages.Status(
        status="ok",
        version=__version__,
        model=_name(keeper.origin),
        out=_name(keeper.out) if keeper.out else None,
        inbox=_name(service.labelling.inbox.folder) if service.labelling else None,
        model_can_learn=keeper.model.can_learn,
        can_reject=keeper.model.can_reject,
        limits=messages.Limits(uploads.MOST_FILES, uploads.MOST_BYTES, uploads.MOST_PIXELS),
    )


@router.get("/inbox")
def inbox(
    labelling: TheLabelling,
    wait: Annotated[
        float, Query(ge=0, le=60, description="Seconds to wait for the sheets to be sorted anew.")
    ] = 0,
) -> messages.InboxState:
    """The inbox's unlabelled photos, as sheets in the order in which to answer them."""
    return labelling.state(wait)


@router.post("/inbox/label")
async def label(labelling: TheLabelling, answer: messages.Answer) -> messages.Taught:
    """Teach photos of the inbox, as one step. The `unticked` are offered other classes next."""
    return await labelling.answer(answer)


@router.get("/inbox/photos/{id}", response_class=Response)
def photo(
    service: TheService,
    labelling: TheLabelling,
    id: str,
    size: Literal["small", "large"] = "small",
) -> Response:
    """A photo of the inbox, as a JPEG."""
    picture = labelling.inbox.picture(id, _SIDES[size], service.keeper.model)
    if picture is None:
        raise HTTPException(404, "The inbox has no such photo. Ask /inbox for its ids.")
    return Response(picture, media_type="image/jpeg")


def _name(folder: Path) -> str:
    """Without the folders above, which would tell clients about this machine."""
    return os.fsencode(folder.resolve().name).decode(errors="replace")


async def _received(request: Request, files: list[UploadFile], *fields: str) -> list[Upload]:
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
