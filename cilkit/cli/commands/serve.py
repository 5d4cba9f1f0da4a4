"""`cilkit serve`."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit.cli import options
from cilkit.cli.flags import with_flags
from cilkit.errors import InputError
from cilkit.settings.schemas import Values

_EXTRA = ("fastapi", "uvicorn", "python_multipart")


@with_flags(running=options.DEVICE + options.FEATURE_CACHE)
def serve(
    *,
    model: options.Model,
    inbox: Annotated[
        Path | None, Option(metavar="DIR", help="A folder of unlabelled photos, for the page.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Where what it learns goes. A restart goes on from there. Default: only predict.",
        ),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any but localhost needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port, or 0 for any free one.")
    ] = 8000,
    token: Annotated[
        str | None,
        Option(metavar="TEXT", envvar="CILKIT_TOKEN", help="A secret that each request must bear."),
    ] = None,
    running: Values,
) -> None:
    """Label photos on a page, and predict and learn over HTTP.

    Example: `cilkit serve --model shop-v2 --inbox more-photos/ --out shop-live`
    """
    if not all(map(find_spec, _EXTRA)):
        raise InputError(
            "serve needs cilkit's optional extra of that name. In cilkit's folder, run: "
            "pip install '.[serve]'"
        )
    from cilkit.server.running import serve as run

    announce = partial(print, flush=True)
    run(options.artifact_path(model), out, inbox, host, port, token, running, announce)
