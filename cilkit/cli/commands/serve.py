"""`cilkit serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from cilkit import progress
from cilkit.cli import options
from cilkit.cli.flags import with_flags
from cilkit.errors import InputError
from cilkit.settings.backbones import DEFAULT_ALIAS
from cilkit.settings.schemas import Values

_EXTRA = ("fastapi", "uvicorn", "python_multipart", "prometheus_client")


@with_flags(running=options.DEVICE + options.FEATURE_CACHE)
def serve(
    *,
    model: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="A model's folder, or - for stdin. Default: go on from --out, or start a new one.",
        ),
    ] = None,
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
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="For a new model, as in learn. Default: best.")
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

    Example: `cilkit serve --inbox more-photos/ --out shop-live`
    """
    if not all(map(find_spec, _EXTRA)):
        raise InputError(
            "serve needs cilkit's optional extra of that name. In cilkit's folder, run: "
            "pip install '.[serve]'"
        )
    from cilkit import api
    from cilkit.model.backbone_rules import check_backbone_is_kept
    from cilkit.server.running import serve as run
    from cilkit.storage.artifact import MODEL_KINDS, Artifact
    from cilkit.storage.destination import Destination

    origin = options.artifact_path(model) if model else None
    if origin is None and out is None:
        raise InputError(
            "Give a --model to predict with, or an --out for a new one to be saved in."
        )
    if origin and out and out.resolve().is_relative_to(origin.resolve()):
        raise InputError(f"The service never changes {origin}. Choose another --out.")
    if out:
        Destination.claim(out, "serve", force=True)

    def load(folder: Path) -> api.Model:
        if backbone:
            check_backbone_is_kept(Artifact.open(folder, *MODEL_KINDS), {"backbone": backbone})
        loaded = api.load(folder, **running)
        if loaded.extractor.preprocessing is None:
            raise InputError(f"{folder} takes ready vectors. Give a model of photos.")
        if out and loaded.state.head.can_learn:
            loaded.check_can_learn()  # in this precision
        return loaded

    def new() -> api.Model:
        return api.new(backbone or DEFAULT_ALIAS, **running)

    def announce(address: str) -> None:
        progress.display.set(None)  # a bar for each request would help nobody
        print(address, flush=True)

    run(origin, out, inbox, host, port, token, load, new, announce)
