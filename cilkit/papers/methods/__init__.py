"""The methods that add classes to a trained classifier, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cilkit.settings.registry import Registry

if TYPE_CHECKING:
    from cilkit.papers.methods.base import Method

METHODS: Registry[Method] = Registry(
    "method",
    {
        "anchor": "cilkit.papers.methods.anchor.method:Anchor",
        "wu": "cilkit.papers.methods.wu:Wu",
        "finetune": "cilkit.papers.methods.finetune:FineTune",
        "lwf": "cilkit.papers.methods.lwf:Lwf",
        "icarl": "cilkit.papers.methods.icarl:Icarl",
        "end-to-end": "cilkit.papers.methods.end_to_end:EndToEnd",
        "gem": "cilkit.papers.methods.gem:Gem",
        "offline": "cilkit.papers.methods.offline:Offline",
    },
)
