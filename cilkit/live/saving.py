"""Writing a live model, again and again, without holding up its answers."""

import copy
import secrets
from dataclasses import dataclass, replace

from cilkit.live.memory import Memory
from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.networks.tensors import as_arrays
from cilkit.papers.methods.kept_files import Files
from cilkit.papers.store import BACKBONE, HEAD, stored_form
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Values
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content, Destination
from cilkit.storage.inheritance import run_after_adjusting
from cilkit.storage.manifest import Manifest, RunRecord


@dataclass(frozen=True)
class Snapshot:
    """A model as it is to be stored, which further learning does not touch."""

    manifest: Manifest
    tensors: Files
    backbone: Backbone  # it is frozen. Getting its weights can take a second, so that is put off.

    @classmethod
    def of(
        cls, memory: Memory, runtime: Runtime, extractor: Values, parent: Artifact | None
    ) -> "Snapshot":
        run = RunRecord(
            stage="learn",
            preset=RunOptions.preset,
            settings={"head": memory.learner.head.name},
            metrics={},
            seed=runtime.seed,
            device=runtime.device.type,
            precision=runtime.precision,
            request=secrets.token_hex(5),
        )
        if parent:
            run = run_after_adjusting(parent.manifest.run, run)
        history = memory.history if memory.data.keeps_history else None
        manifest, tensors = stored_form(memory.learner, memory.data, run, extractor, {}, history)
        tensors = {**tensors, HEAD: copy.deepcopy(tensors[HEAD])}
        return cls(manifest, tensors, memory.learner.backbone)

    def write(self, destination: Destination, parent: Artifact | None) -> Artifact:
        assert self.manifest.model is not None
        contents: dict[str, Content] = {k: as_arrays(group) for k, group in self.tensors.items()}
        if parent and parent.model.backbone == self.manifest.model.backbone:
            contents[BACKBONE] = parent.file(BACKBONE)
        else:
            contents[BACKBONE] = as_arrays(self.backbone.weights())
        written = destination.write(
            self.manifest.as_json(), contents, parents=[parent] if parent else []
        )
        return replace(written, path=written.folder)
