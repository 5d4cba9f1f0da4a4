"""The routes of `--inbox`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import Response

from cilkit.server import messages, pictures, teaching
from cilkit.server.answers import Naming, SettingAside
from cilkit.server.labelling import Labelling
from cilkit.server.service import TheAuthor, TheLabelling, TheService

router = APIRouter(prefix="/inbox")


@router.get("")
def inbox(
    labelling: TheLabelling,
    wait: Annotated[
        float, Query(ge=0, le=60, description="Seconds to wait for the sheets to be sorted anew.")
    ] = 0,
) -> messages.InboxState:
    """The inbox's unlabelled photos, as sheets in the order in which to answer them."""
    return labelling.state(wait)


@router.post("/label")
async def label(
    service: TheService, labelling: TheLabelling, author: TheAuthor, answer: messages.Answer
) -> messages.Taught:
    """Teach photos of the inbox, as one step. The `unticked` are taught as not of that class."""
    service.keeper.check_learns()
    answer = replace(answer, label=teaching.checked_label(service.keeper.model, answer.label))
    return await service.perform(author, Naming(labelling.answers, answer))


@router.post("/mark", status_code=204)
async def mark(
    service: TheService, labelling: TheLabelling, author: TheAuthor, marking: messages.Marking
) -> None:
    """Set photos aside, or put them back. No file is deleted, and the marks outlast a restart.

    `none_of_these` also teaches the model to reject their like.
    """
    if marking.mark != "later":
        service.keeper.check_learns()
    await service.perform(author, SettingAside(labelling.answers, marking))


@router.get("/marked/{mark}")
def marked(labelling: TheLabelling, mark: Literal["discarded", "none_of_these"]) -> messages.Photos:
    """The photos that were set aside in this way."""
    return messages.Photos(labelling.marked(mark))


@router.get("/photos/{id}", **pictures.JPEG)
def photo(
    service: TheService, labelling: TheLabelling, id: str, size: pictures.Size = "small"
) -> Response:
    """A photo of the inbox, as a JPEG."""
    return pictures.preview(service.keeper.model, path_of(labelling, id), size)


@router.get("/photos/{id}/heat-map", **pictures.JPEG)
async def heat_map(service: TheService, labelling: TheLabelling, id: str) -> Response:
    """A photo of the inbox, with a heat map of where its answer came from."""
    return await service.network.in_turn(partial(pictures.heat_map, photo=path_of(labelling, id)))


def path_of(labelling: Labelling, id: str) -> Path:
    path = labelling.inbox.path(id)
    if path is None:
        raise HTTPException(404, "The inbox has no such photo. Ask /inbox for its ids.")
    return path
