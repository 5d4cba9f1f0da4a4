"""From the command's flags to a service that listens."""

import logging
import os
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from cilkit.api import InputError, Model
from cilkit.server.app import create_app
from cilkit.server.guard import is_loopback
from cilkit.server.keeper import Keeper

log = logging.getLogger(__name__)
_TOKEN = re.compile(r"[!-~]{16,}")
_MAKE_A_TOKEN = 'python -c "import secrets; print(secrets.token_urlsafe())" makes one.'
_MOST_CONNECTIONS = 256  # each may hold an upload in memory


def serve(
    model: Path | None,
    out: Path | None,
    inbox: Path | None,
    host: str,
    port: int,
    token: str | None,
    load: Callable[[Path], Model],
    new: Callable[[], Model],
    announce: Callable[[str], None],
) -> None:
    """Run until Ctrl-C. `announce` gets the address once it takes requests."""
    _check_token(host, token)
    if inbox and not (inbox.is_dir() and os.access(inbox, os.R_OK | os.X_OK)):
        raise InputError(f"{inbox} is no folder that can be read. Give one of photos as --inbox.")
    with _listening(host, port) as listener:
        keeper = Keeper(model, out, load, new)
        config = uvicorn.Config(
            create_app(keeper, inbox, token),
            log_level="warning",
            access_log=False,  # it would go to stdout
            limit_concurrency=_MOST_CONNECTIONS,
            ws="none",
        )
        announce(_address(host, listener))
        log.info("Open that address in a browser. Ctrl-C stops the service.")
        with suppress(KeyboardInterrupt):  # the usual way to end, and nothing is unsaved
            uvicorn.Server(config).run([listener])


def _check_token(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines can reach --host {host!r}, so it needs a token. Set CILKIT_TOKEN, or "
            f"give --token. {_MAKE_A_TOKEN}"
        )
    if token is not None and not _TOKEN.fullmatch(token):
        raise InputError(
            f"A token needs 16 ASCII characters or more, and no space. {_MAKE_A_TOKEN}"
        )


def _listening(host: str, port: int) -> socket.socket:
    """Opened before the model is, so that a port in use is refused at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port. "
            "--port 0 picks a free one."
        ) from None
    # Connections inherit it. Without it, an answer's body waits 40 ms for its headers' receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(host: str, listener: socket.socket) -> str:
    port = listener.getsockname()[1]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
