"""How the layers without torch reach those with it: by name, and only when asked to."""

from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from cilkit.errors import InputError


def has_torch() -> bool:
    """False in `cilkit-slim`. Asking does not import it."""
    return find_spec("torch") is not None


def needs_torch(what: str) -> InputError:
    """`what` is the subject of the message."""
    return InputError(
        f"{what} needs torch, which cilkit-slim leaves out. In cilkit's folder, run: "
        "pip uninstall -y cilkit-slim && pip install ."
    )


def check_has_torch(what: str) -> None:
    if not has_torch():
        raise needs_torch(what)


def with_torch(name: str, what: str) -> Any:
    """The function or class that `name` gives as `module:attribute`."""
    check_has_torch(what)
    return resolve_name(name)
