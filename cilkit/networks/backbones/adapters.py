"""A checkpoint with an adapter, as the plain checkpoint that gives the same answers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cilkit.errors import InputError, listing
from cilkit.features.downloads import checkpoint_file

log = logging.getLogger(__name__)
SETTINGS = "adapter_config.json"
WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
MERGE_IT = "Merge it with peft's merge_and_unload(), and save the result in a folder of its own."


@contextmanager
def merged(model: str) -> Iterator[str]:
    """`model` itself, unless that folder or hub name has an adapter. Then a temporary folder."""
    folder = Path(model)
    if (folder.is_dir() or "/" in model) and optional_file(model, SETTINGS):
        from cilkit.networks.backbones import adapted_checkpoints  # peft takes seconds to load

        with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            yield str(adapted_checkpoints.write(model, Path(temporary)))
        return
    if any((folder / name).exists() for name in WEIGHTS):
        raise InputError(
            f"{model} has an adapter's weights, and no {SETTINGS} that says how to apply them. "
            "Put that file beside them."
        )
    if inner := sorted(file.parent for file in folder.glob(f"*/{SETTINGS}")):
        log.warning(
            "Using the network in %s as it is. To apply the adapter in %s, name that folder.",
            model,
            listing(inner, 3),
        )
    yield model


def optional_file(model: str, name: str) -> Path | None:
    from huggingface_hub.errors import EntryNotFoundError  # slow to import

    try:
        file = checkpoint_file(model.removeprefix("hf-hub:").removeprefix("hf_hub:"), name)
    except EntryNotFoundError:  # on the hub or, with no connection, among the downloads
        return None
    return file if file.is_file() else None
