"""The streaming heads by name. A trained classifier's head comes with its method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cilkit.settings.registry import Registry

if TYPE_CHECKING:
    from cilkit.papers.heads.base import StreamingHead

DEFAULT_HEAD = "slda"
STREAMING_HEADS: Registry[StreamingHead] = Registry(
    "head",
    {
        "slda": "cilkit.papers.heads.slda:Slda",
        "cosine": "cilkit.papers.heads.cosine:StreamedCosine",
        "ncm": "cilkit.papers.heads.ncm:NearestMean",
        "sqda": "cilkit.papers.heads.sqda:Sqda",
        "exstream": "cilkit.papers.heads.exstream:ExStream",
        "finetune": "cilkit.papers.heads.finetune:FineTune",
        "offline": "cilkit.papers.heads.offline:Offline",
    },
)
