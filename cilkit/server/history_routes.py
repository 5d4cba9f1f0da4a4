"""The routes that look back, undo and redo."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from cilkit import api
from cilkit.server import messages, teaching
from cilkit.server.actions import UndoneStep
from cilkit.server.service import TheAuthor, TheService

router = APIRouter()


@router.get("/history")
def history(service: TheService) -> messages.History:
    """The model's steps, as `cilkit history --json` lists them."""
    return messages.History(service.keeper.model.history())


@router.post("/undo")
async def undo(
    request: Request,
    service: TheService,
    author: TheAuthor,
    options: Annotated[messages.UndoOptions, Query()],
) -> messages.Step:
    """Become the model that it would be without a step. Its photos go back to where they were."""
    if await request.body() not in (b"", b"{}"):
        raise api.InputError("Give the step in the address, as /undo?step=3, and send no body.")
    action = UndoneStep(service.keeper, options.step)
    step = await action.undo()
    service.journal.note_undone(author, action)
    return messages.Step(step)


@router.post("/redo")
async def redo(request: Request, service: TheService) -> messages.Step:
    """Take back the last undo, from memory, unless the model has changed in another way since."""
    if request.query_params or await request.body() not in (b"", b"{}"):
        raise api.InputError("/redo takes back the last undo. Send it with no option or body.")
    return messages.Step(await service.keeper.change(teaching.redo))


@router.get("/actions")
async def actions(service: TheService, author: TheAuthor) -> messages.Actions:
    """What this tab can undo and redo: a lesson, a mark, or an edit of the classes."""
    return service.journal.next_actions(author)


@router.post("/actions/{id}/undo")
async def undo_action(service: TheService, author: TheAuthor, id: str) -> messages.Action:
    """Take back this tab's latest action. It goes by its id, so a repeat takes back no other."""
    return await service.journal.undo(author, id)


@router.post("/actions/{id}/redo")
async def redo_action(service: TheService, author: TheAuthor, id: str) -> messages.Action:
    """Do again what this tab has last taken back."""
    return await service.journal.redo(author, id)
