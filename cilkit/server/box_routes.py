"""The routes of the page's box editor: a photo's objects to correct, and the result to learn."""

from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, Request
from pydantic import TypeAdapter, ValidationError

from cilkit import api
from cilkit.server import messages, teaching, uploads
from cilkit.server.actions import SceneLesson
from cilkit.server.inbox_routes import path_of
from cilkit.server.journal import Author
from cilkit.server.service import Service, TheAuthor, TheLabelling, TheService
from cilkit.server.uploads import Files

router = APIRouter()
_BOXES = 'JSON, as {"objects": [{"label": "ace", "box": [left, top, right, bottom]}]}.'


@router.post("/boxes/find")
async def find(request: Request, service: TheService, files: Files) -> api.Findings:
    """One photo's objects. Unlike /predict, it also gives its size while the model has no class."""
    photo = await uploads.only_one(request, files)
    return await service.network.in_turn(partial(_found, photo=photo.content, name=photo.name))


@router.post("/boxes/learn")
async def learn(
    request: Request,
    service: TheService,
    author: TheAuthor,
    files: Files,
    boxes: Annotated[str, Form(description=_BOXES)],
) -> messages.Step:
    """Teach one photo with a box around every object, as one step. The rest is background."""
    photo = await uploads.only_one(request, files, "boxes")
    try:
        checked = TypeAdapter(messages.Boxes).validate_json(boxes)
    except ValidationError:
        raise api.InputError(f"The form's boxes must be {_BOXES}") from None
    return await _teach(service, author, photo.content, photo.name, checked)


@router.get("/inbox/scenes")
def scenes(labelling: TheLabelling) -> messages.Photos:
    """The inbox's photos that have no label and no boxes yet, and are not set aside."""
    return messages.Photos(labelling.marked(None, "later", "checked"))


@router.get("/inbox/photos/{id}/boxes")
async def find_in_inbox(service: TheService, labelling: TheLabelling, id: str) -> api.Findings:
    """As /boxes/find, for a photo of the inbox."""
    return await service.network.in_turn(partial(_found, photo=path_of(labelling, id), name=id))


@router.post("/inbox/photos/{id}/boxes")
async def learn_from_inbox(
    service: TheService, labelling: TheLabelling, author: TheAuthor, id: str, boxes: messages.Boxes
) -> messages.Step:
    """As /boxes/learn, for a photo of the inbox."""
    path, answers = path_of(labelling, id), labelling.answers
    async with answers.lock:
        [photo] = answers.photos([id])
        answers.check_unanswered([photo])
        return await _teach(service, author, path, photo.file.name, boxes)


def _found(model: api.Model, photo: Path | bytes, name: str) -> api.Findings:
    if not model.classes:
        return api.Findings.of(name, api.scene_of(photo, []).size, [])
    [found] = model.find(photo)
    return api.Findings.of(name, found.size, found.objects)


async def _teach(
    service: Service, author: Author, photo: Path | bytes, name: str, boxes: messages.Boxes
) -> messages.Step:
    teach = partial(teaching.teach_scene, photo=photo, name=name, boxes=boxes)
    step = await service.keeper.change(teach)
    service.journal.note(author, SceneLesson(service.keeper, f"the boxes of {name}", step))
    return messages.Step(step)
