"""The checks of every method that rehearses the old classes, from exemplars or from replay."""

from cilkit.errors import InputError, listing
from cilkit.papers.methods.lesson import Request, Schedule


def check_request(request: Request, replay_will_do: bool) -> None:
    """Something must stand for every old class, and replay must be of this model's classes."""
    parent = request.parent
    remedy = "Keep real exemplars, with --memory N at train-base or keep-exemplars"
    if replay_will_do:
        remedy += ", or give generated images with --replay, from train-gan and sample"
    if not request.remembered and not request.replays:
        raise InputError(
            f"{request.method} rehearses the old classes, and {parent.path} holds no exemplars. "
            f"{remedy}. --method lwf needs no old image."
        )

    covered = set(request.remembered)
    for replay in request.replays:
        unknown = sorted(set(replay.classes).difference(parent.classes))
        if unknown:
            raise InputError(
                f"The replay {replay.path} was made for other classes: the model does not know "
                f"{listing(unknown)}. Run sample again with --model {parent.path}."
            )
        covered.update(replay.classes)

    missing = [name for name in parent.classes if name not in covered]
    if missing and request.replays:
        raise InputError(
            f"The replay was made for other classes: it lacks the model's {listing(missing)}. "
            f"Run sample again with --model {parent.path}, and a --gan for each earlier step."
        )
    if missing:
        raise InputError(f"{parent.path} holds no exemplars of {listing(missing)}. {remedy}.")


def check_schedule(schedule: Schedule, replay_will_do: bool) -> None:
    if not schedule.memory.memory and not schedule.has_replay:
        remedy = "Add `memory: N`, or `replay: gan`." if replay_will_do else "Add `memory: N`."
        raise InputError(f"{schedule.method} rehearses the old classes. {remedy}")
