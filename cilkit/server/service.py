"""What the routes work with, and how each gets it."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Header, HTTPException, Request

from cilkit.server.journal import Action, Author, Journal
from cilkit.server.keeper import Keeper
from cilkit.server.labelling import Labelling
from cilkit.server.network import Network

_TAB = "Any name for the client. It can then undo and redo its own changes through /actions."
_ACTION = "An id for this change. Requests that follow each other under one are undone together."


@dataclass(frozen=True)
class Service:
    keeper: Keeper
    network: Network
    labelling: Labelling | None
    journal: Journal = field(default_factory=Journal)
    run: str = field(default_factory=lambda: secrets.token_hex(4))  # another after each restart

    async def perform(self, author: Author, action: Action) -> Any:
        outcome = await action.do()
        self.journal.note(author, action)
        return outcome


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]


async def _labelling(service: TheService) -> Labelling:
    if service.labelling is None:
        raise HTTPException(404, "This service has no inbox. Start it with --inbox.")
    return service.labelling


async def _author(
    cilkit_tab: Annotated[str | None, Header(max_length=64, description=_TAB)] = None,
    cilkit_action: Annotated[str | None, Header(max_length=64, description=_ACTION)] = None,
) -> Author:
    return Author(cilkit_tab, cilkit_action)


TheLabelling = Annotated[Labelling, Depends(_labelling)]
TheAuthor = Annotated[Author, Depends(_author)]
