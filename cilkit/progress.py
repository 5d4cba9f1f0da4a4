"""Long work announces itself here. It stays silent until the command line installs a display."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


def track(description: str, images: float | None) -> AbstractContextManager[Advance]:
    """Open a progress bar. Call the function it yields with each count of finished images.

    `images` is their total, or None if that is not known.
    """
    show = display.get()
    return show(description, images) if show else nullcontext(lambda _: None)
