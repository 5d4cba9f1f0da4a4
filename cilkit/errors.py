"""The kinds of failure that end in a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """The user's input is wrong. The message names the cause and the remedy.

    >>> try:
    ...     api.train_base("digits", per_class=0)
    ... except api.InputError as error:
    ...     print(error)
    --per-class cannot be 0. Give 1 or more.
    """


class NoGainError(InputError):
    """Unlabelled photos could not be shown to help, so they were not learnt.

    Attributes:
        photos: Those whose labels would settle it, if any would.

    >>> api.NoGainError("They change no answer.").photos
    []
    """

    def __init__(self, cause: str, photos: Iterable[str | int] = ()) -> None:
        self.cause = cause
        self.photos = list(photos)

    def __str__(self) -> str:
        remedy = "Keep the model as it is, or give it labelled photos with cilkit learn."
        if self.photos:
            remedy = (
                f"Labels for these {len(self.photos)} would settle it. Copy each into a folder "
                "named for its class, and repeat the command with those folders as --data:"
            )
        lines = [f"The unlabelled photos show no gain. {self.cause} {remedy}"]
        lines += [f"row {each}" if isinstance(each, int) else each for each in self.photos]
        return "\n  ".join(lines)


class DivergedError(Exception):
    """Training produced numbers that are not finite. Nothing was saved."""

    def __init__(self) -> None:
        super().__init__("Training diverged, so nothing was saved. Try a lower --lr.")


class ExportError(Exception):
    """A model could not be exported in a form that answers as it does. `cause` says why."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Nothing was saved.")


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first `limit` names and count the rest: "'a', 'b' and 3 more"."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a mistyped `name` of a `what`, which points to the nearest `known` one."""
    choices = list(known)
    nearest = get_close_matches(name, choices, cutoff=0.5)
    nearest.sort(key=lambda choice: sorted(choice) != sorted(name))  # swapped letters come first
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from {listing(choices, 30)}.")
