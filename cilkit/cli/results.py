"""How a command that wrote an artifact prints its result."""

from pathlib import Path

from cilkit.cli.terminal import print_json
from cilkit.runtime import ranks
from cilkit.storage.artifact import Artifact


def announce(path: Path, as_json: bool, **more: object) -> None:
    """Print the artifact's path, or with `as_json` its path, kind, classes, metrics and `more`."""
    if not ranks.leads():  # the result may be on another machine
        return
    if not as_json:
        print(path)
        return
    manifest = Artifact.open(path).manifest
    print_json(
        {
            "path": str(path),
            "kind": manifest.kind,
            "classes": manifest.classes,
            "metrics": manifest.run.metrics,
            **more,
        }
    )
