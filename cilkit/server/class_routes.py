"""The routes that list and edit the classes."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from cilkit import api
from cilkit.server import messages, teaching
from cilkit.server.actions import Revision
from cilkit.server.service import TheAuthor, TheService

router = APIRouter()


@router.get("/classes")
def classes(service: TheService) -> messages.Classes:
    """The classes with their photo counts, the weak ones, the expected score and the advice."""
    model = service.keeper.model
    counts, health = model.counts, model.health()
    return messages.Classes(
        classes=list(counts),
        counts=counts,
        scenes=model.scene_count if model.can_find else 0,
        weak_classes=health["weak_classes"],
        expected=health["expected"],
        expected_reason=health["expected_reason"],
        advice=health["advice"],
    )


@router.get("/classes/name")
def class_for(
    service: TheService, label: Annotated[str, Query(description="As a person typed it.")]
) -> messages.Name:
    """The class that a lesson under this label would go to: a former name leads to its class."""
    model = service.keeper.model
    name = teaching.checked_label(model, label)
    return messages.Name(name, name not in model.classes)


@router.post("/classes/edit", status_code=204)
async def edit(service: TheService, author: TheAuthor, edit: messages.ClassEdit) -> None:
    """Join, remove and then rename classes. A name that leads to another class is refused."""
    changes = [
        *(f"renaming “{old}” to “{new}”" for old, new in edit.rename.items()),
        *(f"joining “{source}” to “{target}”" for source, target in edit.join.items()),
        *(f"removing “{name}”" for name in edit.remove),
    ]
    if not changes:
        raise api.InputError("There is nothing to change. Give rename, join or remove.")
    change = partial(teaching.edit_classes, edit=edit)
    await service.perform(author, Revision(service.keeper, change, ", ".join(changes)))
